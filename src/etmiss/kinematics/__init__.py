"""Kinematic variables of events with invisible particles.

Every function takes vector arrays or coffea's eager, virtual and dask arrays, reads only their
momentum components, and computes in float64. A missing object (``None``) gives a missing result.
"""

from etmiss.kinematics._components import cartesian, momenta, transverse
from etmiss.kinematics._events import circularity, missing_momentum, sum_et
from etmiss.kinematics._objects import (
    delta_phi,
    delta_r,
    invariant_mass,
    isolation,
    min_delta_r,
    transverse_mass,
)
from etmiss.kinematics._smearing import smear_met

__all__ = [
    "cartesian",
    "circularity",
    "delta_phi",
    "delta_r",
    "invariant_mass",
    "isolation",
    "min_delta_r",
    "missing_momentum",
    "momenta",
    "smear_met",
    "sum_et",
    "transverse",
    "transverse_mass",
]
