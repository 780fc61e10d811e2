"""A whole analysis from one TOML file: selection, χ, limits, the LSL search and a report."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
