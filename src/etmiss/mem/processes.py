"""The built-in hypotheses, written with the API that users have.

Each function takes, as keywords:

- the arguments of `Process`, such as ``sqrt_s``, ``name``, ``met_resolution`` or ``recoil``, where
  ``windows`` adds to the default ones;
- the parameters of its amplitude, such as ``mh`` or ``mt``;
- ``transfer``, a transfer function or a table of its options for any visible's name.

Leptons are massless electrons or muons. Rates are those of one flavour for each lepton.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from etmiss._names import name_hint
from etmiss.errors import InputError
from etmiss.mem.amplitudes import diboson, drell_yan, top
from etmiss.mem.amplitudes.interface import Amplitude
from etmiss.mem.amplitudes.standard_model import DEFAULTS
from etmiss.mem.particles import Decay, Invisible, Particle, Visible
from etmiss.mem.process import Process
from etmiss.mem.transfer import Gaussian, from_options

_JET = Gaussian(0.1)


def higgs_ww(cutoff: float = 300.0, **options: Any) -> Process:
    """gg → H → WW* → ℓ⁺ν ℓ⁻ν̄, with the visibles ``l+`` and ``l-``. The maximum has √ŝ = m_H.

    The signal is the resonance, within ``cutoff`` widths. Far off shell, the amplitude would need
    the full top loop and its interference with gg → WW.
    """
    higgs = Decay(*_leptonic_ws(), mass="mh", width="wh", name="H", cutoff=cutoff)
    return _build([higgs], diboson.higgs_ww, options, windows={"H": ("mh", "mh")})


def ww(**options: Any) -> Process:
    """qq̄ → WW → ℓ⁺ν ℓ⁻ν̄, with the visibles ``l+`` and ``l-``. The maximum has 2 < √ŝ/m_W < 3."""
    mass = options.get("mw", DEFAULTS["mw"])
    return _build(_leptonic_ws(), diboson.ww, options, windows={"total": (2 * mass, 3 * mass)})


def ttbar_dilepton(**options: Any) -> Process:
    """tt̄ → b ℓ⁺ν b̄ ℓ⁻ν̄, with the visibles ``b``, ``l+``, ``b~`` and ``l-``.

    Both pairings of the jets count. Their energies have a Gaussian resolution of 10%, and the MET
    makes up for their errors.
    """
    plus, minus = _leptonic_ws()
    tops = [_top(_b("b"), plus, "t"), _top(_b("b~"), minus, "t~")]
    return _build(tops, top.ttbar_dilepton, options, balance="recoil")


def ttbar_semileptonic(**options: Any) -> Process:
    """tt̄ → b ℓν b qq̄′, with the visibles ``b_lep``, ``l``, ``b_had``, ``q1`` and ``q2``.

    The jets may come in any order, and are measured as in `ttbar_dilepton`. Their ``btag`` and the
    lepton's ``charge`` are used if they are there.
    """
    q1, q2 = [Visible(name, transfer=_JET, permute="jet", btag=False) for name in ("q1", "q2")]
    tops = [
        _top(_b("b_lep"), _w(Visible("l", charge=+1), Invisible("nu"), "W_lep"), "t_lep"),
        _top(_b("b_had"), _w(q1, q2, "W_had"), "t_had"),
    ]
    return _build(tops, top.ttbar_semileptonic, options, balance="recoil")


def slepton_pair(**options: Any) -> Process:
    """qq̄ → two sleptons of mass ``msl``, each to ``l+`` or ``l-`` and a neutralino of ``mn1``.

    |M|² does not fall with ŝ, so the maximum has √ŝ < 6 ``msl``.
    """
    sleptons = [
        Decay(
            Visible(f"l{sign}"), Invisible(name, "mn1"), mass="msl", width="wsl", name=f"sl{sign}"
        )
        for sign, name in (("+", "n1"), ("-", "n2"))
    ]
    window = 0.0, 6 * options.get("msl", DEFAULTS["msl"])
    return _build(sleptons, drell_yan.slepton_pair, options, windows={"total": window})


def z_tautau(**options: Any) -> Process:
    """qq̄ → Z/γ* → τ⁺τ⁻ → ``l+`` νν̄ ``l-`` ν̄ν.

    The neutrinos follow the leptons so closely that an exact MET would seldom fit, so each of its
    components has a resolution of 10 GeV.
    """
    taus = [
        Decay(
            Visible(f"l{sign}"),
            *map(Invisible, names),
            mass="mtau",
            width=DEFAULTS["wtau"],
            name=f"tau{sign}",
        )
        for sign, names in (("+", ["nu", "nu_tau~"]), ("-", ["nu~", "nu_tau"]))
    ]
    z = Decay(*taus, mass="mz", width="wz", name="Z")
    return _build([z], drell_yan.z_tautau, options, met_resolution=10.0)


def w_lnu(**options: Any) -> Process:
    """qq̄′ → W → ℓν, with the visible ``l``. Without its ``charge``, both signs count."""
    w = _w(Visible("l", charge=+1), Invisible("nu"), "W")
    return _build([w], drell_yan.w_plus, options, name="w_lnu")


BUILT_IN: dict[str, Callable[..., Process]] = {
    factory.__name__: factory
    for factory in (higgs_ww, ww, ttbar_dilepton, ttbar_semileptonic, slepton_pair, z_tautau, w_lnu)
}


def _w(first: Particle, second: Particle, name: str) -> Decay:
    return Decay(first, second, mass="mw", width="ww", name=name)


def _leptonic_ws() -> list[Particle]:
    return [_w(Visible("l+"), Invisible("nu"), "W+"), _w(Visible("l-"), Invisible("nu~"), "W-")]


def _b(name: str) -> Visible:
    return Visible(name, DEFAULTS["mb"], transfer=_JET, permute="jet", btag=True)


def _top(b: Visible, w: Particle, name: str) -> Decay:
    return Decay(b, w, mass="mt", width="wt", name=name)


def _build(
    products: list[Any], amplitude: Amplitude, options: Mapping[str, Any], **defaults: Any
) -> Process:
    keys = [field.name for field in dataclasses.fields(Process) if field.init][2:]
    known = [*keys, *amplitude.parameters, "transfer"]
    for key in options:
        if key not in known:
            raise InputError(f"{amplitude.name} has no option {key!r}; {name_hint(key, known)}")
    for key in ("windows", "transfer"):
        if not isinstance(options.get(key, {}), Mapping):
            raise InputError(
                f"{key} needs a table with an entry for each name, not {options[key]!r}"
            )
    arguments = defaults | {key: options[key] for key in keys if key in options}
    arguments["windows"] = defaults.get("windows", {}) | dict(options.get("windows", {}))
    parameters = {key: options[key] for key in amplitude.parameters if key in options}
    process = Process(products, amplitude.with_parameters(**parameters), **arguments)
    transfers = {name: from_options(each) for name, each in options.get("transfer", {}).items()}
    return process.with_transfer(transfers)
