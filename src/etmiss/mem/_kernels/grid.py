"""A VEGAS grid along one coordinate: a rising map of the unit interval onto itself.

It is a quadratic spline, since steps in its slope would spoil the fast convergence of Sobol points.
"""

from typing import Any

import numpy as np

from etmiss._jit import helper

BINS = 32
# The share of the points that follows no peak, so that no region is starved.
_DEFENCE = 0.1
# Each bin counts this much of the largest squared weight, so that one point can't shape a grid.
_INERTIA = 0.3


@helper
def reset(grid: Any) -> None:
    """A grid has two rows: the map's value at each node, and its slope."""
    for node in range(BINS + 1):
        grid[0, node], grid[1, node] = node / BINS, 1.0


@helper
def apply(grid: Any, digits: Any, mask: int, x: Any, bins: Any, jacobians: Any) -> None:
    """Map the binary fractions ``digits ^ mask`` to x."""
    for column in range(len(jacobians)):
        position = (np.uint32(digits[column] ^ mask) + 0.5) * (BINS / 2**32)
        node = np.uint32(position)
        along, first = position - node, grid[1, node]
        slope = first + along * (grid[1, node + np.uint32(1)] - first)
        x[column] = grid[0, node] + along * (first + slope) * (0.5 / BINS)
        jacobians[column] *= slope
        bins[column] = node


@helper
def refine(grid: Any, squares: Any, largest: float) -> None:
    """Move the bins towards equal sums of squared weights."""
    edges, slopes = grid[0], grid[1]
    shares, total = np.empty(BINS), 0.0
    for i in range(BINS):
        near = squares[max(i - 1, 0)] + squares[i] + squares[min(i + 1, BINS - 1)]
        shares[i] = np.sqrt(near + _INERTIA * largest**2)
        total += shares[i]
    if not total > 0.0:
        return
    for i in range(BINS):
        even = (edges[i + 1] - edges[i] + 1 / BINS) / 2
        shares[i] = (1 - _DEFENCE) * shares[i] / total + _DEFENCE * even
    widths = np.empty(BINS)
    old, passed, previous = 0, 0.0, 0.0
    for i in range(BINS):
        target = (i + 1) / BINS
        while old < BINS - 1 and passed + shares[old] < target:
            passed += shares[old]
            old += 1
        edge = edges[old] + (target - passed) / shares[old] * (edges[old + 1] - edges[old])
        widths[i], previous = edge - previous, edge
    # Each slope is the mean of the widths beside it, so the spline still ends at 1.
    for node in range(BINS + 1):
        slopes[node] = (widths[max(node - 1, 0)] + widths[min(node, BINS - 1)]) * (BINS / 2)
    for node in range(BINS):
        edges[node + 1] = edges[node] + (slopes[node] + slopes[node + 1]) * (0.5 / BINS)
