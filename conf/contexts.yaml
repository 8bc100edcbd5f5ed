defaults:
  - folders
  - dataset: sensor_field
  - _self_

seed: 0  # of the split and of every random draw
out: null  # the folder for the results; by default a new one under outputs/
