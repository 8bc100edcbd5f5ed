defaults:
  - new_data
  - _self_

reference: null  # the log, if the run's own file has moved or changed
alpha: 0.05  # the p-value below which the data are said to differ
seed: 0  # of every random draw
