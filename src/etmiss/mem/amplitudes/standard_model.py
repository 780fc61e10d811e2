"""The default parameters, and the propagators and electroweak couplings that amplitudes share."""

import math
from typing import Any, NamedTuple

from etmiss._simd import Real
from etmiss.mem.amplitudes.spinors import Complex, abs2

# MadGraph's model "sm" derives the rest from α, G_F and m_Z at tree level.
_ALPHA, _FERMI, _MZ = 1 / 132.507, 1.16639e-5, 91.188
_SW2 = (1 - math.sqrt(1 - 4 * math.pi * _ALPHA / (math.sqrt(2) * _FERMI * _MZ**2))) / 2
_GW = math.sqrt(4 * math.pi * _ALPHA / _SW2)
_MW = _MZ * math.sqrt(1 - _SW2)

DEFAULTS = {
    "mw": _MW,
    "ww": 2.0476,
    "mz": _MZ,
    "wz": 2.441404,
    "mh": 125.0,
    "wh": 0.006382339,
    "mt": 173.0,
    "wt": 1.4915,
    "mb": 4.7,
    "mtau": 1.777,
    "wtau": 2.27e-12,
    "gw": _GW,
    "sw2": _SW2,
    "gs": math.sqrt(4 * math.pi * 0.118),
    "gh": 5.248659993424408e-05,  # the effective ggH vertex in 1/GeV, for these m_H and m_t
    "ghww": _GW * _MW,
    # The left smuon and the lightest neutralino of the benchmark point SPS1a
    "msl": 202.9157,
    "wsl": 0.2136822,
    "mn1": 96.68807,
    "gsl": 0.22534295518850006,
    "isospin": -0.5,
}
"""Masses and widths in GeV, and couplings. None follows another when that one is changed."""


def defaults(*names: str) -> dict[str, float]:
    return {name: DEFAULTS[name] for name in names}


class Charges(NamedTuple):
    electric: Real
    isospin: Real

    @property
    def right(self) -> "Charges":
        """Those of the right-handed partner."""
        return Charges(self.electric, 0.0)


UP, DOWN, LEPTON = Charges(2 / 3, 0.5), Charges(-1 / 3, -0.5), Charges(-1.0, -0.5)

GLUONS = [(21, 21)]
UP_PAIRS, DOWN_PAIRS = [(2, -2), (4, -4)], [(1, -1), (3, -3)]


def mirrored(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The same partons, each from the other beam."""
    return [(second, first) for first, second in pairs]


def denominator(s: Real, mass: Real, width: Real) -> Complex:
    """That of a propagator with a fixed width."""
    return s - mass * mass + 1j * (mass * width)


def off_shell(s: Real, mass: Real, width: Real) -> Real:
    """(s − m²)² + m²Γ². Callers multiply these and divide once, since a division is slow."""
    return abs2(denominator(s, mass, width))


def neutral_exchange(s: Real, initial: Charges, final: Charges, parameters: Any) -> Complex:
    """The couplings and propagators of γ and Z between two chiral currents, over g_W²."""
    sw2 = parameters.sw2
    z_couplings = (initial.isospin - initial.electric * sw2) * (
        final.isospin - final.electric * sw2
    )
    z_propagator = 1 / denominator(s, parameters.mz, parameters.wz)
    photon = initial.electric * final.electric * sw2 * (1 / s)
    return photon + z_couplings / (1 - sw2) * z_propagator
