"""Recover the top quark's mass from simulated dileptonic tt̄ events, made with m_top = 173 GeV."""

import sys
from pathlib import Path

import awkward as ak
import numpy as np

import etmiss
from etmiss import mem

count = int(sys.argv[1]) if len(sys.argv) > 1 else 150
events = etmiss.read(Path(__file__).parents[1] / "data/ttbar_dilepton.root", entry_stop=count)
leptons = ak.concatenate([events.muons, events.electrons], axis=1)
visible = {
    "l+": leptons[leptons.charge > 0][:, 0],
    "l-": leptons[leptons.charge < 0][:, 0],
    "b": events.jets[:, 0],  # both pairings are tried
    "b~": events.jets[:, 1],
}
lepton, jet = mem.transfer.Gaussian(0.05), mem.transfer.Gaussian(0.10)
process = mem.processes.ttbar_dilepton(transfer={"l+": lepton, "l-": lepton, "b": jet, "b~": jet})


def selected(p):
    passed = True
    for name, least_pt in {"l+": 10, "l-": 10, "b": 20, "b~": 20}.items():
        passed = passed & (p[name].pt > least_pt) & (abs(p[name].eta) < 2.5)
    return passed


masses = np.arange(165, 182, 4)
scan = mem.scan(
    process, visible, events.met, parameter="mt", values=masses, acceptance=selected, rtol=0.03
)
fit = mem.best_fit(masses, scan.log_weight)
print(f"m_top = {fit.value:.2f} ± {fit.error:.2f} GeV from {fit.events} events")
