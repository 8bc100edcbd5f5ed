defaults:
  - folders
  - dataset: sensor_field
  - model: auto
  - loss: auto
  - budget: gradient
  - optimizer: adam
  - _self_
  - experiment: null

seed: 0  # of the split and of every random draw
device: auto  # cpu, cuda or cuda:N
folds: 5  # each tests a part of the data; 1 is a single split of 60, 20 and 20%
repeats: 1  # of the allocation, on other splits and draws
out: null  # the folder for the results; by default a new one under outputs/
