defaults:
  - folders
  - _self_

run: ???  # the folder of a finished run
data: ???  # the new measurements
model:
  _target_: null  # your own module, if the run was trained with one
out: null  # the folder for the results; by default a new one under outputs/
