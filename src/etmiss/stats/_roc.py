"""The ROC curve of a discriminant."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from etmiss.stats._checks import Floats, sample
from etmiss.stats._display import Result, Rows


@dataclass(frozen=True, repr=False, eq=False)
class Roc(Result):
    """The fractions of signal and background with ``value >= cut``, for every distinct cut.

    Attributes
    ----------
    cuts
        Falling, so that the efficiencies rise to 1.
    area
        The probability that a signal event scores above a background event. Ties count half.
    """

    cuts: Floats = field(repr=False)
    signal_efficiency: Floats = field(repr=False)
    background_efficiency: Floats = field(repr=False)
    area: float

    def _summary(self) -> tuple[str, Rows, list[str]]:
        return "ROC curve", [("area", f"{self.area:.4f}"), ("cuts", f"{len(self.cuts):,}")], []


def roc(
    signal: Any, background: Any, signal_weights: Any = None, background_weights: Any = None
) -> Roc:
    """The ROC curve of a discriminant that is larger for signal.

    Parameters
    ----------
    signal, background
        One value for each event. They may be infinite.
    signal_weights, background_weights
        One weight for each event, or one for all.

    Examples
    --------
    >>> roc(signal=[1, 3, np.inf], background=[-np.inf, -np.inf, 0, 2]).background_efficiency
    array([0.  , 0.  , 0.25, 0.25, 0.5 , 1.  ])
    """
    samples = [
        sample("signal", signal, signal_weights),
        sample("background", background, background_weights),
    ]
    cuts = np.union1d(samples[0][0], samples[1][0])
    passing = [
        np.bincount(np.searchsorted(cuts, values), weights, len(cuts))[::-1].cumsum()
        for values, weights in samples
    ]
    s, b = (counts / counts[-1] for counts in passing)
    return Roc(cuts[::-1], s, b, float(np.trapezoid(np.r_[0, s], np.r_[0, b])))
