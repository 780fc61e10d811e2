"""Finding where p-values cross a level, with no bounds set in advance."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import brentq

from etmiss.errors import FitError
from etmiss.stats._checks import Floats

_MAX_DOUBLINGS = 30


@dataclass(frozen=True, eq=False)
class Scan:
    """Curves against the signal strength, for plots.

    Attributes
    ----------
    mu
        The signal strengths, rising.
    observed
        The curve of the data, or ``None`` for an expected result.
    expected
        The expected curve. For an upper limit it has five columns, from −2σ to +2σ.
    """

    mu: Floats
    observed: Floats | None = field(repr=False)
    expected: Floats = field(repr=False)


class Crossings:
    """The range of μ that each of several log p-values accepts at a confidence level.

    It steps out from ``centre``, which every curve accepts, until all reject. A grid over that
    range finds the outermost crossings, since p-values of whole counts are not monotonic.
    """

    def __init__(
        self,
        log_p: Callable[[float], Floats | float],
        cl: float,
        centre: float,
        step: float,
        *,
        toys: bool,
    ) -> None:
        self._log_p, self._level = log_p, np.log1p(-cl)
        self._tolerance = step * (5e-3 if toys else 1e-6)
        self._margins: dict[float, Floats] = {}
        self._margin(centre)
        self.fill(np.linspace(self._reach(centre, -step), self._reach(centre, step), 13))

    def fill(self, grid: Floats) -> None:
        for mu in grid.tolist():
            self._margin(mu)

    def lower(self, curve: int = 0) -> float:
        return self._outermost(curve, sorted(self._margins))

    def upper(self, curve: int = 0) -> float:
        return self._outermost(curve, sorted(self._margins, reverse=True))

    def curves(self) -> tuple[Floats, Floats]:
        """Every μ that was tried, with its p-values."""
        mu = sorted(self._margins)
        return np.array(mu), np.exp(np.array([self._margins[x] for x in mu]) + self._level)

    def _margin(self, mu: float) -> Floats:
        if mu not in self._margins:
            self._margins[mu] = np.atleast_1d(self._log_p(mu)) - self._level
        return self._margins[mu]

    def _reach(self, centre: float, step: float) -> float:
        for doublings in range(1, _MAX_DOUBLINGS + 1):
            mu = max(centre + step * 2**doublings, 0.0)
            if mu == 0 or (self._margin(mu) < 0).all():
                return mu
        raise FitError(
            f"no signal strength up to {mu:.3g} is excluded: the uncertainties of the signal let "
            "it vanish, or a free background can imitate it"
        )

    def _outermost(self, curve: int, inward: list[float]) -> float:
        accepted = [self._margins[mu][curve] >= 0 for mu in inward]
        first = int(np.argmax(accepted))
        if first == 0:
            return inward[0]
        bracket = inward[first - 1 : first + 1]
        return float(brentq(lambda mu: self._margin(mu)[curve], *bracket, xtol=self._tolerance))
