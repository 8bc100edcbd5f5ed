# Absolute error, whose best prediction is the median.
_target_: budgetfx.Absolute
