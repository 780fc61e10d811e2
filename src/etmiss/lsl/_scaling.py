"""Putting features on a common scale, so that distances don't depend on their units."""

from collections.abc import Sequence

import numpy as np

from etmiss.errors import InputError
from etmiss.lsl._inputs import Floats

METHODS = ("standard", "minmax", "quantile", None)


class PiecewiseLinear:
    """A rising map through given points that carries on beyond them, and so never clips."""

    def __init__(self, x: Floats, y: Floats) -> None:
        self.x, self.y = x, y

    def __call__(self, values: Floats) -> Floats:
        x, y = self.x, self.y
        slope = (y[-1] - y[0]) / (x[-1] - x[0])
        beyond = values - np.clip(values, x[0], x[-1])
        return np.asarray(np.interp(values, x, y) + slope * beyond)

    def inverse(self) -> "PiecewiseLinear":
        return PiecewiseLinear(self.y, self.x)


class Scaling:
    """One map for each feature, fitted on `points` without weights."""

    def __init__(
        self, method: str | None, points: Floats, names: Sequence[str], label: str
    ) -> None:
        if method not in METHODS:
            raise InputError(f"scaling must be one of {METHODS}; got {method!r}")
        self._method = method
        self._maps = []
        for name, column in zip(names, points.T, strict=True):
            # Sorted, so that even the rounding of the mean is the same for any event order.
            values = np.sort(column)
            if values[-1] - values[0] <= 1e-14 * abs(values[0]):
                raise InputError(
                    f"feature {name!r} is constant ({values[0]:g}) in {label}: leave it out"
                )
            self._maps.append(_fit(method, values))

    def __call__(self, points: Floats) -> Floats:
        if self._method is None:
            return points
        return np.column_stack([f(x) for f, x in zip(self._maps, points.T, strict=True)])

    def undo(self, points: Floats) -> Floats:
        """Scaled points, back in the user's units."""
        if self._method is None:
            return points
        return np.column_stack([f.inverse()(x) for f, x in zip(self._maps, points.T, strict=True)])


def _fit(method: str | None, values: Floats) -> PiecewiseLinear:
    if method == "quantile":
        distinct, counts = np.unique(values, return_counts=True)
        mid_ranks = np.cumsum(counts) - (counts + 1) / 2
        return PiecewiseLinear(distinct, mid_ranks / (len(values) - 1))
    zero, unit = (
        (values.mean(), values.std()) if method == "standard" else (values[0], np.ptp(values))
    )
    return PiecewiseLinear(np.array([zero, zero + unit]), np.array([0.0, 1.0]))


class SearchSpace:
    """Scaled features in a unit in which their mean variance is 1, whichever scaling is used."""

    def __init__(self, method: str | None, pool: Floats, names: Sequence[str]) -> None:
        self._scaling = Scaling(method, pool, names, "all samples")
        scaled = self._scaling(pool)
        self.unit = float(np.sqrt(scaled.var(axis=0).mean()))
        # The smallest radius follows the quartiles, which outliers don't inflate.
        low, high = np.quantile(scaled, [0.25, 0.75], axis=0) / self.unit
        self.resolution = max(float(np.mean(high - low)) or 1.0, 1e-4) / 128

    def __call__(self, points: Floats) -> Floats:
        # On a fine grid, the rounding errors that other units would bring are gone.
        return np.round(self._scaling(points) * (2**30 / self.unit)) / 2**30

    def undo(self, points: Floats) -> Floats:
        return self._scaling.undo(points * self.unit)
