defaults:
  - folders
  - _self_

run: ???  # the folder of a finished run
data: ???  # the new measurements
sizes: null  # for a population of bags: a file with the columns bag, context and size
model:
  _target_: null  # your own module, if the run was trained with one
out: null  # the folder for the results; by default a new one under outputs/
