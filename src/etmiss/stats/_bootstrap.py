"""Errors from resampling the simulated events."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from etmiss.stats._checks import Floats, Indices


@dataclass(frozen=True)
class Estimate:
    """A value with its bootstrap error, which is NaN without a bootstrap."""

    value: float
    error: float

    def __format__(self, spec: str) -> str:
        if not 0 < self.error < math.inf:
            return f"{self.value:{spec or '.4g'}}"
        spec = spec or f".{max(0, 1 - math.floor(math.log10(self.error)))}f"
        return f"{self.value:{spec}} ± {self.error:{spec}}"

    def __str__(self) -> str:
        return format(self)


def estimates(
    values: Sequence[float], replica: Callable[[], Sequence[float]], size: int
) -> list[Estimate]:
    """The values, with the spread of ``size`` replicas as their errors."""
    errors = np.full(len(values), np.nan)
    if size > 1:
        # An unbounded interval has no error.
        with np.errstate(invalid="ignore"):
            errors = np.std([replica() for _ in range(size)], axis=0, ddof=1)
    return [Estimate(float(x), float(error)) for x, error in zip(values, errors, strict=True)]


def resample(size: int, rng: np.random.Generator) -> Floats:
    """How often each event is drawn, with replacement."""
    return np.bincount(rng.integers(size, size=size), minlength=size).astype(float)


def sums_in_cells(cells: Indices, size: int, weights: Floats, copies: Floats | float) -> Floats:
    """Σw and Σw² in each cell, of copies that are scaled to the yield of the whole sample."""
    drawn = copies * weights
    scale = weights.sum() / drawn.sum() if drawn.sum() > 0 else 1.0
    return np.array(
        [np.bincount(cells, x, size) for x in (drawn * scale, drawn * weights * scale**2)]
    )
