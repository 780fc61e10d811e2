"""One job through each interface, as whole commands: start-up, workers and files included.

The job is examples/hww.toml without its LSL search: read, select, compute χ and set the limits.
Only the command line also writes a report and the per-event output. The Dask cluster is started
beforehand, as users' are, and its memory is not counted.

python benchmarks/interfaces.py [--copies N]      N times the events, where fixed costs matter less
"""

import argparse
import shutil
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from _commands import ETMISS, measured
from _measure import ROOT, duration, print_table

import etmiss

EXAMPLE = ROOT / "examples/hww.toml"
CORES = 2


def bare_api(path: Path) -> None:
    """What a user would write in place of the config."""
    import awkward as ak

    mem, stats = etmiss.mem, etmiss.stats
    config = tomllib.loads(path.read_text(encoding="utf-8"))
    chi = mem.Discriminant(signal=mem.processes.higgs_ww(), backgrounds=[mem.processes.ww()])

    def analyse(sample: dict[str, str]) -> tuple[Any, Any]:
        pattern = str(path.parent / sample["files"])
        events = etmiss.read(pattern, fields=["muons.iso", "met", "weight"])
        if sample["role"] != "data":
            files = etmiss.io.inspect_all(pattern)
            expected = 1000 * config["luminosity"] * etmiss.io.cross_section(files)
            events["weight"] = events.weight * expected / etmiss.io.sum_of_weights(files)
        muons = events.muons
        muons = muons[(muons.pt > 10) & (abs(muons.eta) < 2.5) & (muons.iso < 0.06)]
        selected = (ak.num(muons) == 2) & (ak.sum(muons.charge, axis=1) == 0)
        events, muons = events[selected], muons[selected]
        visible = {"l+": muons[muons.charge > 0][:, 0], "l-": muons[muons.charge < 0][:, 0]}
        return chi(visible, met=events.met, workers=CORES).log_chi, events.weight

    (s, s_weights), (b, b_weights), (data, _) = map(analyse, config["samples"].values())
    edges = stats.auto_edges(s, b, s_weights, b_weights)
    signal, ww = stats.histogram(s, edges, s_weights), stats.histogram(b, edges, b_weights)
    print(stats.separation(s, b, s_weights, b_weights))
    for staterror in (True, False):
        model = stats.model(signal=signal, backgrounds={"WW": ww}, staterror=staterror)
        for infer in (stats.upper_limit, stats.interval, stats.significance):
            print(infer(model, stats.histogram(data, edges)))


def coffea(path: Path) -> None:
    from coffea.nanoevents import BaseSchema
    from coffea.processor import FuturesExecutor, Runner

    processor = etmiss.coffea.Processor(path)
    executor = FuturesExecutor(workers=CORES, status=False)
    runner = Runner(executor, schema=BaseSchema, chunksize=5000)
    print(processor.results(runner(processor.fileset, processor)))


def write_job(folder: Path, copies: int) -> Path:
    for source in (ROOT / "data").glob("hww_*.root"):
        for copy in range(copies):
            shutil.copy(source, folder / f"{source.stem}_{copy}.root")
    text = EXAMPLE.read_text(encoding="utf-8").partition("\n[lsl]")[0]
    text = text.replace('folder = "../data"', "").replace('.root"', '_*.root"')
    path = folder / "job.toml"
    path.write_text(text.replace("luminosity = 30", f"luminosity = {30 * copies}"), "utf-8")
    return path


def start_up_rows() -> Iterator[list[str]]:
    commands = {
        "python -c pass": (sys.executable, "-c", "pass"),
        "import etmiss": (sys.executable, "-c", "import etmiss"),
        "etmiss --help": (*ETMISS, "--help"),
        "etmiss inspect": (*ETMISS, "inspect", ROOT / "data/hww_signal.root"),
    }
    for name, command in commands.items():
        yield [f"`{name}`", duration(min(measured(*command).seconds for _ in range(3)))]


def interface_rows(job: Path) -> Iterator[list[str]]:
    from distributed import LocalCluster

    def command_line(config: Path, *options: Any) -> Any:
        return measured(*ETMISS, "run", config, "--quiet", "--out", job.parent / "out", *options)

    def row(name: str, cores: int, usage: Any, compared: bool = True) -> list[str]:
        ratio = f"{usage.seconds / baseline.seconds:.2f}" if compared else ""
        return [name, f"{cores}", duration(usage.seconds), ratio, f"{usage.megabytes:,.0f} MB"]

    small = job.with_name("small.toml")
    text = job.read_text(encoding="utf-8").replace("bins = 20", "bins = 2\ntoys = 0")
    small.write_text(
        text.replace("[selection.cuts]", '[selection.cuts]\nfew = "entry % 900 == 0"'), "utf-8"
    )
    command_line(small, "--workers", 1)  # compiles

    baseline = measured(sys.executable, __file__, "--through", "api", job)
    yield row("bare API", CORES, baseline)
    yield row("command line", CORES, parallel := command_line(job, "--workers", CORES))
    yield row(
        "coffea, Futures", CORES, measured(sys.executable, __file__, "--through", "coffea", job)
    )
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=CORES, threads_per_worker=1, **loopback) as cluster:
        on_dask = command_line(job, "--scheduler", cluster.scheduler_address)
    yield row("command line, Dask", CORES, on_dask)
    serial = command_line(job, "--workers", 1)
    yield row(
        f"command line ({serial.seconds / parallel.seconds:.2f} × two cores' time)", 1, serial
    )
    yield row("command line, about 100 events", 1, command_line(small, "--workers", 1), False)
    yield row(
        "examples/hww.toml, with LSL", CORES, command_line(EXAMPLE, "--workers", CORES), False
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=1)
    parser.add_argument("--through", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.through:
        interface, config = arguments.through
        {"api": bare_api, "coffea": coffea}[interface](Path(config))
    else:
        print_table(["Start-up", "Time"], start_up_rows())
        with tempfile.TemporaryDirectory() as scratch:
            header = ["Interface", "Cores", "Time", "Time / bare API's", "Peak memory"]
            print_table(header, interface_rows(write_job(Path(scratch), arguments.copies)))
