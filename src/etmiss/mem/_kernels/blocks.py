"""Changes of variables whose ranges are closed forms, so that no point is unphysical.

Each block asks for its variables through `Draw` functions, and returns a momentum with the
Jacobian from those variables to the momentum's phase space.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from etmiss._simd import Real
from etmiss.mem._kernels.lorentz import Four, orthogonal, safe_sqrt

Draw: TypeAlias = Callable[[Real, Real], Real]
"""Chooses a value between two bounds."""

DrawRoot: TypeAlias = Callable[[Real, Real], tuple[Real, Real]]
"""Chooses a value between two bounds, and the sign that selects one of its two solutions."""


@dataclass
class Circle:
    """The momenta q of one mass with given products P·q and R·q."""

    first: Four
    second: Four
    root_gram: Real
    centre: Four
    radius: Real

    @property
    def jacobian(self) -> Real:
        """d³q/2E = d(P·q) d(R·q) dφ / 2√G, with G = (P·R)² − P²R²."""
        return 0.5 / self.root_gram

    def at_angle(self, origin: Four, cos: Real, sin: Real) -> Four:
        """The momentum at an azimuth, counted from the direction of ``origin``."""
        along, across = self._axes(origin)
        momentum: Four = self.centre + along * (self.radius * cos) + across * (self.radius * sin)
        return momentum

    def at_product(self, third: Four, draw: DrawRoot) -> tuple[Four, Real]:
        """The momentum with a chosen S·q = A + B cos φ, and dφ / d(S·q). Two roots: ±φ."""
        along, _ = self._axes(third)
        middle, swing = third @ self.centre, (third @ along) * self.radius
        product, sign = draw(middle - abs(swing), middle + abs(swing))
        cos = np.clip((product - middle) / swing, -1.0, 1.0)
        sin = np.sqrt((1 - cos) * (1 + cos))
        return self.at_angle(third, cos, sign * sin), 1 / (abs(swing) * sin)

    def _axes(self, origin: Four) -> tuple[Four, Four]:
        across = orthogonal(self.first, self.second, origin)
        across = across / np.sqrt(-across.mass2)
        return orthogonal(self.first, self.second, across) / self.root_gram, across


def circle(
    mass2: Real, first: Four, first_mass2: Real, product: Real, second: Four, draw: Draw
) -> Circle:
    """Given P·q, choose R·q. Its bounds are where the circle shrinks to a point."""
    overlap, second_mass2 = first @ second, second.mass2
    gram = overlap * overlap - first_mass2 * second_mass2
    root_gram = np.sqrt(gram)
    middle = product * overlap
    reach = root_gram * safe_sqrt(product * product - mass2 * first_mass2)
    # The bounds are (middle ± reach) / P². The nearer one is rewritten to hold for P² = 0.
    far = np.where(middle < 0.0, middle - reach, middle + reach)
    ends = (
        far / np.maximum(first_mass2, 1e-30),
        (product * product * second_mass2 + mass2 * gram) / far,
    )
    other = draw(np.minimum(*ends), np.maximum(*ends))
    alpha = (other * overlap - product * second_mass2) * (1 / gram)
    beta = (middle - other * first_mass2) * (1 / gram)
    radius = safe_sqrt(alpha * product + beta * other - mass2)
    return Circle(first, second, root_gram, first * alpha + second * beta, radius)


def longitudinal(mass2: Real, pt: Four, companion: Four, draw: DrawRoot) -> tuple[Four, Real]:
    """A momentum of known pT, from s = (K + q)² = K² + m² + 2(M_T m_T cosh Δy − K_T·q_T).

    Two roots: ±Δy. The Jacobian is for d³q/2E = d²q_T dy / 2.
    """
    transverse_mass = np.sqrt(mass2 + pt.pt2)
    scale = 2 * transverse_mass * _transverse_mass(companion)
    low = companion.mass2 + mass2 + scale + 2 * (companion @ pt)
    s, sign = draw(low, np.inf)
    excess = (s - low) / scale
    sinh = safe_sqrt(excess * (excess + 2))
    return _beside(companion, pt, transverse_mass, 1 + excess, sign * sinh), 0.5 / (scale * sinh)


def system(
    least_mass: Real, pt: Four, companion: Four, draw_mass2: Draw, draw_rapidity: Draw
) -> tuple[Four, Real]:
    """The sum Q of several invisibles of known total pT, from s = (K + Q)² and its rapidity.

    Q² falls with the distance from the rapidity of K, which bounds that distance. The Jacobian is
    for d⁴Q = d²Q_T ds dy / 2.
    """
    total_pt, companion_mt = companion + pt, _transverse_mass(companion)
    low = (companion_mt + np.sqrt(least_mass**2 + pt.pt2)) ** 2 - total_pt.pt2
    s = draw_mass2(low, np.inf)
    transverse_mass = np.sqrt(s + total_pt.pt2)
    overlap = total_pt.px * companion.px + total_pt.py * companion.py
    cosh = (s + companion.mass2 - least_mass**2 + 2 * overlap) / (
        2 * transverse_mass * companion_mt
    )
    limit = np.log(cosh + safe_sqrt((cosh - 1) * (cosh + 1)))
    growth = np.exp(draw_rapidity(-limit, limit))
    cosh, sinh = (growth + 1 / growth) / 2, (growth - 1 / growth) / 2
    return _beside(companion, total_pt, transverse_mass, cosh, sinh) - companion, 0.5


def _transverse_mass(p: Four) -> Real:
    return np.sqrt((p.e - p.pz) * (p.e + p.pz))


def _beside(companion: Four, pt: Four, transverse_mass: Real, cosh: Real, sinh: Real) -> Four:
    """The momentum whose rapidity differs from the companion's by Δy."""
    ratio = transverse_mass * (1 / _transverse_mass(companion))
    energy = ratio * (companion.e * cosh + companion.pz * sinh)
    return Four(energy, pt.px, pt.py, ratio * (companion.pz * cosh + companion.e * sinh))
