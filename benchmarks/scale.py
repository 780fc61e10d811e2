"""`etmiss run` on one file of 1 and of 10 million events, with a tight selection.

The run computes χ and a limit, and writes its report and a row for every input event. The baseline
only reads the same branches with uproot, in chunks.

python benchmarks/scale.py
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import awkward as ak
import numpy as np
import uproot
from _commands import ETMISS, measured
from _measure import ROOT, duration, print_table

SIZES = (1_000_000, 10_000_000)
BASKET = 50_000

CONFIG = f"""
luminosity = 30

[samples]
Higgs = {{ role = "signal", files = '{ROOT}/data/hww_signal.root' }}
WW = {{ role = "background", files = "large.root", cross_section = 100, sum_of_weights = 1e7 }}

[selection]
objects.muons = "pt > 10 and abs(eta) < 2.5 and iso < 0.06"
cuts = ["count(muons) == 2", "sum(muons.charge) == 0", "met.pt > 100", "invariant_mass(muons) < 25"]

[mem]
signal = "higgs_ww"
backgrounds = "ww"
visible = {{ "l+" = "muons[muons.charge > 0][0]", "l-" = "muons[muons.charge < 0][0]" }}

[limit]
bins = 5
"""

READ_ONLY = "import sys, uproot; [None for _ in uproot.iterate(sys.argv[1], step_size=200_000)]"


def write_events(path: Path, size: int) -> None:
    """The WW sample's events, drawn again and again with their momenta scaled at random."""
    random = np.random.default_rng(size)
    with uproot.open(ROOT / "data/hww_background.root") as source:
        pool = source["Events"].arrays(filter_name=["MET_p*", "genWeight", "Muon_*"], how="zip")
    with uproot.recreate(path) as file:
        for start in range(0, size, BASKET):
            drawn = pool[random.integers(len(pool), size=BASKET)]
            scale = random.normal(1, 0.03, BASKET).astype(np.float32)
            columns = {
                "run": np.ones(BASKET, np.uint32),
                "event": np.arange(start, start + BASKET),
                "genWeight": drawn.genWeight,
                "MET_pt": drawn.MET_pt * scale,
                "MET_phi": drawn.MET_phi,
                "Muon": ak.with_field(drawn.Muon, drawn.Muon.pt * scale, "pt"),
            }
            if start:
                file["Events"].extend(columns)
            else:
                file.mktree("Events", columns)


def rows(folder: Path) -> Iterator[list[str]]:
    config = folder / "large.toml"
    config.write_text(CONFIG, encoding="utf-8")
    run = (*ETMISS, "run", config, "--out", folder / "out", "--quiet", "--workers")
    for size in SIZES:
        write_events(folder / "large.root", size)
        if size == SIZES[0]:
            measured(*run, 1)  # compiles
        baseline = measured(sys.executable, "-c", READ_ONLY, f"{folder}/large.root:Events")
        usages = {f"etmiss run, {n} core{'s' * (n > 1)}": measured(*run, n) for n in (1, 2)}
        for name, usage in ({"uproot, reading only": baseline} | usages).items():
            yield [
                f"{size:,}",
                name,
                duration(usage.seconds),
                duration(usage.cpu_seconds),
                f"{usage.seconds / baseline.seconds:.1f}",
                f"{usage.megabytes:,.0f} MB",
            ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        header = ["Events", "Job", "Time", "CPU", "Time / uproot's", "Peak memory, all processes"]
        print_table(header, rows(Path(scratch)))
