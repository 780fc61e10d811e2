"""Tables of Sobol points."""

import functools

import numpy as np
from numpy.typing import NDArray
from scipy.stats import qmc

from etmiss.mem._kernels.vegas import BATCH, Sobol

_LOG2_POINTS = 18


def _sequence(dimensions: int, seed: int) -> qmc.Sobol:
    return qmc.Sobol(dimensions, bits=32, rng=np.random.default_rng(seed))


@functools.lru_cache(maxsize=64)
def digits(dimensions: int) -> Sobol:
    """A scrambled sequence. It is linear in the bits of the index, so two small tables hold it."""
    points = _sequence(dimensions, 0).random_base2(_LOG2_POINTS) * 2.0**32
    low, high = (part.T.astype(np.uint32, order="C") for part in (points[:BATCH], points[::BATCH]))
    return Sobol(low, high)


@functools.lru_cache(maxsize=64)
def rounds(dimensions: int, size: int, count: int, seed: int) -> NDArray[np.float64]:
    """``count`` successive parts of a sequence, as (part, dimension, point)."""
    points = _sequence(dimensions, seed).random_base2((size * count - 1).bit_length())
    points = points[: size * count]
    return np.ascontiguousarray(points.reshape(count, size, dimensions).swapaxes(1, 2))
