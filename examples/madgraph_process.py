"""A signal from MadGraph against a built-in background: a Higgs boson, or two W bosons?

The first run needs mg5_aMC and gfortran on PATH. See docs/madgraph.md.
"""

from pathlib import Path

import awkward as ak
import numpy as np

import etmiss
from etmiss import mem

DATA = Path(__file__).parent.parent / "data"

signal = mem.madgraph.process(
    "g g > h > mu+ vm mu- vm~ / z a HIG=1 HIW=0",
    model=["sm", "hgg_plugin"],
    names={"mu+": "l+", "mu-": "l-"},  # as the built-in background calls them
    name="higgs",
)
print(signal.explain())

chi = mem.Discriminant(signal=signal, backgrounds=[mem.processes.ww()], method="integral")

for sample in ("hww_signal", "hww_background"):
    events = etmiss.read(DATA / f"{sample}.root", entry_stop=200)
    visible = {
        "l+": ak.firsts(events.muons[events.muons.charge > 0]),
        "l-": ak.firsts(events.muons[events.muons.charge < 0]),
    }
    log_chi = chi(visible, met=events.met).log_chi
    print(f"{sample}: {np.mean(log_chi > -1.5):.0%} of the events have log χ > −1.5")
