"""Simulated samples: Pythia 8, a simple detector, and NanoAOD-style files."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
