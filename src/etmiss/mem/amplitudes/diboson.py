"""Two W bosons that decay to leptons, from a Higgs boson or from quarks."""

from typing import Any

import numpy as np

from etmiss._simd import Real
from etmiss.mem._kernels.lorentz import Four
from etmiss.mem.amplitudes.interface import amplitude
from etmiss.mem.amplitudes.spinors import Complex, Spinor, abs2, angle
from etmiss.mem.amplitudes.standard_model import (
    DOWN,
    DOWN_PAIRS,
    GLUONS,
    UP,
    UP_PAIRS,
    Charges,
    defaults,
    mirrored,
    neutral_exchange,
    off_shell,
)

_LEPTONS = ["l+", "nu", "l-", "nu~"]
_W_PLUS = Charges(1.0, 1.0)


@amplitude(
    _LEPTONS,
    defaults("mh", "wh", "mw", "ww", "gw", "gh", "ghww"),
    initial=[GLUONS],
    vectorised=True,
)
def higgs_ww(p: list[Four], parameters: Any) -> Real:
    """gg → H → W⁺W⁻ → ℓ⁺ν ℓ⁻ν̄, through the effective ggH vertex."""
    antilepton, neutrino, lepton, antineutrino, gluon1, gluon2 = p
    s = 2 * (gluon1 @ gluon2)
    couplings = (parameters.gh * parameters.ghww * parameters.gw**2) ** 2 / 16
    # Rounding can make the product of two collinear momenta negative.
    spins = np.maximum((neutrino @ lepton) * (antilepton @ antineutrino), 0.0)
    propagators = _both_off_shell(antilepton + neutrino, lepton + antineutrino, parameters)
    return couplings * s * s * spins / (propagators * off_shell(s, parameters.mh, parameters.wh))


@amplitude(
    _LEPTONS,
    defaults("mw", "ww", "mz", "wz", "gw", "sw2"),
    # A b quark would exchange a top quark, which makes its share negligible.
    initial=[UP_PAIRS, mirrored(UP_PAIRS), DOWN_PAIRS, mirrored(DOWN_PAIRS)],
    vectorised=True,
)
def ww(p: list[Four], parameters: Any) -> tuple[Real, ...]:
    """qq̄ → W⁺W⁻ → ℓ⁺ν ℓ⁻ν̄: the three doubly resonant diagrams.

    The three-boson vertex is the difference between the numerators of the two quark exchanges, so
    four numerators give both flavours, both directions and both helicities.
    """
    *leptons, beam1, beam2 = p
    beams, s = (beam1, beam2), 2 * (beam1 @ beam2)
    w_plus, w_minus = leptons[0] + leptons[1], leptons[2] + leptons[3]
    spinors = [Spinor.of(lepton) for lepton in leptons]
    plus_first = _quark_exchange(spinors, beams)
    minus_first = _quark_exchange(spinors[::-1], beams)
    vertex = [a - b for a, b in zip(plus_first, minus_first, strict=True)]

    norms = (spinors[0].norm * spinors[1].norm) * (spinors[2].norm * spinors[3].norm)
    common = parameters.gw**8 / 3 * s / (norms * _both_off_shell(w_plus, w_minus, parameters))
    values = []
    for quark, emitted, numerators in ((UP, w_plus, plus_first), (DOWN, w_minus, minus_first)):
        left = neutral_exchange(s, quark, _W_PLUS, parameters)
        right = neutral_exchange(s, quark.right, _W_PLUS, parameters)
        for side, beam in enumerate(beams):
            # t and its numerator vanish together, for a massless W along the beam.
            t = np.minimum(emitted.mass2 - 2 * beam @ emitted, -1e-12 * s)
            left_handed = abs2(left * vertex[side] + numerators[side] * (0.5 / t))
            values.append(common * (left_handed + abs2(right) * abs2(vertex[1 - side])))
    return tuple(values)


def _quark_exchange(leptons: list[Spinor], beams: tuple[Four, Four]) -> list[Complex]:
    """⟨q̄ b⟩ [ā q] [b̄|(q − ā)|a⟩ / √ŝ, for a left-handed quark q from either beam.

    The leptons come as (ā, a, b, b̄), and the quark first emits the W that decays to ā and a.
    """
    a_bar, a, b, b_bar = leptons
    through_lepton = angle(a_bar, b_bar).conjugate() * angle(a_bar, a) / a_bar.norm
    numerators = []
    for side, beam in enumerate(beams):
        ends = b.components[side] * a_bar.components[1 - side].conjugate()
        through_quark = b_bar.components[1 - side].conjugate() * a.components[1 - side]
        numerators.append(ends * (2 * beam.e * through_quark - through_lepton))
    return numerators


def _both_off_shell(w_plus: Four, w_minus: Four, parameters: Any) -> Real:
    mass, width = parameters.mw, parameters.ww
    return off_shell(w_plus.mass2, mass, width) * off_shell(w_minus.mass2, mass, width)
