# The rotation task on MNIST.
_target_: budgetfx.RotationalMnist
sparsity: mild  # mild, severe, or each digit's chance of a blank
sparsity_seed: 0  # draws those chances
size: 14  # pixels a side at which a turned image is read, from 8 to 28
