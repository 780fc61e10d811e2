"""The paper's features and preselections (its section 3), in GeV."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import awkward as ak
import numpy as np

from etmiss import kinematics
from etmiss.errors import InputError

_COMPARISONS = {">": operator.gt, "==": operator.eq}
_LEPTON_PT, _LEPTON_ETA = 10.0, 2.5


@dataclass(frozen=True)
class Preset:
    """Features and cuts, both in terms of `preset_variables`."""

    features: tuple[str, ...]
    requirements: tuple[tuple[str, str, float], ...]

    def cuts(self, variables: ak.Array) -> dict[str, Any]:
        """Which events pass each cut, by a label such as ``"met > 500"``."""
        return {
            f"{name} {sign} {value:g}": _COMPARISONS[sign](variables[name], value)
            for name, sign, value in self.requirements
        }

    def select(self, events: ak.Array) -> tuple[Any, ak.Array]:
        """Which events pass all the cuts, and the features of those that do."""
        variables = preset_variables(events)
        mask = np.all([ak.to_numpy(cut) for cut in self.cuts(variables).values()], axis=0)
        return mask, variables[mask][list(self.features)]


_INCLUSIVE = Preset(
    ("met", "jet1_pt", "jet2_pt", "sum_et"),
    (
        ("met", ">", 500),
        ("jet1_pt", ">", 200),
        ("jet2_pt", ">", 100),
        ("sum_et", ">", 1500),
        ("n_jets", ">", 3),
        ("circularity", ">", 0.1),
    ),
)

PRESETS: Mapping[str, Preset] = MappingProxyType(
    {
        "inclusive": _INCLUSIVE,
        "zero_lepton": Preset(
            _INCLUSIVE.features, (("n_leptons", "==", 0), *_INCLUSIVE.requirements)
        ),
        "one_lepton": Preset(
            ("met", "jet1_pt", "mt", "sum_et"),
            (
                ("n_leptons", "==", 1),
                ("met", ">", 200),
                ("n_jets", ">", 3),
                ("jet1_pt", ">", 100),
                ("jet2_pt", ">", 50),
                ("sum_et", ">", 200),
                ("mt", ">", 80),
            ),
        ),
    }
)


def preset(name: str) -> Preset:
    """``"inclusive"`` (missing energy, any leptons), ``"zero_lepton"`` or ``"one_lepton"``."""
    if name not in PRESETS:
        raise InputError(f"unknown preset {name!r}; the presets are {', '.join(PRESETS)}")
    return PRESETS[name]


def preset_variables(events: ak.Array) -> ak.Array:
    """What the presets use, from ``jets``, ``met``, ``sum_et`` and any ``muons`` and ``electrons``.

    Every jet counts: the paper gives no threshold. Leptons need pT > 10 GeV and |η| < 2.5.
    ``mt`` is that of the hardest lepton, or 0 without one. An absent jet has the pT 0.
    """
    jets, met = events.jets, events.met
    flavours = [events[name] for name in ("muons", "electrons") if name in events.fields]
    flavours = [each[(each.pt > _LEPTON_PT) & (abs(each.eta) < _LEPTON_ETA)] for each in flavours]
    n_leptons = np.zeros(len(events), np.int64)
    lepton_pt = mt = np.zeros(len(events))
    for leptons in flavours:
        hardest = ak.firsts(leptons[ak.argmax(leptons.pt, axis=1, keepdims=True)])
        pt = _filled(hardest.pt)
        mt = np.where(pt > lepton_pt, _filled(kinematics.transverse_mass(hardest, met)), mt)
        n_leptons, lepton_pt = n_leptons + ak.to_numpy(ak.num(leptons)), np.maximum(pt, lepton_pt)
    jet_pt = ak.pad_none(ak.sort(jets.pt, ascending=False), 2)
    return ak.zip(
        {
            "met": _filled(met.pt),
            "jet1_pt": _filled(jet_pt[:, 0]),
            "jet2_pt": _filled(jet_pt[:, 1]),
            "sum_et": _filled(events.sum_et),
            "mt": mt,
            "n_jets": ak.num(jets),
            "n_leptons": n_leptons,
            "circularity": kinematics.circularity(jets, *flavours),
        }
    )


def _filled(values: Any) -> Any:
    return ak.to_numpy(ak.fill_none(values, 0.0)).astype(np.float64)
