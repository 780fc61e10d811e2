"""Maximum-likelihood fits of many data sets at once, by a projected Gauss–Newton method."""

import functools

import numpy as np

from etmiss.errors import FitError
from etmiss.stats._checks import Flags, Floats
from etmiss.stats._likelihood import Likelihood

# In units of −log L. The estimated distance to the minimum must fall below the first, or below the
# second where no step gains anything.
_TOLERANCE = 1e-9
_STALLED_TOLERANCE = 1e-3
_MAX_ITERATIONS = 500
_MAX_BACKTRACKS = 25
# Numbers in one block of fits: small enough for the processor's cache.
_BLOCK = 400_000


def fit(
    likelihood: Likelihood,
    data: Floats,
    starts: Floats,
    mu: float | None = None,
    *,
    restarts: bool = True,
) -> tuple[Floats, Floats]:
    """The best parameters and −log L of each data set, with μ free or held at ``mu``."""
    fixed = likelihood.fixed.copy()
    tries = _spread(likelihood, starts) if restarts else starts[None].copy()
    points, data = np.concatenate(list(tries)), np.tile(data, (len(tries), 1))
    if mu is not None:
        points[:, likelihood.poi], fixed[likelihood.poi] = mu, True
    values = np.empty(len(data))
    rows = max(1, _BLOCK // likelihood.rates.size)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        for first in range(0, len(data), rows):
            block = slice(first, first + rows)
            values[block] = _minimise(likelihood, data[block], points[block], fixed)
    best = values.reshape(len(tries), -1).argmin(axis=0) * len(starts) + np.arange(len(starts))
    if not np.isfinite(values[best]).all():
        raise FitError(
            "a fit did not converge; look for systematics that change a bin by several times its "
            "content, and for free backgrounds that the data can't tell apart"
        )
    return points[best], values[best]


def _spread(likelihood: Likelihood, starts: Floats) -> Floats:
    """The starts, and copies with the systematics that can have two minima at ±1σ."""
    bent = likelihood.rates.bent[~likelihood.fixed[likelihood.rates.bent]]
    # Three patterns and their opposites: all alike, alternating, and alternating in pairs.
    signs = (-1.0) ** (np.arange(len(bent)) // np.array([[len(bent) + 1], [1], [2]]))
    signs = np.unique(np.vstack([signs, -signs]), axis=0) if len(bent) else signs[:0]
    tries = np.tile(starts, (1 + len(signs), 1, 1))
    tries[1:, :, bent] = signs[:, None]
    return tries.clip(likelihood.lower, likelihood.upper)


def _minimise(likelihood: Likelihood, data: Floats, points: Floats, fixed: Flags) -> Floats:
    """Move the points to their minima, in place. A fit that fails has the value ∞."""
    values = likelihood(points, data)
    active = np.arange(len(data))
    distance = np.zeros(len(data))
    for _ in range(_MAX_ITERATIONS):
        step, distance[active] = _newton_step(likelihood, data[active], points[active], fixed)
        far = distance[active] > _TOLERANCE
        active, step = active[far], step[far]
        if not len(active):
            break
        before = values[active]
        points[active], values[active] = _line_search(
            likelihood, data[active], points[active], before, step, distance[active]
        )
        active = active[values[active] < before]
        if not len(active):
            break
    return np.where(distance < _STALLED_TOLERANCE, values, np.inf)


def _newton_step(
    likelihood: Likelihood, data: Floats, points: Floats, fixed: Flags
) -> tuple[Floats, Floats]:
    """The step to the minimum of the local parabola, and the drop that it promises."""
    rates = likelihood.rates
    shared, local, bins = rates.shared, rates.local, rates.bin_of_local
    slopes = rates.slopes(points)
    residual, weight = likelihood.count_terms(points, data)
    gradient, curvature = likelihood.constraint_terms(points, data)
    gradient[:, shared] += np.einsum("tgb,tb->tg", slopes.shared, residual)
    gradient[:, local] += slopes.local * residual[:, bins]
    curvature[:, shared] += np.maximum(np.einsum("tgb,tb->tg", slopes.bend, residual), 0)
    held = fixed | (points <= likelihood.lower) & (gradient > 0)
    held |= (points >= likelihood.upper) & (gradient < 0)
    gradient[held] = 0

    # The local parameters are eliminated bin by bin (a Schur complement). What they can absorb
    # lowers the weight of their bin.
    compliance = slopes.local * ~held[:, local] / curvature[:, local]
    weight /= 1 + weight * rates.sum_in_bins(compliance * slopes.local)
    pull = rates.sum_in_bins(compliance * gradient[:, local])
    jacobian = slopes.shared * ~held[:, shared, None]
    weighted = jacobian * weight[:, None]
    hessian = weighted @ jacobian.mT
    diagonal = np.einsum("tgg->tg", hessian)
    diagonal += curvature[:, shared]
    # The ridge keeps degenerate parameters solvable, and those without any effect in place.
    diagonal += np.where(diagonal > 0, 1e-10 * diagonal, 1)
    shared_step = np.linalg.solve(hessian, weighted @ pull[..., None] - gradient[:, shared, None])
    tension = weight * ((shared_step.mT @ jacobian)[:, 0] - pull)

    step = np.empty_like(points)
    step[:, shared] = shared_step[..., 0]
    step[:, local] = -gradient[:, local] / curvature[:, local] - compliance * tension[:, bins]
    return step, -0.5 * np.einsum("tp,tp->t", gradient, step)


def _line_search(
    likelihood: Likelihood,
    data: Floats,
    points: Floats,
    values: Floats,
    step: Floats,
    promised: Floats,
) -> tuple[Floats, Floats]:
    """Shorten each step until it gives a fair share of the drop that it promises."""
    room = (np.where(step > 0, likelihood.upper, likelihood.lower) - points) / step
    to_bound = np.where(room > 0, room, np.inf).min(axis=1) * (1 + 1e-12)
    best, lowest = points.copy(), values.copy()
    length = np.ones(len(points))
    rows = np.arange(len(points))
    for _ in range(_MAX_BACKTRACKS):
        trial = points[rows] + length[rows, None] * step[rows]
        trial = trial.clip(likelihood.lower, likelihood.upper)
        value = likelihood(trial, data[rows])
        better = value < lowest[rows]
        best[rows[better]], lowest[rows[better]] = trial[better], value[better]
        rows = rows[~(values[rows] - lowest[rows] > 0.5 * length[rows] * promised[rows])]
        if not len(rows):
            break
        # Stop exactly on the first bound on the way, or a parameter would only ever approach it.
        shorter = 0.4 * length
        length = np.where(length > to_bound, np.maximum(shorter, to_bound), shorter)
    return best, lowest


class Profile:
    """The profile likelihood in μ of each of several data sets."""

    def __init__(
        self, likelihood: Likelihood, data: Floats, starts: Floats, *, restarts: bool
    ) -> None:
        self._fit = functools.partial(fit, likelihood, data, restarts=restarts)
        self._points, self._minimum = self._fit(starts)
        self._latest = self._points
        self.best: Floats = self._points[:, likelihood.poi]

    def two_sided(self, mu: float) -> Floats:
        """t̃_μ = −2 log L(μ)/L(μ̂), with μ̂ ≥ 0. At μ = 0 it is q₀."""
        self._latest, values = self._fit(self._latest, mu)
        return np.maximum(2 * (values - self._minimum), 0)

    def one_sided(self, mu: float) -> Floats:
        """q̃_μ, for which an excess over μ is no evidence against it."""
        return np.where(self.best < mu, self.two_sided(mu), 0)
