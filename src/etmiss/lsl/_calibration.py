"""From a statistic and its toys to a global p-value, and to an estimate beyond the toys' reach."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtri, ndtri_exp

from etmiss.lsl._inputs import Floats

# With fewer toys than this beyond a statistic, the tail's shape says more than their count.
FEWEST_BEYOND = 10
FEWEST_TOYS_FOR_TAIL = 100
# Sums in single precision round differently, and must not break a tie in favour of the data.
_TIE = 1e-4
_GRID = np.arange(0, 200, 0.05)
# The tail's slope is trusted as if this many toys had measured it: to 10%.
_SLOPE_PRIOR = 100
# −log prior of a usual sphere. The tail depends on it only through a square root.
_LOOK_ELSEWHERE = 5.0


@dataclass(frozen=True)
class Extrapolation:
    """An estimate from the shape of the toys' tail, not a count. `error` is on `significance`."""

    p_value: float
    significance: float
    error: float


@dataclass(frozen=True, eq=False)
class GlobalTest:
    """A statistic among its background-only toys.

    Attributes
    ----------
    statistic, toys
        The statistic of the data, and that of each toy.
    """

    statistic: float
    toys: Floats = field(repr=False)
    seed: int

    @property
    def toys_as_extreme(self) -> int:
        return count_beyond(self.toys, self.statistic)

    @property
    def p_value(self) -> float:
        """(1 + toys as extreme) / (1 + toys). Every choice of the search is accounted for."""
        return (1 + self.toys_as_extreme) / (1 + len(self.toys))

    @property
    def significance(self) -> float:
        """The one-sided Gaussian equivalent of `p_value`, and 0 where that is above a half."""
        return max(0.0, -float(ndtri(self.p_value)))

    @property
    def is_bound(self) -> bool:
        """Whether no toy is as extreme, so that more toys could give a smaller `p_value`."""
        return self.toys_as_extreme == 0

    @property
    def extrapolation(self) -> Extrapolation | None:
        """Given where under 10 of at least 100 toys are as extreme."""
        if self.toys_as_extreme >= FEWEST_BEYOND or len(self.toys) < FEWEST_TOYS_FOR_TAIL:
            return None
        return Tail(self._toys_by_channel())(self.statistic)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        tail = self.extrapolation
        return {
            "p_value": self.p_value,
            "significance": self.significance,
            "is_bound": self.is_bound,
            "extrapolation": tail and asdict(tail),
            "statistic": self.statistic,
            "toys": len(self.toys),
            "toys_as_extreme": self.toys_as_extreme,
            "seed": self.seed,
        }

    def _toys_by_channel(self) -> list[Floats]:
        return [self.toys]

    def _headline(self) -> str:
        sign, least = ("≤", "at least ") if self.is_bound else ("=", "")
        text = f"global p {sign} {self.p_value:.2g} ({least}{self.significance:.1f}σ)"
        text += f" from {len(self.toys):,} toys"
        if tail := self.extrapolation:
            text += f"; extrapolated {tail.significance:.1f} ± {tail.error:.1f}σ"
        return text


def count_beyond(toys: Floats, statistic: float) -> int:
    return int(np.count_nonzero(toys >= statistic - _TIE * (1 + statistic)))


class Tail:
    """The far tail of the sum of the channels' statistics.

    An average of likelihood ratios S = exp(T) has P(S > s) ∝ 1/(s √log s), however its terms are
    correlated. The highest toys fix the constant, and correct the power.
    """

    def __init__(self, channels: Sequence[Floats]) -> None:
        shares = np.ones(1)
        for toys in channels:
            shares = np.convolve(shares, -np.diff(_survival(toys), append=0))[: len(_GRID)]
        self._log_shape = np.log(np.cumsum(shares[::-1])[::-1])
        toys = np.sum(channels, axis=0)
        threshold, highest = _highest(toys)
        self._count, self._share = len(highest), len(highest) / len(toys)
        self._start = self._fall(threshold)
        falls = self._fall(highest) - self._start
        self._slope = (self._count + _SLOPE_PRIOR) / (falls.sum() + _SLOPE_PRIOR)

    def __call__(self, statistic: float) -> Extrapolation:
        fall = self._slope * max(float(self._fall(statistic) - self._start), 0.0)
        log_p = np.log(self._share) - fall
        error = np.sqrt(1 / self._count + fall**2 / (self._count + _SLOPE_PRIOR))
        low, middle, high = -ndtri_exp(log_p + np.array([error, 0, -error]))
        return Extrapolation(float(np.exp(log_p)), float(middle), float(high - low) / 2)

    def _fall(self, statistic: Any) -> Any:
        """−log of the survival function's shape. The end of the grid is spoilt by its edge."""
        on_grid = np.minimum(statistic, _GRID[-1] - 20)
        return statistic - on_grid - np.interp(on_grid, _GRID, self._log_shape)


def _highest(toys: Floats) -> tuple[float, Floats]:
    """The threshold of the tail, and the toys in it: 40 of 1,000, or 250 of 100,000."""
    ordered = np.sort(toys)
    count = round(2.5 * len(toys) ** 0.4)
    return float(ordered[-count - 1]), ordered[-count:]


def _survival(toys: Floats) -> Floats:
    """On the grid: that of the toys up to the tail's threshold, and the known shape from there."""
    threshold, highest = _highest(toys)
    # The many quiet spheres add about the same to S in every toy.
    usual = np.expm1(min(np.median(toys), threshold / 2))

    def shape(statistic: Any) -> Any:
        return 1 / ((np.exp(statistic) - usual) * np.sqrt(statistic + _LOOK_ELSEWHERE))

    counted = 1 - np.searchsorted(np.sort(toys), _GRID) / len(toys)
    tail = len(highest) / len(toys) * shape(np.maximum(_GRID, threshold)) / shape(threshold)
    return np.where(threshold >= _GRID, counted, tail)
