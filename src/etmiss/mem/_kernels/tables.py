"""Linear interpolation in tables on even grids."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from etmiss._simd import Real, Tape


def cell(x: Real, start: Real, stop: Real, size: int) -> tuple[Real, Real]:
    """The node before x, and the fraction of the way to the next. The ends continue flat."""
    position = np.clip((x - start) * ((size - 1) / (stop - start)), 0.0, size - 1 - 1e-9)
    node = np.floor(position)
    return node, position - node


def interpolator(tape: Tape, values: NDArray[np.float64]) -> Callable[[Real, Real], Real]:
    """A function of a node and a fraction. The rows of a table follow one another."""
    table = tape.table(values)
    return lambda node, fraction: table(node) + fraction * (table(node + 1) - table(node))
