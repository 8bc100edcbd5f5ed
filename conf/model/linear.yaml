# Least squares in closed form; under another loss, a linear model that starts from it.
_target_: budgetfx.Linear
