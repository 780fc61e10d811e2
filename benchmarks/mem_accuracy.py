"""Whether maxima are global and whether the integral's errors are true, on events not tuned to."""

import awkward as ak
import numpy as np
from _measure import ROOT, print_table
from _mem_events import built_in, dimuons, part, top_pairs

import etmiss
from etmiss import kinematics, mem
from etmiss.mem._kernels.lorentz import Four, to_collins_soper, total

SEED = 2027
LONG_RUN = 0.0025


def last(events, count):
    return part(events, slice(-count, None))


def misses(label, process, events, restarted, effort):
    fit = mem.maximise(process, *events)
    best = mem.maximise(process, *events, effort=effort, seed=1).log_weight.to_numpy().copy()
    paper = mem.maximise(process, *last(events, restarted), restarts=500).log_weight.to_numpy()
    best[-restarted:] = np.maximum(best[-restarted:], paper)
    return row(label, fit, best, f"effort={effort}; 500 restarts on {restarted}")


def row(label, fit, best, against):
    ours = fit.log_weight.to_numpy()
    solved = np.maximum(ours, best) > -np.inf
    good = ours[solved] >= best[solved] + np.log(0.99)
    converged = np.mean(fit.status[solved] == mem.Status.OK)
    return label, against, f"{solved.sum():,}", f"{good.mean():.2%}", f"{converged:.2%}"


def against_the_truth(process, sample, count):
    """At parton level, no maximum may be under |M|² at the true neutrinos."""
    names = [f"Parton_{field}" for field in ("pt", "eta", "phi", "mass", "pdgId")]
    events = etmiss.read(ROOT / "data" / f"hww_{sample}.root", fields=names)[-count:]
    partons = ak.zip({name.removeprefix("Parton_"): events[name] for name in names})
    finals = [kinematics.momenta(partons[partons.pdgId == i][:, 0]) for i in (-13, 14, 13, -14)]
    # The amplitude's leptons are massless.
    lab = [Four(*(x.to_numpy() for x in (p.p, p.px, p.py, p.pz))) for p in finals]
    half = total(lab).mass / 2
    beams = [Four(half, 0 * half, 0 * half, sign * half) for sign in (1, -1)]
    squared = process.amplitude([list(p) for p in (*to_collins_soper(lab, total(lab)), *beams)])
    ((low, high),) = (map(process.value, window) for window in process.windows.values())
    inside = (2 * half > low - 0.01) & (2 * half < high + 0.01)
    truth = np.log(np.reshape(squared, (-1, count)).sum(axis=0))
    fit = mem.maximise(process, {"l+": finals[0], "l-": finals[2]}, finals[1] + finals[3])
    return row(f"{process.name}, partons", fit[inside], truth[inside], "the true neutrinos")


def maxima():
    for name, own in (("higgs_ww", "signal"), ("ww", "background")):
        process = mem.processes.BUILT_IN[name]()
        for sample in ("signal", "background"):
            yield misses(f"{name} on {sample}", process, last(dimuons(sample), 5000), 100, 16)
        yield against_the_truth(process, own, 5000)
    yield misses("ttbar_dilepton", mem.processes.ttbar_dilepton(), last(top_pairs(), 500), 10, 8)
    for name in ("ttbar_semileptonic", "slepton_pair", "z_tautau", "w_lnu"):
        yield misses(name, *built_in(name, 500, SEED), 10, 8)


def pulls():
    transfer = dict.fromkeys(("l+", "l-"), mem.transfer.Gaussian(0.05))
    cases = {
        "ww": (mem.processes.ww(), last(dimuons("background"), 1000)),
        "higgs_ww": (mem.processes.higgs_ww(), last(dimuons("signal"), 1000)),
        "ttbar_dilepton": (mem.processes.ttbar_dilepton(transfer=transfer), last(top_pairs(), 300)),
    }
    for name, (process, events) in cases.items():
        long = mem.integrate(process, *events, rtol=LONG_RUN, seed=100)
        solved = long.status != mem.Status.NO_SOLUTION
        long, events = long[solved], part(events, solved)
        runs = [mem.integrate(process, *events, seed=seed) for seed in range(3)]
        off = np.expm1([run.log_weight - long.log_weight for run in runs])
        pull = off / np.hypot([run.relative_error for run in runs], long.relative_error.to_numpy())
        errors = f"{np.sqrt(np.mean(off**2)):.2%}", f"{off.mean():+.2%}"
        yield name, f"{off.size:,}", *errors, f"{pull.std():.2f}", f"{np.mean(abs(pull) > 4):.2%}"


if __name__ == "__main__":
    print_table(["Maximum", "Against", "Solvable events", "Within 1%", "MIGRAD valid"], maxima())
    header = ["Integral at 1%", "Integrals", "True error (rms)", "Bias", "Pull width", "Beyond 4σ"]
    print_table(header, pulls())
