"""Plan where to spend a measurement budget, and train the model that will use it."""

__version__ = "0.1.0"
