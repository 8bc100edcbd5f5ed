# Score a plan of your own.
method: fixed
total: 10.0  # money for new units
units: whole  # or continuous, for tables
plan: null  # a file with the columns context and units
