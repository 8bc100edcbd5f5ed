# Adam. Closed-form models ignore it.
name: adam
lr: null  # by default 0.005
weight_decay: null  # by default 0
batch_size: 128  # rows in a step
max_steps: 6000  # of one fit
patience: 4  # validation checks without a gain before a model stops
