"""H → WW* against WW, from arrays that plain uproot reads: χ, an interval on g_HWW, and LSL.

python examples/uproot_script.py
"""

from importlib import resources

import awkward as ak
import uproot
import vector

from etmiss import kinematics, lsl, mem, stats

DATA = resources.files("etmiss.analysis") / "examples/hww"
LUMINOSITY = 10_000  # pb⁻¹
MUON_FIELDS = ["pt", "eta", "phi", "mass", "charge", "iso"]

vector.register_awkward()
chi = mem.Discriminant(signal=mem.processes.higgs_ww(), backgrounds=[mem.processes.ww()])


def analyse(name):
    """log χ, the LSL features and the weight of each event with two isolated muons."""
    with uproot.open(DATA / name) as file:
        events = file["Events"].arrays(filter_name=["Muon_*", "MET_*", "genWeight"])
        weight = ak.ones_like(events.MET_pt)
        if "Runs" in file:
            runs = file["Runs"].arrays()
            weight = (
                events.genWeight * runs.crossSection[0] * LUMINOSITY / ak.sum(runs.genEventSumw)
            )

    muons = ak.zip({key: events[f"Muon_{key}"] for key in MUON_FIELDS}, with_name="Momentum4D")
    muons = muons[(muons.pt > 10) & (abs(muons.eta) < 2.5) & (muons.iso < 0.06)]
    met = vector.zip({"pt": events.MET_pt, "phi": events.MET_phi})
    selected = (ak.num(muons) == 2) & (ak.sum(muons.charge, axis=1) == 0)
    muons, met = muons[selected], met[selected]
    plus, minus = muons[muons.charge > 0][:, 0], muons[muons.charge < 0][:, 0]

    return ak.zip(
        {
            "log_chi": chi({"l+": plus, "l-": minus}, met=met).log_chi,
            "m_ll": kinematics.invariant_mass(plus, minus),
            "m_T": kinematics.transverse_mass([plus, minus], met),
            "weight": weight[selected],
        }
    )


higgs, ww, data = map(analyse, ["hww_signal.root", "hww_background.root", "hww_pseudodata.root"])

edges = stats.auto_edges(higgs.log_chi, ww.log_chi, higgs.weight, ww.weight)
model = stats.model(
    signal=stats.histogram(higgs.log_chi, edges, higgs.weight),
    backgrounds={"WW": stats.histogram(ww.log_chi, edges, ww.weight)},
)
print(stats.interval(model, data=stats.histogram(data.log_chi, edges)))

features = ["m_ll", "m_T"]
print(lsl.search(data[features], ww[features], weights=ww.weight, toys=200, max_regions=1))
