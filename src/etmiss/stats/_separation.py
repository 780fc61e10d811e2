"""How well one cut on a discriminant separates signal from background."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from etmiss.errors import InputError
from etmiss.stats._bootstrap import Estimate, estimates, resample, sums_in_cells
from etmiss.stats._checks import MAX_BOOTSTRAP, MAX_FOLDS, Floats, check_count, sample
from etmiss.stats._display import Result, Rows
from etmiss.stats._roc import Roc, roc


@dataclass(frozen=True, repr=False)
class Separation(Result):
    """Figures of merit of the cut ``value >= cut``.

    Attributes
    ----------
    background_kept
        The fraction of the background that passes where the signal's reaches ``efficiency``.
    significance
        The best s/√b.
    cut
        The cut with the best s/√b on all events.
    signal, background
        The s and b of ``significance``.
    folds
        Above 1, each fold was scored with cuts that were chosen on the others.
    """

    background_kept: Estimate
    efficiency: float
    significance: Estimate
    cut: float
    signal: float
    background: float
    folds: int
    roc: Roc = field(compare=False)

    def _summary(self) -> tuple[str, Rows, list[str]]:
        rows: Rows = [
            (f"background at {100 * self.efficiency:g}% signal", f"{self.background_kept:.2%}"),
            ("best s/√b", f"{self.significance:.2f}"),
            ("at", f"value ≥ {self.cut:.4g}, s = {self.signal:.5g}, b = {self.background:.5g}"),
            ("ROC area", f"{self.roc.area:.4f}"),
        ]
        chosen = "the same events" if self.folds == 1 else f"other events, in {self.folds} folds"
        return f"Separation (cuts chosen on {chosen})", rows, []


def separation(
    signal: Any,
    background: Any,
    signal_weights: Any = None,
    background_weights: Any = None,
    *,
    efficiency: float = 0.8,
    folds: int = 1,
    bootstrap: int = 200,
    min_effective: float = 10,
    seed: int = 0,
) -> Separation:
    """The background kept at a signal efficiency and the best s/√b, with bootstrap errors.

    Parameters
    ----------
    signal, background
        The discriminant of each simulated event. It may be infinite.
    signal_weights, background_weights
        The events expected for each simulated one: one number for each event, or one for all.
    efficiency
        The fraction of the signal to keep.
    folds
        With 1, cuts are chosen on the events that they are scored on, which flatters s/√b. With
        more, the events are split at random, and each part takes its cuts from the others.
    bootstrap
        The number of resamplings behind the errors. Each chooses its cuts anew, and keeps the
        total yields.
    min_effective
        The best cut must leave this many effective background events, (Σw)²/Σw².
    seed
        Seeds the folds and the bootstrap.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> found = separation(rng.normal(2, 1, 5000), rng.normal(0, 1, 5000), 0.01, 0.2, folds=5)
    >>> print(f"{found.background_kept:.2f}")
    0.12 ± 0.01
    """
    if not 0 < efficiency <= 1:
        raise InputError(f"efficiency must lie between 0 and 1, such as 0.8; got {efficiency!r}")
    check_count("folds", folds, 1, MAX_FOLDS)
    check_count("bootstrap", bootstrap, 0, MAX_BOOTSTRAP)
    check_count("seed", seed, 0, 2**64)
    s_events = sample("signal", signal, signal_weights)
    b_events = sample("background", background, background_weights)
    rng = np.random.default_rng(seed)
    # A best cut sits on a signal event. The last one keeps everything.
    cuts = np.union1d(s_events[0], [-np.inf])[::-1]
    s, b = _Folded(*s_events, cuts, folds, rng), _Folded(*b_events, cuts, folds, rng)

    def tables(s_copies: Floats | float, b_copies: Floats | float) -> tuple[Floats, Floats, Floats]:
        passing, variance = b.passing(b_copies)
        return s.passing(s_copies)[0], passing, variance

    def replica() -> tuple[float, float]:
        s_copies, b_copies = (resample(len(values), rng) for values, _ in (s_events, b_events))
        return _score(*tables(s_copies, b_copies), efficiency, min_effective)[:2]

    nominal = tables(1, 1)
    found = _score(*nominal, efficiency, min_effective)
    background_kept, significance = estimates(found[:2], replica, bootstrap)
    s_all, b_all, variance_all = (table.sum(axis=0) for table in nominal)
    return Separation(
        background_kept=background_kept,
        efficiency=float(efficiency),
        significance=significance,
        cut=float(cuts[_best_cut(s_all, b_all, variance_all, min_effective)]),
        signal=found.signal,
        background=found.background,
        folds=int(folds),
        roc=roc(s_events[0], b_events[0], s_events[1], b_events[1]),
    )


class _Folded:
    """A sample whose events know their fold and the tightest cut that they pass."""

    def __init__(
        self, values: Floats, weights: Floats, cuts: Floats, folds: int, rng: np.random.Generator
    ) -> None:
        if len(values) < folds:
            raise InputError(f"{folds} folds need as many events; a sample has {len(values)}")
        self._weights, self._shape = weights, (folds, len(cuts))
        fold = rng.permutation(len(values)) % folds
        self._cells = fold * len(cuts) + np.searchsorted(-cuts, -values)

    def passing(self, copies: Floats | float) -> Floats:
        """Σw and Σw², for each fold and cut."""
        sums = sums_in_cells(self._cells, math.prod(self._shape), self._weights, copies)
        return sums.reshape(2, *self._shape).cumsum(axis=-1)


class _Score(NamedTuple):
    background_kept: float
    significance: float
    signal: float
    background: float


def _score(s: Floats, b: Floats, variance: Floats, efficiency: float, minimum: float) -> _Score:
    """Choose the cuts of each fold, and add up what passes them."""
    s_rest, b_rest, variance_rest = (
        x if len(x) == 1 else x.sum(axis=0) - x for x in (s, b, variance)
    )
    folds = np.arange(len(s))
    at_efficiency = np.argmax(s_rest >= (efficiency - 1e-12) * s_rest[:, -1:], axis=1)
    best = _best_cut(s_rest, b_rest, variance_rest, minimum)
    signal, background = float(s[folds, best].sum()), float(b[folds, best].sum())
    return _Score(
        background_kept=float(b[folds, at_efficiency].sum() / b[:, -1].sum()),
        significance=signal / background**0.5 if background > 0 else np.nan,
        signal=signal,
        background=background,
    )


def _best_cut(s: Floats, b: Floats, variance: Floats, minimum: float) -> Any:
    """The index of the best s/√b along the last axis. Making no cut is always allowed."""
    allowed = (b > 1e-12 * b[..., -1:]) & (b**2 >= minimum * variance * (1 - 1e-9))
    allowed[..., -1] = True
    return np.argmax(np.where(allowed, s / np.sqrt(np.where(b > 0, b, np.inf)), -np.inf), axis=-1)
