# Squared error for numbers, and log loss for classes.
_target_: null
