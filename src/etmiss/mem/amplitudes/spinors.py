"""Two-component spinors, in the chiral basis with γ^μ = ((0, σ^μ), (σ̄^μ, 0)).

The beams lie along z, so their spinors are (1, 0) and (0, 1), and their polarisation vectors are
the matrices σ±, which have one entry. Contracting with a beam thus only picks a component, and
the indices 0 and 1 below double as the beams' helicities.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from etmiss._simd import Real
from etmiss.mem._kernels.lorentz import Four

Complex: TypeAlias = Any
Pair: TypeAlias = tuple[Complex, Complex]


def abs2(z: Complex) -> Real:
    return z.real * z.real + z.imag * z.imag


class Spinor(NamedTuple):
    """√norm times the spinor |p⟩ of a massless particle, which spares a square root."""

    components: Pair
    norm: Real

    @classmethod
    def of(cls, p: Four) -> "Spinor":
        # Either column of p·σ̄ will do. The longer one does not vanish along the beam, and the
        # offset keeps it from vanishing with the energy.
        norm = p.e + abs(p.pz) + 1e-20
        forward = p.pz > 0.0
        upper = np.where(forward, norm, p.px) - 1j * np.where(forward, 0.0, p.py)
        lower = np.where(forward, p.px, norm) + 1j * np.where(forward, p.py, 0.0)
        return cls((upper, lower), norm)


def angle(a: Spinor, b: Spinor) -> Complex:
    """The product ⟨ab⟩. Its complex conjugate is [ba]."""
    return a.components[0] * b.components[1] - a.components[1] * b.components[0]


def sigma_bar(p: Four) -> tuple[Pair, Pair]:
    """The matrix p·σ̄ = E + p⃗·σ⃗."""
    return (p.e + p.pz, p.px - 1j * p.py), (p.px + 1j * p.py, p.e - p.pz)


def sigma(p: Four) -> tuple[Pair, Pair]:
    """The matrix p·σ = E − p⃗·σ⃗."""
    return sigma_bar(Four(p.e, -p.px, -p.py, -p.pz))
