# @package _global_
# The setting of Figure 4, with severe sparsity. Sweep it over dataset.sparsity_seed.
defaults:
  - override /dataset: rotational_mnist

dataset:
  sparsity: severe
