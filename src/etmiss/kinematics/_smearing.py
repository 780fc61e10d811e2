"""MET smearing whose random numbers belong to the events, not to their positions in an array."""

import functools
from numbers import Integral
from typing import Any

import numpy as np

from etmiss.errors import InputError
from etmiss.kinematics._columns import elementwise
from etmiss.kinematics._components import as_vectors, stored


def smear_met(met: Any, resolution: float = 0.1, *, seed: int = 0, event: Any = None) -> Any:
    """Multiply |MET| by Gauss(1, resolution), keeping its direction. It never goes below 0.

    The random number is a hash of the seed and of the event's own MET, so an event is smeared in
    the same way in any chunk, order or selection.

    Parameters
    ----------
    met
        The missing transverse momentum.
    resolution
        The relative width.
    seed
        Different seeds give independent smearings.
    event
        Event numbers, which join the hash. They are needed only where different events have
        exactly the same MET.
    """
    if not 0 <= resolution < np.inf:
        raise InputError(f"the MET resolution must be finite and not negative; got {resolution}")
    if not isinstance(seed, Integral) or not 0 <= seed < 2**64:
        raise InputError(f"the seed must be an integer from 0 to 2**64 - 1; got {seed!r}")
    coordinates, columns = stored(met, 2)
    formula = functools.partial(_smeared, resolution, seed, coordinates[0] == "pt")
    smeared = elementwise(formula, columns if event is None else [*columns, event])
    return as_vectors(**dict(zip(coordinates, smeared, strict=True)))


def _smeared(resolution: float, seed: int, polar: bool, *columns: Any) -> tuple[Any, Any]:
    state = _mixed(np.full(columns[0].shape, seed, np.uint64))
    for column in columns:
        state = _mixed(state ^ np.asarray(column + 0.0).view(np.uint64))  # −0.0 hashes as 0.0
    # Box and Muller's transform.
    gauss = np.sqrt(-2 * np.log(_uniform(state))) * np.cos(2 * np.pi * _uniform(_mixed(state)))
    factor = np.maximum(1 + resolution * gauss, 0)
    return columns[0] * factor, columns[1] if polar else columns[1] * factor


def _mixed(state: Any) -> Any:
    """One step of the SplitMix64 generator."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


def _uniform(state: Any) -> Any:
    return ((state >> np.uint64(12)) + 0.5) * 2.0**-52
