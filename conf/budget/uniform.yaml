# Equal spend on every context.
method: uniform
total: 10.0  # money for new units
units: whole  # or continuous, for tables
