# Keys and defaults come from the settings classes: see `budgetfx report --help`.
defaults: []
