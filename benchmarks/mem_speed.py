"""The matrix-element method: χ against the paper's procedure, and every process."""

import argparse
import functools
import os
import shutil
import subprocess
import sys
import tempfile

import numpy as np
from _measure import duration, peak_megabytes, print_table, timed
from _mem_events import dimuons, generated, part

from etmiss import mem

SEED = 2027
SIZES = 1, 100, 1000
FIRST_CALL = """
import vector
from etmiss import mem
signal, background = mem.processes.higgs_ww(), mem.processes.ww()
chi = mem.Discriminant(signal=signal, backgrounds=[background], method="{}")
chi({{n: vector.obj(pt=30, eta=0, phi=phi, mass=0) for n, phi in (("l+", 0), ("l-", 1))}},
    vector.obj(pt=50, phi=-2.6))
"""


def each(function, events, count, repeats=1):
    """CPU seconds an event, on the last events, which the search was not tuned to."""
    chosen = part(events, slice(-count, None))
    function(*part(events, slice(1)), workers=1)
    return timed(lambda: function(*chosen, workers=1), repeats)[0] / count


def against_the_paper(restarted):
    signal, backgrounds = mem.processes.higgs_ww(), [mem.processes.ww()]
    make = functools.partial(mem.Discriminant, signal=signal, backgrounds=backgrounds)
    for sample in ("signal", "background"):
        events = dimuons(sample)
        slow = each(make(restarts=500), events, restarted)
        same, many = each(make(), events, restarted, 5), each(make(), events, 10_000)
        integral = each(make(method="integral"), events, 1000)
        ratios = f"{slow / same:.0f}", f"{slow / many:.0f}"
        yield sample, duration(slow), duration(same), duration(many), *ratios, duration(integral)


def own_amplitudes():
    """The same formula for sleptons, as numba's scalar function and traced, and MadGraph's WW."""

    def pair(p, parameters):
        value = ((p[0][1] + p[1][1]) ** 2 + (p[0][2] + p[1][2]) ** 2) / p[4][0] ** 2
        for i in (0, 2):
            a, b = p[i], p[i + 1]
            product = a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3]
            off = 2 * product + parameters["mn1"] ** 2 - parameters["msl"] ** 2
            value *= product / (off**2 + (parameters["msl"] * parameters["wsl"]) ** 2)
        return value

    process = mem.processes.slepton_pair()
    built_in = process.amplitude
    for label, vectorised in (("own function", False), ("own function, vectorised", True)):
        decorate = mem.amplitude(
            built_in.order, built_in.parameters, initial=built_in.initial[:1], vectorised=vectorised
        )
        yield label, process.replace(amplitude=decorate(pair))
    if shutil.which("mg5_aMC"):
        definition = "p p > w+ w-, w+ > mu+ vm, w- > mu- vm~"
        yield (
            "WW from MadGraph",
            mem.madgraph.process(definition, windows=mem.processes.ww().windows),
        )


def every_process():
    processes = {name: factory() for name, factory in mem.processes.BUILT_IN.items()}
    processes["ttbar_dilepton, lepton transfer too"] = mem.processes.ttbar_dilepton(
        transfer=dict.fromkeys(("l+", "l-"), mem.transfer.Gaussian(0.05))
    )
    for name, process in (processes | dict(own_amplitudes())).items():
        events = generated(process, max(SIZES), SEED)
        maximise, integrate = (functools.partial(f, process) for f in (mem.maximise, mem.integrate))
        fits = [each(maximise, events, count, 3 if count == 1 else 1) for count in SIZES]
        slow = each(functools.partial(maximise, restarts=500), events, 2)
        # An integral's cost varies so much between events that one says little.
        total = each(integrate, events, {"ttbar_semileptonic": 30}.get(name, 300))
        ratios = f"{slow / fits[-1]:.0f}", duration(total), f"{total / fits[-1]:.1f}"
        yield name, *map(duration, fits), *ratios


def first_calls():
    for method in ("maximum", "integral"):
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", FIRST_CALL.format(method)]
            run = functools.partial(
                subprocess.run, command, env=os.environ | {"ETMISS_CACHE_DIR": cache}, check=True
            )
            cold, warm = (timed(run, wall=True)[0] for _ in range(2))
        chi = mem.Discriminant(
            signal=mem.processes.higgs_ww(), backgrounds=[mem.processes.ww()], method=method
        )
        events = dimuons("signal")
        calls = [each(chi, part(events, slice(i + 1)), 1) for i in range(20)]
        yield method, duration(cold), duration(warm), duration(np.median(calls))


def two_cores():
    chi = mem.Discriminant(signal=mem.processes.higgs_ww(), backgrounds=[mem.processes.ww()])
    events = dimuons("background")
    chi(*part(events, slice(1)))
    one, new, warm = (
        timed(functools.partial(chi, *events, workers=n), wall=True)[0] for n in (1, 2, 2)
    )
    yield f"{len(events[1]):,}", duration(one), f"{one / new:.2f}", f"{one / warm:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--restarted", type=int, default=100, help="events for the baseline")
    count = parser.parse_args().restarted
    header = ["Sample", f"500 restarts, {count} events", "Default, the same", "Default, 10,000"]
    header += ["Speed, the same", "Speed, 10,000", "By the integral"]
    print_table(header, against_the_paper(count))
    header = ["Process", *(f"Maximum, {size}" for size in SIZES), "Speed over 500 restarts"]
    print_table([*header, "Integral", "Integral / maximum"], every_process())
    print_table(["χ", "First run ever", "A new process", "A warm call, one event"], first_calls())
    print_table(
        ["Events", "χ on one core", "Speed on two, new workers", "Warm workers"], two_cores()
    )
    print(f"Peak memory: {peak_megabytes():.0f} MB.")
