"""mem.integrate against MadWeight: the same events and physics, one core, and a goal of 1%.

Each side's true error is its rms distance from a long run of mem.integrate. MadWeight misses its
goal of 1%, so it also runs with a tighter one, on fewer events. The ratio of the weights has no
fitted constant, so it checks the normalisation of ours too.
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

GOAL, LONG_RUN = 0.01, 0.001
SEEDS = 10  # of our side, which is too quick to time in one call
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
    events_by_goal: dict[float, int]
    transfer: str = ""


def cases():
    lepton, jet = map(mem.transfer.Gaussian, (LEPTON_RESOLUTION, JET_RESOLUTION))
    yield Case(
        "WW, exact leptons",
        "hww_background.root",
        mem.processes.ww(scale=SCALE),
        "p p > w+ w-, w+ > mu+ vm, w- > mu- vm~",
        {0.01: 20, 0.003: 6},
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
        {0.01: 20, 0.005: 8},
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
    """Its weights in our units, and its CPU time an event."""
    program = madweight_peer.build(case.definition, case.transfer, goal)
    values, seconds = np.transpose(
        [
            madweight_peer.integrate(program, {name: p[i] for name, p in visible.items()}, met[i])
            for i in range(len(met))
        ]
    )
    # d³p/E = pT dE dθ dφ
    measure = math.prod(p.pt.to_numpy() for p in visible.values())
    pairings = 2 if "b" in visible else 1
    return values * PICOBARN * pairings / measure, seconds.mean()


def run_ours(case, visible, met, rtol, seeds):
    def integrate(seed):
        return mem.integrate(case.process, visible, met=met, rtol=rtol, seed=seed, workers=1)

    integrate(0)  # plans and compiles, as MadWeight's build is not timed either
    seconds, results = timed(lambda: ak.concatenate([integrate(seed) for seed in seeds]))
    weights = np.exp(results.log_weight.to_numpy()).reshape(len(seeds), -1)
    return weights, seconds / weights.size


def compare(case, factor):
    visible, met = first_events(case, factor * max(case.events_by_goal.values()))
    long_run = mem.integrate(case.process, visible, met=met, rtol=LONG_RUN, workers=1).log_weight
    for goal, count in case.events_by_goal.items():
        first = slice(factor * count)
        events, truth = (
            ({name: p[first] for name, p in visible.items()}, met[first]),
            np.exp(long_run[first].to_numpy()),
        )
        theirs, their_time = run_madweight(case, *events, goal)
        ours, our_time = run_ours(case, *events, GOAL, seeds=range(1, SEEDS + 1))
        ratios = theirs / truth
        close = ratios[abs(ratios - 1) < 0.1]
        yield [
            f"{case.name}, {len(truth)} events",
            f"{goal:.1%}",
            duration(their_time),
            f"{rms(ratios - 1):.1%}",
            duration(our_time),
            f"{rms(ours / truth - 1):.2%}",
            f"{their_time / our_time:.0f}",
            f"{close.mean():.3f} ± {close.std(ddof=1) / math.sqrt(len(close)):.3f} ({len(close)})",
        ]


def rms(values):
    return np.sqrt(np.mean(values**2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--factor", type=int, default=1, help="take so many times the events")
    factor = parser.parse_args().factor
    header = ["Process", "MadWeight's goal", "Its time an event", "Its true error"]
    header += ["etmiss's time", "Its true error", "Times faster"]
    header += ["MadWeight / etmiss, mean of the events within 10% (their number)"]
    print_table(header, (row for case in cases() for row in compare(case, factor)))
    print(f"Peak memory of etmiss: {peak_megabytes():.0f} MB.")


if __name__ == "__main__":
    main()
