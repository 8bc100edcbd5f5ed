defaults:
  - folders
  - dataset: entropy
  - model: auto
  - _self_

regress:
  folds: 5  # of the cross-validation
  repeats: null  # by default 5, and fewer beyond 200 bags
  sizes: true  # measure error against the number of items per bag
  tolerance: 0.05  # a bag size is enough if its loss is within this share of the best
seed: 0  # of the split and of every random draw
device: auto  # cpu, cuda or cuda:N
out: null  # the folder for the results; by default a new one under outputs/
