# @package _global_
# The setting of Figure 5. Sweep it over dataset.target and seed.
defaults:
  - override /dataset: tao

budget:
  units: continuous
