"""Histograms of a discriminant that may be infinite."""

from typing import Any

import hist
import numpy as np

from etmiss.errors import InputError
from etmiss.stats._binning import merged_starts
from etmiss.stats._checks import (
    MAX_BINS,
    Floats,
    check_count,
    check_size,
    floats,
    ordered,
    sample,
    weighted_values,
)


def histogram(
    values: Any, edges: Any, weights: Any = None, *, label: str = "log χ"
) -> hist.Hist[Any]:
    """Fill a template. Those of several chunks can be added.

    Parameters
    ----------
    values
        One value for each event. Those at −∞, where the signal weight is 0, fill the underflow,
        which `model` makes a control bin. All others beyond the edges go to the outer bins.
    edges
        Rising bin edges, such as those of `auto_edges`.
    weights
        One weight for each event, or one for all.
    label
        The axis label, with its unit.

    Examples
    --------
    >>> histogram([-np.inf, -7, 0.5, 1.5, np.inf], edges=[0, 1, 2]).values(flow=True)
    array([1., 2., 2., 0.])
    """
    values, weights = weighted_values(label, values, weights)
    axis = hist.axis.Variable(checked_edges(edges), label=label)
    template = hist.Hist(axis, storage=hist.storage.Weight())
    return template.fill(within(axis.edges, values), weight=np.array(weights))


def checked_edges(given: Any) -> Floats:
    edges = floats("edges", given)
    check_size("bins", len(edges) - 1, MAX_BINS)
    if len(edges) < 2 or not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise InputError("edges must be two or more finite numbers that rise")
    return edges


def within(edges: Floats, values: Floats) -> Floats:
    """The values, with all but −∞ moved into the outer bins."""
    return np.where(values == -np.inf, values, values.clip(edges[0], edges[-2]))


def auto_edges(
    signal: Any,
    background: Any,
    signal_weights: Any = None,
    background_weights: Any = None,
    *,
    bins: int = 20,
    min_effective: float = 10,
) -> Floats:
    """Bin edges that follow both samples, with enough simulated background in every bin.

    The edges are quantiles of the finite values of an even mixture of signal and background. Bins
    are then merged until each has a positive background of at least ``min_effective`` effective
    events, (Σw)²/Σw².

    Parameters
    ----------
    signal, background
        The discriminant of simulated events, with all backgrounds together. The signal may be
        empty, as in a control region.
    signal_weights, background_weights
        One weight for each event, or one for all.
    bins
        The largest number of bins, beside the control bin.
    """
    check_count("bins", bins, 1, MAX_BINS)
    samples = [
        ordered("signal", signal, signal_weights),
        sample("background", background, background_weights),
    ]
    finite = [(x[np.isfinite(x)], np.abs(w[np.isfinite(x)])) for x, w in samples]
    finite = [(x[w > 0], w[w > 0] / w.sum()) for x, w in finite if w.any()]
    if not finite:
        return np.array([0.0, 1.0])
    values, shares = map(np.concatenate, zip(*finite, strict=True))
    levels = np.arange(bins) / bins
    edges = np.unique(np.quantile(values, levels, weights=shares, method="inverted_cdf"))
    top = values.max()
    edges = np.append(edges, top if top > edges[-1] else top + max(1, abs(top)))

    s, b = (histogram(x, edges, w) for x, w in samples)
    starts = merged_starts(
        np.array([s.values(), b.values(), b.variances()]),
        lambda sums: sums[0] >= 0 and sums[1] > 0 and sums[1] ** 2 >= min_effective * sums[2],
    )
    return np.append(edges[starts], edges[-1])
