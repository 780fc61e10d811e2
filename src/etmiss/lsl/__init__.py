"""The Local Spherical Likelihood: a search for an excess of data, with no model of the signal."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
