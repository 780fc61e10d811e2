"""Quarks that annihilate into one electroweak boson."""

import dataclasses
from typing import Any

import numpy as np

from etmiss._simd import Real
from etmiss.mem._kernels.lorentz import Four
from etmiss.mem.amplitudes.interface import Amplitude, amplitude
from etmiss.mem.amplitudes.spinors import abs2
from etmiss.mem.amplitudes.standard_model import (
    DOWN,
    DOWN_PAIRS,
    LEPTON,
    UP,
    UP_PAIRS,
    Charges,
    defaults,
    mirrored,
    neutral_exchange,
    off_shell,
)
from etmiss.mem.amplitudes.weak_decays import DecayingPair


@amplitude(
    ["l+", "n1", "l-", "n2"],
    defaults("msl", "wsl", "mn1", "mz", "wz", "gw", "sw2", "gsl", "isospin"),
    initial=[UP_PAIRS + mirrored(UP_PAIRS), DOWN_PAIRS + mirrored(DOWN_PAIRS)],
    vectorised=True,
)
def slepton_pair(p: list[Four], parameters: Any) -> tuple[Real, ...]:
    """qq̄ → Z/γ* → two sleptons, each of which decays to a lepton and a neutralino.

    ``gsl`` is the coupling of that decay. ``isospin`` is −1/2 for a left slepton, 0 for a right
    one. The mass of the neutralinos enters through their momenta alone.
    """
    s = 2 * (p[4] @ p[5])
    positive, negative = p[0] + p[1], p[2] + p[3]
    mass, width = parameters.msl, parameters.wsl
    propagators = off_shell(positive.mass2, mass, width) * off_shell(negative.mass2, mass, width)
    decays = 4 * parameters.gsl**4 * np.maximum((p[0] @ p[1]) * (p[2] @ p[3]), 0.0) / propagators
    common = parameters.gw**4 / 3 * s * positive.pt2 * decays
    slepton = Charges(-1.0, parameters.isospin)
    return tuple(
        common * sum(abs2(neutral_exchange(s, q, slepton, parameters)) for q in (left, left.right))
        for left in (UP, DOWN)
    )


@amplitude(
    ["l+", "nu", "nu_tau~", "l-", "nu~", "nu_tau"],
    defaults("mtau", "mz", "wz", "mw", "ww", "gw", "sw2"),
    initial=[UP_PAIRS, mirrored(UP_PAIRS), DOWN_PAIRS, mirrored(DOWN_PAIRS)],
    vectorised=True,
)
def z_tautau(p: list[Four], parameters: Any) -> tuple[Real, ...]:
    """qq̄ → Z/γ* → τ⁺τ⁻ → ℓ⁺νν̄ ℓ⁻ν̄ν, less the τ propagators, which the engine integrates."""
    taus = DecayingPair((p[5], p[4], p[3]), (p[2], p[1], p[0]), parameters.mtau, parameters)
    s = 2 * (p[6] @ p[7])

    def squared(quark: Charges, polarisation: int) -> Real:
        left, right = (
            neutral_exchange(s, quark, tau, parameters) for tau in (LEPTON, LEPTON.right)
        )
        return abs2(taus.transverse_current(polarisation, left, right))

    common = parameters.gw**4 / 3 * s * taus.decays
    return tuple(
        common * (squared(quark, 1 - side) + squared(quark.right, side))
        for quark in (UP, DOWN)
        for side in (0, 1)
    )


def _w_lnu(p: list[Four], parameters: Any) -> tuple[Real, ...]:
    """qq̄′ → W → ℓν with no quark mixing, for the up-type parton from either beam."""
    lepton, _, *beams = p
    s = 2 * (beams[0] @ beams[1])
    common = parameters.gw**4 / 3 / off_shell(s, parameters.mw, parameters.ww)
    return tuple(common * (beam @ lepton) ** 2 for beam in beams)


def _w_amplitude(name: str, pairs: list[tuple[int, int]]) -> Amplitude:
    decorate = amplitude(
        ["l", "nu"], defaults("mw", "ww", "gw"), initial=[pairs, mirrored(pairs)], vectorised=True
    )
    return dataclasses.replace(decorate(_w_lnu), name=name)


_POSITIVE, _NEGATIVE = [(2, -1), (4, -3)], [(-2, 1), (-4, 3)]
w_plus = _w_amplitude("w_plus", _POSITIVE)
w_minus = _w_amplitude("w_minus", _NEGATIVE)
w_lnu = _w_amplitude("w_lnu", _POSITIVE + _NEGATIVE)
