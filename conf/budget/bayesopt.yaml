# Gaussian-process search over the shares.
method: bayesopt
total: 10.0  # money for new units
units: whole  # or continuous, for tables
trials: 50  # each is a full fit
