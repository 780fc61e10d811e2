"""Shifts and weight factors that turn the reference into a varied sample of other events."""

import numpy as np

from etmiss.lsl._cells import equal_cells
from etmiss.lsl._inputs import Floats, Sample
from etmiss.lsl._scaling import PiecewiseLinear

_EVENTS_PER_KNOT, _MOST_KNOTS = 50, 500
_EVENTS_PER_RATIO, _MOST_RATIOS = 200, 256


def matched(reference: Sample, varied: Sample) -> tuple[Floats, Floats]:
    """Move the events smoothly, match the yields in coarse cells, and then match all quantiles."""
    order = reference.canonical_order()
    nominal, varied = reference[order], varied[varied.canonical_order()]
    moved = Sample(_moved(nominal, varied, smooth=True), nominal.weights)
    unit = nominal.points.std(axis=0)
    pool = np.vstack([moved.points, varied.points]) / unit
    cells = equal_cells(pool, _MOST_RATIOS, _EVENTS_PER_RATIO)
    old, new = (cells.total(sample.points / unit, sample.weights) for sample in (moved, varied))
    ratio = np.full(len(cells), new.sum() / old.sum())
    np.divide(new, old, out=ratio, where=(old > 0) & (new > 0))
    factor = ratio[cells.locate(moved.points / unit)]
    points = _moved(Sample(moved.points, nominal.weights * factor), varied, smooth=False)
    rows = np.argsort(order)
    return (points - nominal.points)[rows], factor[rows]


def _moved(nominal: Sample, varied: Sample, smooth: bool) -> Floats:
    """The nominal events, moved so that each feature has the varied distribution."""
    shifts = [
        _quantile_shift(Sample(old, nominal.weights), Sample(new, varied.weights), smooth)
        for old, new in zip(nominal.points.T, varied.points.T, strict=True)
    ]
    return nominal.points + np.column_stack(shifts)


def discrete_values(nominal: Floats, varied: Floats) -> Floats:
    """Counts, and markers such as 0 for an absent jet: values that a variation leaves in place."""
    distinct, counts = np.unique(nominal, return_counts=True)
    shared = np.isin(distinct, varied)
    frequent = counts >= max(3, 0.001 * len(nominal))
    return np.compress(shared & (frequent | (counts[shared].sum() > len(nominal) / 2)), distinct)


def _quantile_shift(nominal: Sample, varied: Sample, smooth: bool) -> Floats:
    """The shift that turns one feature's distribution into the varied one, thresholds staying."""
    values, atoms = nominal.points, discrete_values(nominal.points, varied.points)
    nominal, varied = (s[~np.isin(s.points, atoms)] for s in (nominal, varied))
    steps = min(min(len(nominal), len(varied)) // _EVENTS_PER_KNOT, _MOST_KNOTS)
    if steps < 1 or min(nominal.weights.sum(), varied.weights.sum()) <= 0:
        return np.zeros(len(values))
    (old, old_levels), (new, new_levels) = _cumulative(nominal), _cumulative(varied)
    knots = np.linspace(0, len(old) - 1, steps + 1).round().astype(int)
    knots = knots[np.unique(old[knots], return_index=True)[1]]
    if len(knots) < 2:
        return np.zeros(len(values))
    shifts = np.interp(old_levels[knots], new_levels, new) - old[knots]
    if smooth:
        shifts = _smoothed(old[knots], shifts)
    moved = PiecewiseLinear(old[knots], old[knots] + shifts)
    return np.where(np.isin(values, atoms), 0, moved(values) - values)


def _smoothed(knots: Floats, shifts: Floats) -> Floats:
    """Shifts that follow the densest place near by, except at the two ends.

    Where the share of a peak changes, quantiles carry events into it from its sides. That looks
    right at one standard deviation only. So the peak moves as a whole, and is then reweighted.
    """
    to_end = np.minimum(knots - knots[0], knots[-1] - knots)
    width = np.minimum(2 * np.sqrt(np.mean(shifts**2)), to_end / 2)
    gaps = (knots[:, None] - knots) / np.maximum(width, 1e-9 * np.ptp(knots))[:, None]
    votes = np.exp(-(gaps**2) / 2) * (np.ptp(knots) / np.gradient(knots)) ** 2
    return np.asarray(votes @ shifts / votes.sum(axis=1))


def _cumulative(sample: Sample) -> tuple[Floats, Floats]:
    order = np.argsort(sample.points, kind="stable")
    levels = np.maximum.accumulate(np.cumsum(sample.weights[order]) - sample.weights[order] / 2)
    return sample.points[order], (levels - levels[0]) / (levels[-1] - levels[0])
