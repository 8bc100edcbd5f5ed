# For bags: an item encoder, a mean per context, and a head.
_target_: budgetfx.SetNetwork
width: 192  # of the encoder, at most
statistics: 8  # numbers that it makes of each item
head_width: 48  # of the head's two hidden layers
encoder_steps: 3500  # of training the encoder, at most
encoder: null  # your own torch module, by _target_
