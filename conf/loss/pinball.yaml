# The loss whose best prediction is a quantile.
_target_: budgetfx.Pinball
quantile: 0.9  # the part of true values that should fall below the prediction
