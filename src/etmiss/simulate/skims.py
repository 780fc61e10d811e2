"""Loose selections that keep the files small."""

import awkward as ak
import numpy as np


def dimuon(events: ak.Array) -> ak.Array:
    """At least two muons."""
    return ak.num(events.Muon) >= 2


def dilepton_two_jets(events: ak.Array) -> ak.Array:
    """At least two leptons and two jets."""
    return (ak.num(events.Muon) + ak.num(events.Electron) >= 2) & (ak.num(events.Jet) >= 2)


def susy(events: ak.Array) -> ak.Array:
    """Four jets, with the MET, ΣE_T and M_T cuts of either of the LSL paper's preselections."""
    leptons = ak.concatenate([events.Muon, events.Electron], axis=1)
    mt2 = 2 * leptons.pt * events.MET_pt * (1 - np.cos(leptons.phi - events.MET_phi))
    with_lepton = (events.MET_pt > 200) & ak.any(mt2 > 80**2, axis=1)
    inclusive = (events.MET_pt > 500) & (events.MET_sumEt > 1500)
    return (ak.num(events.Jet) >= 4) & (inclusive | with_lepton)
