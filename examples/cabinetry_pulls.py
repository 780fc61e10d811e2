"""Pulls and impacts from cabinetry, for a fit of the dimuon mass in H → WW* → μνμν.

    pip install cabinetry
    python examples/cabinetry_pulls.py [FOLDER]

The part after the workspace is saved works just as well on the workspace.json of `etmiss run`.
"""

import json
import sys
from pathlib import Path

import awkward as ak
import cabinetry
import numpy as np

import etmiss
from etmiss import io, kinematics, stats

DATA = Path(__file__).parent.parent / "data"
LUMINOSITY = 30_000  # pb⁻¹
EDGES = [0, 30, 45, 60, 100, 200]  # GeV. Heavier pairs go to the last bin.


def dimuon_masses(name):
    """m_ll of the events with two isolated muons, and the events that each stands for."""
    events = etmiss.read(DATA / name, fields=["muons", "muons.iso", "weight"])
    muons = events.muons[events.muons.iso < 0.06]
    passed = ak.num(muons) == 2
    masses = kinematics.invariant_mass(muons[passed, 0], muons[passed, 1])
    info = io.inspect(DATA / name)
    if info.is_data:
        return masses, None
    scale = LUMINOSITY * io.cross_section([info]) / io.sum_of_weights([info])
    return masses, scale * events.weight[passed]


def template(sample, momentum_scale=1.0):
    masses, weights = sample
    return stats.histogram(momentum_scale * masses, EDGES, weights, label="m_ll [GeV]")


folder = Path(sys.argv[1] if len(sys.argv) > 1 else "cabinetry-results")
folder.mkdir(parents=True, exist_ok=True)
samples = {"signal": dimuon_masses("hww_signal.root"), "WW": dimuon_masses("hww_background.root")}
data = template(dimuon_masses("hww_pseudodata.root"))
model = stats.model(
    signal=template(samples["signal"]),
    backgrounds={"WW": template(samples["WW"])},
    systematics=[
        stats.Normalisation("luminosity", 0.02),
        stats.Normalisation("WW cross section", 0.05, samples=["WW"]),
        stats.Shape(
            "muon scale",
            up={name: template(sample, 1.01) for name, sample in samples.items()},
            down={name: template(sample, 0.99) for name, sample in samples.items()},
        ),
    ],
)
print(stats.interval(model, data))
(folder / "workspace.json").write_text(json.dumps(stats.workspace(model, data)))

# From here on, only the saved file is used.
workspace = cabinetry.workspace.load(folder / "workspace.json")
model, data = cabinetry.model_utils.model_and_data(workspace)
fit = cabinetry.fit.fit(model, data)
ranking = cabinetry.fit.ranking(model, data, fit_results=fit)
cabinetry.visualize.pulls(fit, figure_folder=folder, exclude="mu")
cabinetry.visualize.ranking(ranking, figure_folder=folder, max_pars=10)

poi = model.config.poi_index
print(f"\ncabinetry: μ = {fit.bestfit[poi]:.3g} ± {fit.uncertainty[poi]:.2g}")
impacts = np.maximum(np.abs(ranking.postfit_up), np.abs(ranking.postfit_down))
for i in np.argsort(-impacts)[:5]:
    fitted = f"{ranking.bestfit[i]:6.3f} ± {ranking.uncertainty[i]:.3f}"
    print(f"  {ranking.labels[i]:26}{fitted}   impact on μ {impacts[i]:.3f}")
print(f"The figures are in {folder}")
