# Keys and defaults come from the settings classes: see `budgetfx regress --help`.
defaults:
  - dataset: entropy
  - model: auto
