"""The matrix-element method: a weight for each event and hypothesis, and their ratio χ."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
