# Gray and Storkey's softmax shares, as published.
method: paper
total: 10.0  # money for new units
units: whole  # or continuous, for tables
steps: null  # of learning the shares; by default 1,500
