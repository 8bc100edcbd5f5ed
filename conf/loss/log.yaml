# For classes: minus the log of the true one's probability.
_target_: budgetfx.LogLoss
