# For regress: simulated samples of a turned Gaussian, labelled by entropy.
_target_: budgetfx.Entropy
bags: 100  # each at its own angle
items: 500  # in each bag
seed: 0  # draws the Gaussian and the items
