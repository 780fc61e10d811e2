"""How the signal strength μ depends on the coupling κ = g_HWW / g_SM."""

import math
from dataclasses import dataclass

from etmiss.errors import InputError
from etmiss.stats._checks import check_known


@dataclass(frozen=True)
class Scaling:
    """μ = κ^power / (1 − B + B κ²), where B is the share of the total width that scales with κ².

    Examples
    --------
    >>> Scaling(power=4).coupling(16.0)
    2.0
    >>> Scaling(branching_ratio=0.25).formula
    'μ = κ² / (0.75 + 0.25 κ²)'
    """

    power: int = 2
    branching_ratio: float = 0.0

    def __post_init__(self) -> None:
        if self.power not in (2, 4) or not 0 <= self.branching_ratio < 1:
            raise InputError(f"power must be 2 or 4, and branching_ratio in [0, 1); got {self}")

    @property
    def formula(self) -> str:
        """The relation, as text."""
        share = self.branching_ratio
        width = f" / ({1 - share:g} + {share:g} κ²)" if share else ""
        return f"μ = κ{'²' if self.power == 2 else '⁴'}{width}"

    def coupling(self, mu: float) -> float:
        """κ for a signal strength. It is infinite where no coupling gives so much signal."""
        share = self.branching_ratio
        if self.power == 4:
            half = mu * share / 2
            return math.sqrt(half + math.sqrt(half**2 + mu * (1 - share)))
        return math.sqrt(mu * (1 - share) / (1 - mu * share)) if mu * share < 1 else math.inf


# 0.214 is the Standard Model's B(H → WW) at 125 GeV.
_NAMED = {"g2": Scaling(), "g4": Scaling(power=4), "width": Scaling(branching_ratio=0.214)}


def as_scaling(scaling: str | Scaling | None) -> Scaling | None:
    if scaling is None or isinstance(scaling, Scaling):
        return scaling
    check_known("scaling", scaling, _NAMED)
    return _NAMED[scaling]
