# A perceptron on top of the linear model.
_target_: budgetfx.MLP
width: 32  # of each hidden layer
depth: 2  # hidden layers
