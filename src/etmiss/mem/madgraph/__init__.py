"""Any tree-level process of MadGraph5_aMC@NLO as a hypothesis. See `process`."""

import lazy_loader

# The command line imports this package, and must start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
