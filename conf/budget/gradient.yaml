# Our method: the exact optimum for a linear model, and learned units for others.
method: gradient
total: 10.0  # money for new units
units: whole  # or continuous, for tables
steps: null  # of learning the units; by default 400 or 600 on tables and 120 on bags
