# Keys and defaults come from the settings classes: see `budgetfx match --help`.
defaults:
  - train
