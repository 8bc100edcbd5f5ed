# Keys and defaults come from the settings classes: see `budgetfx train --help`.
defaults:
  - dataset: sensor_field
  - model: auto
  - budget: gradient
  - optimizer: adam
  - experiment: null
