"""The scorecard: any agent's score on fixed tasks, with its interval."""

import lazy_loader

# The names are listed in __init__.pyi, so reading a stored scorecard loads no simulation.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
