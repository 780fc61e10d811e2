"""Build and run MadWeight, the integrator that comes with MadGraph. Used by madweight.py."""

import os
import re
import subprocess
from typing import NamedTuple

import numpy as np
from madgraph_runs import cached_folder, madgraph

GAUSSIAN = """
<block name='{name}'>
<info> Gaussian with a width proportional to the true energy </info>
<particles> {particles} </particles>
<width_type> {kind} </width_type>
<variable name='E'>
<tf>
        prov1={relative}d0*p(0)
        tf=exp(-(p(0)-pexp(0))**2/2d0/prov1**2)/dsqrt(2d0*pi)/prov1
</tf>
<width>
        width={relative}d0*pexp(0)
</width>
</variable>
</block>
"""

# Type, charge and b-tag in the LHCO format, in the order that MadWeight's program reads them
LHCO = {"b": (4, 1, 2), "b~": (4, 1, 2), "l-": (2, -1, 0), "l+": (2, 1, 0)}


class Weight(NamedTuple):
    """In GeV⁻² per dE dθ dφ of each visible particle, as the mean over permutations."""

    value: float
    cpu_seconds: float


def gaussian_transfer(lepton, b_jet):
    leptons = GAUSSIAN.format(name="lepton", particles="e,mu", kind="thin", relative=lepton)
    return leptons + GAUSSIAN.format(name="jet", particles="b", kind="large", relative=b_jet)


def build(process, transfer, precision):
    """The folder of MadWeight's program."""
    folder = cached_folder(_madweight, process, transfer, precision)
    (program,) = folder.glob("run/SubProcesses/P*/comp_madweight")
    return program.parent


def _madweight(folder, process, transfer, precision):
    madgraph(folder, f"generate {process}", "output madweight run")
    run = folder / "run"
    (run / "Source/MadWeight/transfer_function/data/TF_user.dat").write_text(
        f"<file>{transfer}\n</file>\n"
    )
    # The numbers of points are its defaults at 1%. With isr = 1 it reads the MET.
    more = max(1, round((0.01 / precision) ** 2))
    settings = {
        "precision": precision,
        "MW_int_points": 2000 * more,
        "MW_int_refine": 10000 * more,
        "isr": 1,
    }
    for name, value in settings.items():
        _edit(run / "Cards/MadWeight_card.dat", rf"(?m)^( +{name} +)\S+", rf"\g<1>{value}")
    # As shipped, the libraries are listed in an order that does not link.
    _edit(run / "SubProcesses/makefile", "-lcernlib -lpdf", "-lpdf -lcernlib")
    steps = ["define_transfer_fct user", "treatcards", "get_integration_channel", "compile"]
    madgraph(folder, "launch run -i", *steps)
    if not list(run.glob("SubProcesses/P*/comp_madweight")):
        raise SystemExit(f"MadWeight did not build: see {folder / 'log.txt'}")


def integrate(folder, visible, met):
    """The weight of one event. ``visible`` maps the names in ``LHCO`` to vectors."""
    lines = ["0 1 0"]
    for name, (kind, charge, tag) in LHCO.items():
        if name in visible:
            p = visible[name]
            lines.append(
                f"{len(lines)} {kind} {p.eta} {p.phi} {p.pt} {p.mass} {charge} {tag} 0 0 0"
            )
    lines.append(f"{len(lines)} 6 0 {met.phi} {met.pt} 0 0 0 0 0 0")
    (folder / "verif.lhco").write_text("\n".join(lines) + "\n")
    (folder / "param.dat").write_text("param_card.dat\n")
    (folder / "weights.out").unlink(missing_ok=True)

    before = os.times().children_user + os.times().children_system
    subprocess.run(["./comp_madweight"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    seconds = os.times().children_user + os.times().children_system - before
    return Weight(np.loadtxt(folder / "weights.out")[0], seconds)


def _edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text())
    assert count, f"{path} has no {pattern!r}"
    path.write_text(text)
