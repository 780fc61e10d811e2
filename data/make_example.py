"""Make the example that ships in the package: examples/hww.toml, at a third of its luminosity.

python data/make_example.py
"""

from pathlib import Path

import awkward as ak
import numpy as np
import uproot

ROOT = Path(__file__).parent.parent
TARGET = ROOT / "src/etmiss/analysis/examples/hww"
SHARE = 1 / 3


def thin(source: Path, target: Path, random: np.random.Generator) -> None:
    """Keep each event by chance, so that the pseudo-data stay Poisson, and drop unused branches."""
    with uproot.open(source) as old, uproot.recreate(target, compression=uproot.LZMA(9)) as new:
        tree = old["Events"]
        kept = random.random(tree.num_entries) < SHARE
        flat = tree.arrays(filter_name=["run", "luminosityBlock", "event", "genWeight", "MET_*"])
        muons = tree.arrays(filter_name="Muon_*", how="zip").Muon
        new.mktree(
            "Events", {name: flat[name][kept] for name in flat.fields} | {"Muon": muons[kept]}
        )
        if "Runs" in old:
            runs = old["Runs"].arrays()
            sums = {"genEventSumw": [ak.sum(runs.genEventSumw) * kept.mean()]}
            sums["crossSection"] = [runs.crossSection[0]]
            new.mktree("Runs", {name: np.array(value) for name, value in sums.items()})


if __name__ == "__main__":
    TARGET.mkdir(parents=True, exist_ok=True)
    generator = np.random.default_rng(0)
    for path in sorted((ROOT / "data").glob("hww_*.root")):
        thin(path, TARGET / path.name, generator)
    config = (ROOT / "examples/hww.toml").read_text(encoding="utf-8")
    config = config.replace('folder = "../data"\n', "").replace(
        "luminosity = 30", "luminosity = 10"
    )
    (TARGET / "hww.toml").write_text(config, encoding="utf-8")
