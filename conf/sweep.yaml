# What a launcher sees of a sweep. The jobs are resolved before it starts, and go by number.
defaults:
  - _self_
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

job: 0

hydra:
  output_subdir: null
  sweep:
    subdir: .
