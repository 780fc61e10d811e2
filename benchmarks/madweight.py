"""mem.integrate against MadWeight: the same events and physics, one core, and a goal of 1%.

Each side's true error is its distance from a long run of mem.integrate. The ratio of MadWeight's
weights to that run has no fitted constant, so it also checks the normalisation of ours.
"""

import argparse
import functools
import math
import operator
from dataclasses import dataclass

import awkward as ak
import madweight_peer
import numpy as np
import vector
from _measure import ROOT, duration, peak_megabytes, print_table, timed
from madgraph_runs import ALPHA_S, SCALE

import etmiss
from etmiss import mem

LONG_RUN = 0.0005
SEEDS = 20  # of our side, which is too quick to time in one call
PICOBARN = 3.893793721e8
LEPTON_RESOLUTION, JET_RESOLUTION = 0.05, 0.10
# The programs boost a recoil away differently, so a large one would give them different integrals.
# With none at all, MadWeight's WW weights come out 4% lower than with this one.
RECOIL = vector.obj(px=0.3, py=0.4)


@dataclass(frozen=True)
class Case:
    name: str
    file: str
    process: mem.Process
    definition: str
    transfer: str = ""


def cases():
    lepton, jet = map(mem.transfer.Gaussian, (LEPTON_RESOLUTION, JET_RESOLUTION))
    yield Case(
        "WW, exact leptons",
        "hww_background.root",
        mem.processes.ww(scale=SCALE),
        "p p > w+ w-, w+ > mu+ vm, w- > mu- vm~",
    )
    yield Case(
        "tt̄, transfer functions, both pairings",
        "ttbar_dilepton.root",
        mem.processes.ttbar_dilepton(
            scale=SCALE,
            gs=math.sqrt(4 * math.pi * ALPHA_S),
            transfer={"l+": lepton, "l-": lepton, "b": jet, "b~": jet},
        ),
        "p p > t t~, (t > b w+, w+ > mu+ vm), (t~ > b~ w-, w- > mu- vm~)",
        madweight_peer.gaussian_transfer(LEPTON_RESOLUTION, JET_RESOLUTION),
    )


def first_events(case, count):
    """The first events with two muons of opposite charge, and a MET that leaves ``RECOIL``."""
    events = etmiss.read(ROOT / "data" / case.file)
    events = events[(ak.num(events.muons) == 2) & (ak.sum(events.muons.charge, axis=1) == 0)][
        :count
    ]
    by_charge = events.muons[ak.argsort(events.muons.charge)]
    visible = {"l-": by_charge[:, 0], "l+": by_charge[:, 1]}
    if "b" in case.process.visible_names:
        visible |= {"b": events.jets[:, 0], "b~": events.jets[:, 1]}
    return visible, -functools.reduce(operator.add, visible.values()).to_Vector2D() - RECOIL


def run_madweight(case, visible, met, goal):
    """Its weights in our units, its relative errors, and its CPU time an event."""
    program = madweight_peer.build(case.definition, case.transfer, goal)
    values, errors, seconds = np.transpose(
        [
            madweight_peer.integrate(program, {name: p[i] for name, p in visible.items()}, met[i])
            for i in range(len(met))
        ]
    )
    # d³p/E = pT dE dθ dφ
    measure = math.prod(p.pt.to_numpy() for p in visible.values())
    pairings = 2 if "b" in visible else 1
    return values * PICOBARN * pairings / measure, errors / values, seconds.mean()


def run_ours(case, visible, met, rtol, seeds):
    def integrate(seed):
        return mem.integrate(case.process, visible, met=met, rtol=rtol, seed=seed, workers=1)

    seconds, results = timed(lambda: ak.concatenate([integrate(seed) for seed in seeds]))
    weights = np.exp(results.log_weight.to_numpy()).reshape(len(seeds), -1)
    return weights, results.relative_error.to_numpy(), seconds / weights.size


def compare(case, count, goal):
    visible, met = first_events(case, count)
    truth, *_ = run_ours(case, visible, met, LONG_RUN, seeds=[0])
    runs = {
        "MadWeight": run_madweight(case, visible, met, goal),
        "etmiss": run_ours(case, visible, met, goal, seeds=range(1, SEEDS + 1)),
    }
    for program, (weights, errors, seconds) in runs.items():
        off = weights / truth - 1
        rest = off[abs(off) < 0.1]
        yield [
            case.name,
            program,
            duration(seconds),
            f"{runs['MadWeight'][2] / seconds:.0f}",
            f"{np.median(errors):.2%}",
            f"{np.sqrt(np.mean(off**2)):.2%}",
            f"{1 - rest.size / off.size:.1%}",
            f"{1 + rest.mean():.4f} ± {rest.std():.4f}",
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=40)
    parser.add_argument("--goal", type=float, default=0.01, help="the error that both aim for")
    count, goal = vars(parser.parse_args()).values()
    header = ["Process", "Program", "CPU time an event", "Speed", "Quoted error (median)"]
    header += ["True error (rms)", "Off by over 10%", "The rest / long run (mean ± spread)"]
    print_table(header, (row for case in cases() for row in compare(case, count, goal)))
    print(f"{count} events of each process. Peak memory of etmiss: {peak_megabytes():.0f} MB.")


if __name__ == "__main__":
    main()
