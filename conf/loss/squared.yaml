# Squared error, whose best prediction is the mean.
_target_: budgetfx.Squared
