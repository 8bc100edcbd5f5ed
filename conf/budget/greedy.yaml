# Keep buying the unit that lowers the linear model's loss most for its price.
method: greedy
total: 10.0  # money for new units
units: whole  # or continuous, for tables
