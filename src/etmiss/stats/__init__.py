"""From a discriminant to a result: templates, a pyhf model, limits, intervals and ROC curves."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
