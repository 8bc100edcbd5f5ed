# Keys and defaults come from the settings classes: see `budgetfx contexts --help`.
defaults:
  - dataset: sensor_field
