# Gradient descent with momentum. Closed-form models ignore it.
name: sgd
lr: null  # by default 0.05
weight_decay: null  # by default 0
batch_size: 128  # rows in a step
max_steps: 6000  # of one fit
patience: 4  # validation checks without a gain before a model stops
