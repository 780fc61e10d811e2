"""Weights of either sign, as chances with which events can be drawn."""

import numpy as np

from etmiss.lsl._cells import equal_cells
from etmiss.lsl._inputs import Floats, Sample

_NEIGHBOURS = 64


def surviving_share(sample: Sample) -> Floats:
    """Σw/Σ|w| round each event, from 0 to 1. Times |w|, it is a rate with no sign."""
    if sample.weights.min() >= 0:
        return np.ones(len(sample))
    spread = sample.points.std(axis=0)
    points = sample.points / np.where(spread > 0, spread, 1)
    cells = equal_cells(points, len(sample) // _NEIGHBOURS + 1, _NEIGHBOURS)
    size = np.abs(sample.weights)
    signed, unsigned = cells.total(points, sample.weights), cells.total(points, size)
    share = (np.maximum(signed, 0) / np.maximum(unsigned, 1e-300))[cells.locate(points)]
    return np.asarray(share * sample.weights.sum() / (share @ size))


def rates(sample: Sample) -> Floats:
    """How often each event would occur in data."""
    return np.abs(sample.weights) * surviving_share(sample)
