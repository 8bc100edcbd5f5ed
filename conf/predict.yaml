# Keys and defaults come from the settings classes: see `budgetfx predict --help`.
defaults: []
