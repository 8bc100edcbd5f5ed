defaults:
  - folders
  - dataset: colocation
  - _self_

out: null  # the folder for the results; by default a new one under outputs/
