"""pyhf's default interpolations between the ±1σ variations, with two derivatives in α."""

import numpy as np
from numpy.polynomial import polynomial

from etmiss.stats._checks import Flags, Floats


def rounded_abs(alpha: Floats) -> tuple[Floats, Floats, Floats]:
    """|α|, smoothed inside ±1. It multiplies the even part of a ``histosys`` (code 4p)."""
    inner = np.clip(alpha, -1, 1)
    square = inner**2
    return (
        square * (15 + square * (3 * square - 10)) / 8 + np.abs(alpha - inner),
        inner * (15 + square * (9 * square - 20)) / 4,
        (15 + square * (45 * square - 60)) / 4,
    )


class NormFactors:
    """The factors of ``normsys`` (code 4): exponentials, joined by a polynomial inside ±1."""

    def __init__(self, down: Floats, up: Floats) -> None:
        self._rising, self._falling = np.log(up), -np.log(down)
        # The polynomial is 1 at α = 0, and meets value, slope and curvature at α = ±1.
        powers = np.eye(7)
        conditions, targets = [powers[0]], [np.ones_like(up)]
        for order in range(3):
            derivative = polynomial.polyder(powers, order)
            conditions += [polynomial.polyval(end, derivative) for end in (1, -1)]
            targets += [up * self._rising**order, down * self._falling**order]
        coefficients = np.tensordot(np.linalg.inv(conditions), targets, axes=1)
        self._coefficients = [polynomial.polyder(coefficients, order) for order in range(3)]

    @property
    def lopsided(self) -> Flags:
        """Where one variation is much larger than the other, or both go the same way."""
        flags: Flags = (
            np.abs(self._rising - self._falling) > np.abs(self._rising + self._falling) / 5
        )
        return flags

    def __call__(self, alpha: Floats, order: int = 0) -> Floats:
        """The factors, or their derivatives of this order."""
        exponent = np.where(alpha > 0, self._rising, self._falling)
        inside = polynomial.polyval(alpha, self._coefficients[order], tensor=False)
        return np.where(np.abs(alpha) < 1, inside, exponent**order * np.exp(exponent * alpha))
