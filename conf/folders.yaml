# These may stand in for `out`. Hydra itself writes nothing.
hydra:
  run:
    dir: ''
  sweep:
    dir: ''
