"""Squared amplitudes: their interface, and the built-in ones at leading order.

The built-in ones follow MadGraph's conventions: fixed widths in every massive propagator, real
couplings, no quark mixing, and massless leptons and light quarks. They hold off shell too.
"""
