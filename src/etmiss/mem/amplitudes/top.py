"""Top-quark pairs, with the spin correlations of their decays."""

from typing import Any

from etmiss._simd import Real
from etmiss.mem._kernels.lorentz import Four
from etmiss.mem.amplitudes.interface import amplitude
from etmiss.mem.amplitudes.spinors import Complex, abs2
from etmiss.mem.amplitudes.standard_model import (
    DOWN_PAIRS,
    GLUONS,
    UP_PAIRS,
    defaults,
    denominator,
    mirrored,
    off_shell,
)
from etmiss.mem.amplitudes.weak_decays import DecayingPair

_PARAMETERS = defaults("mt", "wt", "mw", "ww", "gw", "gs")
_INITIAL = [GLUONS, UP_PAIRS + DOWN_PAIRS + mirrored(UP_PAIRS + DOWN_PAIRS)]


@amplitude(["b", "l+", "nu", "b~", "l-", "nu~"], _PARAMETERS, initial=_INITIAL, vectorised=True)
def ttbar_dilepton(p: list[Four], parameters: Any) -> tuple[Real, Real]:
    """gg and qq̄ → tt̄ → b ℓ⁺ν b̄ ℓ⁻ν̄."""
    return _ttbar(p, parameters, final_states=1)


@amplitude(
    ["b_lep", "l", "nu", "b_had", "q1", "q2"], _PARAMETERS, initial=_INITIAL, vectorised=True
)
def ttbar_semileptonic(p: list[Four], parameters: Any) -> tuple[Real, Real]:
    """gg and qq̄ → tt̄ → b ℓν b q1 q2, where q1 is down-type, in three colours and two flavours.

    This is for a positive lepton. CP symmetry gives a negative one the same value, but for the
    sign of a small term that comes from the width of the exchanged top quark.
    """
    return _ttbar(p, parameters, final_states=6)


def _ttbar(p: list[Four], parameters: Any, final_states: int) -> tuple[Real, Real]:
    """Off shell, the three gg diagrams depend on the gauge. This is MadGraph's, with gluons that
    are polarised across the beam."""
    mass, width = parameters.mt, parameters.wt
    pair = DecayingPair((p[0], p[1], p[2]), (p[3], p[4], p[5]), mass, parameters)
    top, antitop, beam1, beam2 = pair.fermion, pair.antifermion, p[6], p[7]
    s = 2 * (beam1 @ beam2)
    propagators = off_shell(top.mass2, mass, width) * off_shell(antitop.mass2, mass, width)
    common = final_states * parameters.gs**4 * pair.decays / propagators

    t_channel = 1 / denominator(top.mass2 - 2 * beam1 @ top, mass, width)
    u_channel = 1 / denominator(top.mass2 - 2 * beam2 @ top, mass, width)
    s_channel = 0.5 * (1 / s) * pair.longitudinal_current(beam2 - beam1)
    # Gluons of opposite helicity see the same current as quarks do.
    transverse = abs2(pair.transverse_current(0)) + abs2(pair.transverse_current(1))
    gluons = top.pt2 * transverse * _colour_sum(t_channel, u_channel)
    for helicity in (0, 1):
        gluons = gluons + _colour_sum(
            pair.exchange(helicity, top - beam1, mass) * t_channel + s_channel,
            pair.exchange(1 - helicity, top - beam2, mass) * u_channel - s_channel,
        )
    return common * gluons / 64, common * transverse * (2 / 9) * (1 / s)


def _colour_sum(first: Complex, second: Complex) -> Real:
    """Σ |TᵃTᵇ first + TᵇTᵃ second|² over colours."""
    return 7 / 3 * abs2(first + second) + 3 * abs2(first - second)
