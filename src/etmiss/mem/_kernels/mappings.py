"""Densities with closed-form integrals, which turn a uniform number into a squared mass."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from etmiss._simd import Real


class Mapping(ABC):
    @abstractmethod
    def cumulative(self, x: Real) -> Real: ...

    @abstractmethod
    def inverse(self, cumulative: Real) -> Real: ...

    @abstractmethod
    def slope(self, x: Real) -> Real:
        """dx / d(cumulative)."""

    def sample(self, uniform: Real, low: Real, high: Real) -> tuple[Real, Real]:
        """A value between the bounds, and its derivative by the uniform number."""
        start = self.cumulative(low)
        span = self.cumulative(high) - start
        x = np.clip(self.inverse(start + uniform * span), low, high)
        return x, span * self.slope(x)


class Flat(Mapping):
    def cumulative(self, x: Real) -> Real:
        return x

    def inverse(self, cumulative: Real) -> Real:
        return cumulative

    def slope(self, x: Real) -> Real:
        return 1.0


@dataclass
class Falling(Mapping):
    """1 / (x + scale)²: flat below the scale, and with a finite integral above."""

    scale: Real

    def cumulative(self, x: Real) -> Real:
        return -1 / (x + self.scale)

    def inverse(self, cumulative: Real) -> Real:
        return -1 / cumulative - self.scale

    def slope(self, x: Real) -> Real:
        return (x + self.scale) ** 2


@dataclass
class BreitWigner(Mapping):
    """1 / ((s − m²)² + m²Γ²)."""

    mass2: Real
    mass_width: Real

    def cumulative(self, x: Real) -> Real:
        return np.arctan((x - self.mass2) * (1 / self.mass_width))

    def inverse(self, cumulative: Real) -> Real:
        return self.mass2 + self.mass_width * np.tan(cumulative)

    def slope(self, x: Real) -> Real:
        return self.mass_width + (x - self.mass2) ** 2 * (1 / self.mass_width)


def fold(turn: Real) -> tuple[Real, Real, Real]:
    """Run through the unit interval and back as ``turn`` goes from 0 to 1, once for each root.

    The two roots meet at the ends, where the Jacobian has an inverse square root. The slope of
    sin² cancels it. Returns the position, the root's sign, and the slope.
    """
    sin, cos = np.sin(np.pi * turn), np.cos(np.pi * turn)
    return sin * sin, np.where(sin * cos < 0.0, -1.0, 1.0), 2 * np.pi * abs(sin * cos)


def logistic(uniform: Real) -> tuple[Real, Real]:
    """A bell that covers a unit Gaussian with heavier tails, and its slope."""
    width = 0.7
    return width * np.log(uniform / (1 - uniform)), width / (uniform * (1 - uniform))
