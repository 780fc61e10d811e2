"""Four-vectors for formulas, with the metric (+, −, −, −)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from etmiss._simd import Real


@dataclass(frozen=True, slots=True, eq=False)
class Four:
    """A four-vector, real or complex. ``a @ b`` is the Minkowski product."""

    e: Real
    px: Real
    py: Real
    pz: Real

    __array_ufunc__ = None

    def __iter__(self) -> Iterator[Real]:
        return iter((self.e, self.px, self.py, self.pz))

    def __getitem__(self, index: Any) -> Real:
        return tuple(self)[index]

    def __add__(self, other: "Four") -> "Four":
        return Four(*(a + b for a, b in zip(self, other, strict=True)))

    def __sub__(self, other: "Four") -> "Four":
        return Four(*(a - b for a, b in zip(self, other, strict=True)))

    def __neg__(self) -> "Four":
        return Four(*(-a for a in self))

    def __mul__(self, factor: Real) -> "Four":
        return Four(*(a * factor for a in self))

    __rmul__ = __mul__

    def __truediv__(self, divisor: Real) -> "Four":
        return self.__mul__(1 / divisor)

    def __matmul__(self, other: "Four") -> Real:
        return self.e * other.e - self.px * other.px - self.py * other.py - self.pz * other.pz

    def conjugate(self) -> "Four":
        return Four(*(a.conjugate() for a in self))

    @property
    def mass2(self) -> Real:
        return self @ self

    @property
    def mass(self) -> Real:
        return safe_sqrt(self.mass2)

    @property
    def pt2(self) -> Real:
        return self.px * self.px + self.py * self.py

    @property
    def pt(self) -> Real:
        return np.sqrt(self.pt2)

    @property
    def p(self) -> Real:
        return np.sqrt(self.pt2 + self.pz * self.pz)

    @property
    def eta(self) -> Real:
        size = np.log((self.p + abs(self.pz)) / self.pt)
        return np.where(self.pz < 0.0, -size, size)

    @property
    def phi(self) -> Real:
        return np.arctan2(self.py, self.px)

    @property
    def rapidity(self) -> Real:
        return 0.5 * np.log((self.e + self.pz) / (self.e - self.pz))


ZERO = Four(0.0, 0.0, 0.0, 0.0)
TIME = Four(1.0, 0.0, 0.0, 0.0)
BEAM = Four(0.0, 0.0, 0.0, 1.0)


def total(vectors: Iterable[Four]) -> Four:
    return sum(vectors, ZERO)


def safe_sqrt(square: Real) -> Real:
    """The root of a square that rounding may have made negative."""
    return np.sqrt(np.maximum(square, 0.0))


def orthogonal(a: Four, b: Four, c: Four) -> Four:
    """ε^{μνρσ} a_ν b_ρ c_σ, up to a sign: ``d @ orthogonal(a, b, c)`` is det(d, a, b, c)."""

    def minor(i: int, j: int, k: int) -> Real:
        def pair(m: int, n: int) -> Real:
            return a[m] * b[n] - a[n] * b[m]

        return c[i] * pair(j, k) - c[j] * pair(i, k) + c[k] * pair(i, j)

    return Four(minor(1, 2, 3), minor(0, 2, 3), -minor(0, 1, 3), minor(0, 1, 2))


def to_collins_soper(vectors: Iterable[Four], system: Four) -> list[Four]:
    """Boost to the system's rest frame: first along the beam, then across it."""
    transverse_mass = np.sqrt((system.e - system.pz) * (system.e + system.pz))
    mass = system.mass
    cosh, sinh = system.e * (1 / transverse_mass), system.pz * (1 / transverse_mass)
    boosted = []
    for p in vectors:
        energy, pz = cosh * p.e - sinh * p.pz, cosh * p.pz - sinh * p.e
        at_rest = (transverse_mass * energy - system.px * p.px - system.py * p.py) * (1 / mass)
        shift = (energy + at_rest) * (1 / (transverse_mass + mass))
        boosted.append(Four(at_rest, p.px - shift * system.px, p.py - shift * system.py, pz))
    return boosted
