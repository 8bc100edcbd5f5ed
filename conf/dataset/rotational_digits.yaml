# The rotation task on 8 x 8 digits, which need no download.
_target_: budgetfx.RotationalDigits
sparsity: mild  # mild, severe, or each digit's chance of a blank
sparsity_seed: 0  # draws those chances
