"""The fit of the normalisation and the systematics, in a few coarse bins.

The observation gets a full fit, to which the reference is then moved. From there, the observation
and every toy get the same linear fit, each toy with its own draw of the priors' centres.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.sparse import csr_array

from etmiss.lsl._background import Background
from etmiss.lsl._cells import Cells, equal_cells
from etmiss.lsl._inputs import Floats, Integers
from etmiss.lsl._relabel import BATCH, Counts
from etmiss.lsl._statistic import log_ratio
from etmiss.lsl._variations import morphed

MAX_PULL = 4.0
_MOST_BINS = 24
_EVENTS_PER_BIN = 100
# Events cross bin edges one at a time, so only a wide step gives a smooth derivative.
_STEP = 0.5


@dataclass(frozen=True)
class Fit:
    """Parameter 0 is the logarithm of the normalisation, and the others are pulls."""

    names: tuple[str, ...]
    values: Floats
    widths: Floats  # of the priors
    bins: Cells
    slopes: Floats  # (bins, parameters): d log(yield) / d parameter


def fit_nuisances(data: Floats, background: Background, scale: Callable[[Floats], Floats]) -> Fit:
    """The values at which the reference describes the data best."""
    reference, morphs = background.reference.sample, background.reference.morphs
    names = ("normalisation", *background.systematics)
    widths = np.r_[background.normalisation, np.ones(len(morphs))]
    pool = scale(np.vstack([data, reference.points]))
    bins = equal_cells(pool, _MOST_BINS if morphs else 1, _EVENTS_PER_BIN)
    observed = bins.total(np.r_[np.ones(len(data)), np.zeros(len(reference))])
    log_yield_ratio = np.log(len(data) / reference.weights.sum())
    if not morphs and widths[0] in (0, np.inf):
        value = log_yield_ratio if widths[0] else 0.0
        return Fit(names, np.array([value]), widths, bins, np.ones((1, 1)))

    typical = np.sum(reference.weights**2) / reference.weights.sum()

    def yields(values: Floats) -> tuple[Floats, Floats]:
        """Of each bin, with its effective weight. Half an event keeps an empty bin finite."""
        sample = morphed(reference, morphs, values[1:])
        where = bins.locate(scale(sample.points))
        b, v = (np.bincount(where, sample.weights**k, len(bins)) for k in (1, 2))
        floor = min(typical, reference.weights.sum() / len(reference)) / 2
        b, v = np.maximum(b, floor), np.maximum(v, floor**2)
        return np.exp(values[0]) * b, np.exp(values[0]) * v / b

    def slopes(values: Floats) -> Floats:
        columns = [np.ones(len(bins))]
        for step in _STEP * np.eye(len(values))[1:]:
            up, down = yields(values + step)[0], yields(values - step)[0]
            columns.append((up - down) / (up + down) / _STEP)
        return np.column_stack(columns)

    floating = widths > 0

    def complete(x: Floats) -> Floats:
        return x if floating[0] else np.r_[0.0, x]

    def residuals(x: Floats) -> Floats:
        b, weight = yields(complete(x))
        deviation = np.sign(b - observed) * np.sqrt(2 * log_ratio(observed, b, weight))
        return np.r_[deviation, x / widths[floating]]

    def jacobian(x: Floats) -> Floats:
        b, weight = yields(complete(x))
        common = (weight * observed + b) / (1 + weight)
        by_log_yield = np.sqrt(common / (1 + weight))
        binned = by_log_yield[:, None] * slopes(complete(x))[:, floating]
        return np.vstack([binned, np.diag(1 / widths[floating])])

    def with_best_yield(values: Floats) -> Floats:
        if widths[0] == np.inf:
            values[0] += np.log(len(data) / yields(values)[0].sum())
        return values

    # A narrow peak has no slope until it overlaps with the data, so a scan finds the start.
    start = with_best_yield(np.zeros(len(widths)))
    for axis in np.eye(len(widths))[1:]:
        tried = [with_best_yield(start + pull * axis) for pull in (0, -0.5, 0.5, -1, 1, -2, 2)]
        start = min(tried, key=lambda values: float(np.sum(residuals(values[floating]) ** 2)))
    limit = np.r_[np.inf, np.full(len(morphs), MAX_PULL)][floating]
    best = least_squares(
        residuals,
        start[floating],
        jacobian,
        (-limit, limit),
        "dogbox",
        ftol=1e-4,
        xtol=1e-3,
        max_nfev=25,
    )
    values = with_best_yield(complete(best.x))
    return Fit(names, values, widths, bins, slopes(values))


class LinearFit:
    """The same fit, linear in the counts of the cells, for a batch of toys at once."""

    def __init__(self, fit: Fit, positions: Floats, expected: Floats, variance: Floats) -> None:
        floating = fit.widths > 0
        self._names = [name for name, free in zip(fit.names, floating, strict=True) if free]
        self._precision = 1 / fit.widths[floating]
        self.observed_centres = -fit.values[floating] * self._precision
        self._bin_of: Integers = fit.bins.locate(positions)
        cells, bins = len(positions), len(fit.bins)
        self._binning = csr_array(
            (np.ones(cells, np.float32), (self._bin_of, np.arange(cells))), shape=(bins, cells)
        )
        self._slopes = fit.slopes[:, floating]
        derivatives = self._slopes * (self._binning @ expected)[:, None]
        self._weighted = derivatives.T / np.maximum(self._binning @ variance, 1e-300)
        self._covariance = np.linalg.inv(self._weighted @ derivatives + np.diag(self._precision**2))
        self._cell_derivatives = self._slopes[self._bin_of] * expected[:, None]

    def absorbed_variance(self, members: csr_array) -> Floats:
        """How much of the variance of each sphere's excess the fit takes away."""
        derivatives = members @ self._cell_derivatives
        return np.asarray(np.sum(derivatives @ self._covariance * derivatives, axis=1))

    def draw_centres(self, seed: Sequence[int]) -> Floats:
        """The priors' centres in a batch, in sigmas. Channels that share a name share the draw."""
        keys = [zlib.crc32(name.encode()) for name in self._names]
        draws = [np.random.default_rng([*seed, key]).normal(size=BATCH) for key in keys]
        return np.reshape(draws, (len(keys), BATCH))

    def apply(self, counts: Counts, centres: Floats) -> None:
        """Fit each toy, and scale its simulated weights in place."""
        if self._names:
            binned = (self._binning @ counts.reshape(len(counts), -1)).astype(np.float64)
            excess = binned[:, :BATCH] - binned[:, BATCH:]
            steps = self._covariance @ (
                self._weighted @ excess + self._precision[:, None] * centres
            )
            factors = np.maximum(1 + self._slopes @ steps, 0.05).astype(np.float32)
            counts[:, 1] *= factors[self._bin_of]
