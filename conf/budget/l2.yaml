# Spend in proportion to the weights of a model fitted under an even split.
method: l2
total: 10.0  # money for new units
units: whole  # or continuous, for tables
