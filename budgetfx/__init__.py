"""Plan where to spend a measurement budget, and train the model that will use it."""

import lazy_loader

__version__ = "0.2.0.dev0"

# The public names are listed in __init__.pyi, and each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
