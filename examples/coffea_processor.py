"""χ inside a coffea processor of your own, on NanoEvents.

To run a TOML config under coffea instead, use etmiss.coffea.Processor: see docs/scaling.md.

python examples/coffea_processor.py
"""

from importlib import resources

import awkward as ak
import numpy as np
from coffea import processor
from coffea.nanoevents import NanoAODSchema

import etmiss
from etmiss import mem, stats

DATA = resources.files("etmiss.analysis") / "examples/hww"
FILES = {
    "Higgs": DATA / "hww_signal.root",
    "WW": DATA / "hww_background.root",
    "data": DATA / "hww_pseudodata.root",
}
LUMINOSITY = 10_000  # pb⁻¹
EDGES = np.linspace(-5, -1.4, 13)


class SlimSchema(NanoAODSchema):
    """The example files have only a few of NanoAOD's collections."""

    warn_missing_crossrefs = False


class HiggsToWW(processor.ProcessorABC):
    def __init__(self):
        hypotheses = mem.processes
        self.chi = mem.Discriminant(signal=hypotheses.higgs_ww(), backgrounds=[hypotheses.ww()])

    def process(self, events):
        muons = events.Muon
        muons = muons[(muons.pt > 10) & (abs(muons.eta) < 2.5) & (muons.iso < 0.06)]
        selected = (ak.num(muons) == 2) & (ak.sum(muons.charge, axis=1) == 0)
        events, muons = events[selected], muons[selected]
        visible = {"l+": muons[muons.charge > 0][:, 0], "l-": muons[muons.charge < 0][:, 0]}
        # The runner already uses every core.
        log_chi = self.chi(visible, met=events.MET, workers=1).log_chi
        weights = events.genWeight if "genWeight" in events.fields else None
        return {events.metadata["dataset"]: stats.histogram(log_chi, EDGES, weights)}

    def postprocess(self, histograms):
        for name in ("Higgs", "WW"):
            file = etmiss.io.inspect(FILES[name])
            histograms[name] *= file.cross_section * LUMINOSITY / file.sum_of_weights


if __name__ == "__main__":
    runner = processor.Runner(
        processor.FuturesExecutor(workers=2), schema=SlimSchema, chunksize=5000
    )
    fileset = {name: [str(path)] for name, path in FILES.items()}
    histograms = runner(fileset, HiggsToWW(), treename="Events")
    model = stats.model(signal=histograms["Higgs"], backgrounds={"WW": histograms["WW"]})
    print(stats.interval(model, data=histograms["data"]))
