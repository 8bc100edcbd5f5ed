# Keys and defaults come from the settings classes: see `budgetfx compare --help`.
defaults:
  - train
