"""The interval that a discriminant can be expected to give, with bootstrap errors."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from etmiss.stats._asymptotic import Asymptotic
from etmiss.stats._bootstrap import Estimate, estimates, resample, sums_in_cells
from etmiss.stats._channel import SIGNAL, Channel
from etmiss.stats._checks import MAX_BOOTSTRAP, Floats, check_cl, check_count, check_known, sample
from etmiss.stats._coupling import Scaling, as_scaling
from etmiss.stats._display import Result, Rows, notes_on
from etmiss.stats._experiment import resolution
from etmiss.stats._histograms import auto_edges, checked_edges, within
from etmiss.stats._interval import METHODS, Method, ends
from etmiss.stats._likelihood import poisson_cost
from etmiss.stats._templates import DEFAULT_CHANNEL, Template


@dataclass(frozen=True)
class ExpectedCoupling:
    """An `ExpectedInterval` on κ = g/g_SM."""

    lower: Estimate
    upper: Estimate


@dataclass(frozen=True, repr=False)
class ExpectedInterval(Result):
    """The interval on μ of the Asimov data for μ = 1, with the data's statistical errors alone.

    Attributes
    ----------
    lower, upper
        The ends. Their errors come from the limited size of the simulation.
    coupling
        The same for κ, by ``scaling``.
    """

    lower: Estimate
    upper: Estimate
    cl: float
    method: Method
    scaling: Scaling | None
    coupling: ExpectedCoupling | None

    def _summary(self) -> tuple[str, Rows, list[str]]:
        rows: Rows = [
            (name, f"{found.lower}", "to", f"{found.upper}")
            for name, found in (("μ", self), ("κ", self.coupling))
            if found is not None
        ]
        title = f"Interval at {100 * self.cl:g}% CL ({METHODS[self.method]}, statistical only)"
        return title, rows, notes_on("expected", self.scaling)


def expected_interval(
    signal: Any,
    background: Any,
    signal_weights: Any = None,
    background_weights: Any = None,
    *,
    bins: Any = 20,
    cl: float = 0.95,
    method: Method = "likelihood",
    scaling: str | Scaling | None = "g2",
    bootstrap: int = 200,
    seed: int = 0,
) -> ExpectedInterval:
    """The expected interval from a discriminant's histogram, for comparing discriminants.

    The ends are those of `interval` with ``toys=0``, for a model without nuisance parameters.

    Parameters
    ----------
    signal, background, signal_weights, background_weights, bootstrap, seed
        As for `separation`. Every resampling is filled into the same bins.
    bins
        The number of bins for `auto_edges`, or the edges.
    cl, method, scaling
        As for `interval`.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> found = expected_interval(rng.normal(2, 1, 5000), rng.normal(0, 1, 50_000), 0.02, 0.1)
    >>> print(f"{found.coupling.lower.value:.2f} to {found.coupling.upper.value:.2f}")
    0.78 to 1.20
    """
    check_cl(cl)
    check_known("method", method, METHODS)
    check_count("bootstrap", bootstrap, 0, MAX_BOOTSTRAP)
    check_count("seed", seed, 0, 2**64)
    scaling = as_scaling(scaling)
    s, s_weights = sample("signal", signal, signal_weights)
    b, b_weights = sample("background", background, background_weights)
    if isinstance(bins, numbers.Integral):
        edges = auto_edges(s, b, s_weights, b_weights, bins=int(bins))
    else:
        edges = checked_edges(bins)
    events = {
        name: (np.digitize(within(edges, values), edges), weights)
        for name, values, weights in ((SIGNAL, s, s_weights), ("background", b, b_weights))
    }
    rng = np.random.default_rng(seed)

    def measure(*, resampled: bool) -> list[float]:
        channel = Channel(DEFAULT_CHANNEL)
        for name, (cells, weights) in events.items():
            copies = resample(len(cells), rng) if resampled else 1.0
            values, variances = sums_in_cells(cells, len(edges) + 1, weights, copies)
            channel.samples[name] = Template(name, values, variances, edges, "", (True, True))
        binning = channel.binning()
        s_counts, b_counts = (binning.merge(each.values) for each in channel.samples.values())
        found = _asimov_ends(s_counts, b_counts, method, cl)
        return [*found, *(map(scaling.coupling, found) if scaling else ())]

    lower, upper, *kappa = estimates(
        measure(resampled=False), lambda: measure(resampled=True), bootstrap
    )
    coupling = ExpectedCoupling(*kappa) if kappa else None
    return ExpectedInterval(lower, upper, float(cl), method, scaling, coupling)


def _asimov_ends(s: Floats, b: Floats, method: Method, cl: float) -> tuple[float, float]:
    """Nothing needs fitting: Asimov data match their own hypothesis exactly."""
    rows = np.array([s + b, b, s + b])
    tests = Asymptotic(lambda mu: 2 * poisson_cost(mu * s + b, rows).sum(axis=1), best=1.0)
    return ends(tests, method, cl, 1.0, resolution(s, b, 1.0))
