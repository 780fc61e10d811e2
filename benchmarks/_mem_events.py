"""Events for the benchmarks of the matrix-element method, as (visible, met)."""

import awkward as ak
import numpy as np
import vector
from _measure import ROOT

import etmiss
from etmiss import mem
from etmiss.mem import _engine


def dimuons(sample):
    """The events of an H → WW sample that have two isolated muons of opposite charge."""
    events = etmiss.read(ROOT / "data" / f"hww_{sample}.root", fields=["met", "muons", "muons.iso"])
    muons = events.muons
    muons = muons[(muons.pt > 10) & (abs(muons.eta) < 2.5) & (muons.iso < 0.06)]
    selected = (ak.num(muons) == 2) & (ak.sum(muons.charge, axis=1) == 0)
    muons = muons[selected]
    visible = {"l+": muons[muons.charge > 0][:, 0], "l-": muons[muons.charge < 0][:, 0]}
    return visible, events.met[selected]


def top_pairs():
    events = etmiss.read(ROOT / "data" / "ttbar_dilepton.root")
    leptons = ak.concatenate([events.muons, events.electrons], axis=1)
    visible = {"l+": leptons[leptons.charge > 0][:, 0], "l-": leptons[leptons.charge < 0][:, 0]}
    return {**visible, "b": events.jets[:, 0], "b~": events.jets[:, 1]}, events.met


def part(events, rows):
    visible, met = events
    return {name: objects[rows] for name, objects in visible.items()}, met[rows]


def partons(process, count, seed, points=400_000):
    """Momenta (E, px, py, pz) by name, drawn by weight from the process's own cross section."""
    names, generator = process.visible_names, np.random.default_rng(seed)

    def accepted(p):
        passed = True
        for name in names:
            passed = passed & (p[name].pt > 15) & (abs(p[name].eta) < 2.5)
        return passed

    engine = _engine.for_integral(process.replace(cuts=accepted), 0.01, measured=False)
    event = np.ones((1, 1, 4 * len(names) + 6))
    x = generator.random((points, engine.dimensions))
    weights = np.concatenate([program(x)[:, 0] for program in engine.compiled])
    chosen = generator.choice(len(weights), count, replace=False, p=weights / weights.sum())
    chosen = generator.permutation(chosen)
    momenta = engine.momenta(event.repeat(count, axis=0), chosen // points, x[chosen % points])
    return dict(zip(process.amplitude.order, momenta.transpose(1, 2, 0), strict=False))


def generated(process, count, seed):
    """`partons` as measured with the process's own Gaussian resolutions."""
    momenta, generator = partons(process, count, seed), np.random.default_rng([seed, 1])
    visible, met = {}, np.zeros((2, count))
    for particle in process.visibles:
        energy, *p = momenta[particle.name]
        if particle.transfer:
            mass = process.value(particle.mass)
            factor = generator.normal(1, particle.transfer.relative, count)
            measured = np.maximum(energy * factor, 2 * mass)
            p = p * np.sqrt((measured**2 - mass**2) / (energy**2 - mass**2))
            energy = measured
        fields = dict(zip(("E", "px", "py", "pz"), (energy, *p), strict=True))
        if particle.btag is not None:
            fields["btag"] = np.full(count, particle.btag)
        if particle.charge:
            fields["charge"] = np.full(count, particle.charge)
        visible[particle.name] = ak.zip(fields, with_name="Momentum4D")
        met -= p[:2]
    met += generator.normal(0, process.met_resolution or 0, met.shape)
    return visible, vector.zip({"px": met[0], "py": met[1]})


def built_in(name, count, seed):
    process = mem.processes.BUILT_IN[name]()
    return process, generated(process, count, seed)
