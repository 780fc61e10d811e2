"""mem.cross_section against MadGraph's own integration, at 13 TeV with the same cuts and scale.

MadGraph's runs take a few minutes the first time, and are then kept.
"""

import math
from typing import NamedTuple

import numpy as np
from _measure import print_table
from madgraph_runs import ALPHA_S, SCALE, cached_folder, madgraph

from etmiss import mem
from etmiss.mem.amplitudes.standard_model import DEFAULTS
from etmiss.mem.particles import walk

LEPTON_PT, LEPTON_ETA = 10, 2.5
DEFAULT_ALPHA_S = DEFAULTS["gs"] ** 2 / (4 * math.pi)
# MadGraph's default card for the MSSM has electroweak parameters of its own.
MSSM = {"mz": 91.1876, "wz": 2.411433, "gw": 0.648435, "sw2": 0.233610}


class Case(NamedTuple):
    """MadGraph keeps the resonances of a decay chain within so many ``widths`` of their mass."""

    built_in: mem.Process | None
    definition: str
    models: tuple[str, ...] = ("sm",)
    widths: float = 15


CASES = [
    Case(None, "p p > mu+ vm"),
    Case(mem.processes.ww(), "p p > w+ w-, w+ > mu+ vm, w- > mu- vm~"),
    Case(
        mem.processes.higgs_ww(gh=DEFAULTS["gh"] * ALPHA_S / DEFAULT_ALPHA_S),
        "g g > h > mu+ vm mu- vm~ / z a HIG=1 HIW=0",
        ("sm", "hgg_plugin"),
    ),
    Case(
        mem.processes.ttbar_dilepton(gs=math.sqrt(4 * math.pi * ALPHA_S)),
        "p p > t t~, (t > b w+, w+ > mu+ vm), (t~ > b~ w-, w- > mu- vm~)",
    ),
    Case(
        mem.processes.slepton_pair(**MSSM),
        "p p > mul+ mul-, mul+ > mu+ n1, mul- > mu- n1",
        ("MSSM_SLHA2",),
    ),
    Case(
        mem.processes.z_tautau(),
        "p p > ta+ ta-, ta+ > mu+ vm vt~, ta- > e- ve~ vt",
        ("sm-lepton_masses",),
        widths=1000,
    ),
]


def _madevent(folder, definition, models, widths):
    imports = [f"{'add' if index else 'import'} model {name}" for index, name in enumerate(models)]
    madgraph(folder, *imports, f"generate {definition}", "output run")
    settings = {
        "iseed": 1,
        "fixed_ren_scale": True,
        "fixed_fac_scale": True,
        "use_syst": False,
        "bwcutoff": widths,
        "cut_decays": True,
        "ptl": LEPTON_PT,
        "etal": LEPTON_ETA,
        "drll": 0,
    }
    with (folder / "run/Cards/run_card.dat").open("a") as card:
        card.writelines(f"{value} = {name}\n" for name, value in settings.items())
    madgraph(folder, "launch run -i", "survey --points=4000 --iterations=6 --accuracy=0.002")


def madevent(case):
    folder = cached_folder(_madevent, case.definition, case.models, case.widths)
    return np.loadtxt(folder / "run/SubProcesses/results.dat", usecols=(0, 1), max_rows=1)


def ours(process, case):
    def cuts(p):
        passed = True
        for name in process.visible_names:
            if name.startswith(("l", "mu", "e")):
                passed &= (p[name].pt > LEPTON_PT) & (abs(p[name].eta) < LEPTON_ETA)
        for decay in process.decays if "," in case.definition else []:
            if decay.mass in ("mz", "mta", "mtau"):
                continue  # The Z is in no decay chain, and a τ is on shell.
            first, *rest = (p[final.name] for final in walk(decay) if final.name in p)
            off_shell = abs(sum(rest, first).mass - process.value(decay.mass))
            passed &= off_shell < case.widths * process.value(decay.width)
        return passed

    return mem.cross_section(process.replace(cuts=cuts, scale=SCALE), rtol=0.002)


def row(case):
    expected, error = madevent(case)
    generated = mem.madgraph.process(case.definition, model=case.models, parameters={"as": ALPHA_S})
    cells = [f"`{case.definition}`", f"{expected:.5g} ± {error:.2g}"]
    for process in (generated, case.built_in):
        if process is None:
            cells.append("")
            continue
        found = ours(process, case)
        pull = (found.value - expected) / math.hypot(found.error, error)
        cells.append(f"{found.value:.5g} ± {found.error:.2g} ({pull:+.1f}σ)")
    return cells


if __name__ == "__main__":
    header = ["Process", "MadGraph (pb)", "etmiss, MadGraph's amplitude", "etmiss, built in"]
    print_table(header, map(row, CASES))
