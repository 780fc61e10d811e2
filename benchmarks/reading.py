"""Reading each format against its bare library, and kinematics and cuts against vector.

    python benchmarks/reading.py [--largest EVENTS] [--only TEXT] [--files ROOT_FILE ...]

The files are made up, and hold only the branches that are read. Times are CPU times with opening
and detection included. The baselines leave the columns as stored: float32, unsorted, and in MeV.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import awkward as ak
import numpy as np
import uproot
from _measure import duration, in_new_process, peak_megabytes, print_table, timed

import etmiss
from etmiss import kinematics
from etmiss.selection import Expression, Selection

SEED = 20
BASKET = 25_000  # events
MEANS = {"muon": 1.5, "electron": 0.5, "jet": 4.0}


def objects(rng, n, mean, *, ordered=True, unit=1.0):
    counts = rng.poisson(mean, n)
    size = counts.sum()
    pt, eta, phi = 5 + rng.exponential(40, size), rng.normal(0, 1.2, size), rng.uniform(-3, 3, size)
    if ordered:
        pt = pt[np.argsort(np.repeat(np.arange(n), counts) - pt / 1e4)]
    mass = rng.uniform(0, 1, size)
    energy = np.hypot(pt * np.cosh(eta), mass)
    parts = {"pt": pt, "mass": mass, "energy": energy}
    parts |= {"px": pt * np.cos(phi), "py": pt * np.sin(phi), "pz": pt * np.sinh(eta)}
    parts = {name: x * unit for name, x in parts.items()} | {"eta": eta, "phi": phi}
    parts = {name: np.float32(x) for name, x in parts.items()}
    parts |= {"charge": np.int32(rng.choice([-1, 1], size))}
    return ak.unflatten(ak.zip(parts | {"type": np.int32(rng.choice([11, 13], size))}), counts)


def named(collection, **parts):
    return ak.zip({name: collection[part] for name, part in parts.items()})


def per_event(rng, n, *names, unit=1.0):
    return {
        name: np.float32(rng.uniform(1, 3 if "phi" in name.lower() else 80 * unit, n))
        for name in names
    }


def three_collections(rng, n, names, charge, parts, unit=1.0):
    return {
        name: named(
            objects(rng, n, mean, unit=unit),
            **parts,
            **({} if kind == "jet" else {charge: "charge"}),
        )
        for name, (kind, mean) in zip(names, MEANS.items(), strict=True)
    }


def nanoaod(rng, n):
    parts = {name: name for name in ("pt", "eta", "phi", "mass")}
    lists = three_collections(rng, n, ("Muon", "Electron", "Jet"), "charge", parts)
    return lists | per_event(rng, n, "MET_pt", "MET_phi", "MET_sumEt", "genWeight")


def cartesian(rng, n):
    parts = {"Px": "px", "Py": "py", "Pz": "pz", "E": "energy"}
    lists = three_collections(rng, n, ("Muon", "Electron", "Jet"), "Charge", parts)
    return lists | per_event(rng, n, "MET_px", "MET_py", "EventWeight")


def delphes(rng, n):
    parts = {"PT": "pt", "Eta": "eta", "Phi": "phi"}
    lists = three_collections(rng, n, ("Muon", "Electron", "Jet"), "Charge", parts)
    singles = {"MissingET": ("MET", "Phi"), "ScalarHT": ("HT",), "Event": ("Weight",)}
    return lists | {
        k: ak.unflatten(ak.zip(per_event(rng, n, *v)), np.ones(n, int)) for k, v in singles.items()
    }


def physlite(rng, n):
    names = [f"Analysis{name}AuxDyn" for name in ("Muons", "Electrons", "Jets")]
    lists = three_collections(rng, n, names, "charge", {p: p for p in ("pt", "eta", "phi")}, 1e3)
    return lists | {
        "EventInfoAuxDyn": ak.unflatten(
            ak.zip(per_event(rng, n, "mcEventWeights")), np.ones(n, int)
        )
    }


def atlas(rng, n, energy, met, unit, ordered):
    parts = {"pt": "pt", "eta": "eta", "phi": "phi", energy: "energy"}
    leptons, jets = (objects(rng, n, mean, ordered=ordered, unit=unit) for mean in (2, 4))
    lists = {
        "lep": named(leptons, **parts, charge="charge", type="type"),
        "jet": named(jets, **parts),
    }
    return lists | per_event(rng, n, met, "met_phi", "mcWeight", unit=unit)


def flat(columns):
    return {
        f"{name}_{part}".rstrip("_"): column[part] if part else column
        for name, column in columns.items()
        for part in getattr(column, "fields", [""])
    }


def write_ttree(make, path, rng, n, separator="_", compression=uproot.ZLIB(1)):  # noqa: B008
    columns = make(rng, n)
    types = {name: ak.type(column).content for name, column in columns.items()}
    with uproot.recreate(path, compression=compression) as file:
        tree = file.mktree("Events", types, field_name=lambda *names: separator.join(names))
        for start in range(0, n, BASKET):
            tree.extend({name: x[start : start + BASKET] for name, x in columns.items()})


def write_rntuple(path, rng, n):
    table = ak.Array(flat(nanoaod(rng, n)))
    with uproot.recreate(path, compression=uproot.ZSTD(5)) as file:
        events = file.mkrntuple("Events", table.layout.form)
        for start in range(0, n, BASKET):
            events.extend(table[start : start + BASKET])


def write_parquet(path, rng, n):
    ak.to_parquet(ak.Array(flat(nanoaod(rng, n))), path, extensionarray=False)


def write_lhe(path, rng, n):
    lines = [
        '<LesHouchesEvents version="3.0">',
        "<init>",
        "2212 2212 6500 6500 0 0 1 1 3 1",
        "1 0 1 1",
        "</init>",
    ]
    for event in rng.normal(0, 40, (n, 6, 3)):
        lines += ["<event>", "6 1 1.0 91.0 0.0078 0.118"]
        for pdg_id, p in zip((13, -11, 12, -14, 21, 1), event, strict=True):
            lines += [
                f"{pdg_id} 1 0 0 0 0 {p[0]:.9e} {p[1]:.9e} {p[2]:.9e} {(p @ p) ** 0.5:.9e} 0 0 9"
            ]
        lines += ["</event>"]
    path.write_text("\n".join([*lines, "</LesHouchesEvents>"]))


def write_lhco(path, rng, n):
    with path.open("w") as file:
        for number, event in enumerate(rng.uniform(0, 3, (n, 6, 3)).tolist()):
            print(0, number, 0, file=file)
            for row, (kind, (eta, phi, pt)) in enumerate(
                zip((1, 2, 4, 4, 4, 6), event, strict=True)
            ):
                print(f"{row + 1} {kind} {eta:.3f} {phi:.3f} {30 * pt:.2f} 0 1 0 0 0 0", file=file)


def with_uproot(path):
    with uproot.open(path) as file:
        # Not the counters, which etmiss doesn't need either.
        return file["Events"].arrays(filter_name="/^[^n]/")


def with_awkward(path):
    return ak.from_parquet(path)


def with_pylhe(path):
    import pylhe

    return pylhe.to_awkward(pylhe.LHEFile.fromfile(path, with_attributes=False).events)


def with_numpy(path):
    with path.open() as file:
        return np.loadtxt(line for line in file if not line.startswith("0"))


class Format(NamedTuple):
    write: object
    baseline: object = with_uproot
    share: float = 1.0  # of the largest size


FORMATS = {
    "NanoAOD TTree": Format(partial(write_ttree, nanoaod)),
    "NanoAOD TTree, LZ4": Format(partial(write_ttree, nanoaod, compression=uproot.LZ4(1))),
    "NanoAOD RNTuple": Format(write_rntuple),
    "NanoAOD Parquet": Format(write_parquet, with_awkward),
    "Delphes": Format(partial(write_ttree, delphes, separator=".")),
    "ATLAS 2020": Format(
        partial(write_ttree, partial(atlas, energy="E", met="met_et", unit=1e3, ordered=True))
    ),
    "ATLAS 2025, unsorted": Format(
        partial(write_ttree, partial(atlas, energy="e", met="met", unit=1, ordered=False))
    ),
    "PHYSLITE": Format(partial(write_ttree, physlite, separator=".")),
    "Cartesian": Format(partial(write_ttree, cartesian)),
    "LHE": Format(write_lhe, with_pylhe, 0.04),
    "LHCO": Format(write_lhco, with_numpy, 0.2),
}


def compared(name, n, ours, theirs, baseline, repeats=7):
    """Calls alternate, so that both see the same machine."""
    ours()
    peak = peak_megabytes()
    times = [(timed(ours)[0], timed(theirs)[0]) for _ in range(repeats if n <= 30_000 else 3)]
    mine, other = np.min(times, axis=0)
    return (
        name,
        f"{n:,}",
        duration(mine),
        baseline,
        duration(other),
        f"{mine / other:.2f}",
        f"{peak:.0f}",
    )


def write_files(name, paths):
    for n, path in paths.items():
        FORMATS[name].write(path, np.random.default_rng(SEED), n)


def time_files(name, paths):
    baseline = FORMATS[name].baseline
    library = baseline.__name__.removeprefix("with_")
    return [
        compared(name, n, partial(etmiss.read, path), partial(baseline, path), library)
        for n, path in paths.items()
    ]


def reading_rows(names, largest):
    for name in names:
        most = int(largest * FORMATS[name].share)
        with tempfile.TemporaryDirectory() as folder:
            paths = {n: Path(folder, f"{n}.events") for n in (1, 100, most // 10, most)}
            in_new_process(write_files, name, paths)
            yield from in_new_process(time_files, name, paths)


def time_own_file(path):
    info, read = etmiss.io.inspect(path), etmiss.read(path).fields
    texts = [text for field, text in info.layout.columns.items() if field.split(".")[0] in read]
    names = {name for text in texts for name in Expression(text).fields}

    def bare():
        with uproot.open(path) as file:
            return file[info.tree].arrays(filter_name=names.__contains__)

    name = f"{info.format} {info.container}"
    return compared(name, info.entries, partial(etmiss.read, path), bare, "uproot", repeats=3)


def time_kinematics(n):
    rng = np.random.default_rng(SEED)

    def momenta(mean):
        parts = ak.values_astype(objects(rng, n, mean)[["pt", "eta", "phi", "mass"]], np.float64)
        return ak.with_name(parts, "Momentum4D")

    jets, muons = momenta(4), momenta(2)
    a, b = ak.firsts(muons), ak.firsts(muons[:, 1:])
    met = ak.zip(
        {"pt": rng.exponential(40, n), "phi": rng.uniform(-3, 3, n)}, with_name="Momentum2D"
    )
    events = ak.Array({"muons": muons, "jets": jets, "met": met, "weight": rng.normal(1, 1, n)})
    cuts = ["count(muons) == 2", "muons[0].pt > 25", "met.pt > 30"]

    def transverse_mass():
        pair = a + b
        return np.sqrt(
            (np.hypot(pair.pt, pair.mass) + met.pt) ** 2 - (pair.to_Vector2D() + met).pt2
        )

    def circularity():
        px, py = jets.px, jets.py
        xx, yy, xy = (ak.sum(product, axis=1) for product in (px * px, py * py, px * py))
        return 1 - np.sqrt((xx - yy) ** 2 + 4 * xy**2) / (xx + yy)

    def isolation():
        muon, jet = ak.unzip(ak.cartesian([muons, jets], nested=True))
        return (
            ak.sum(jet.pt * (muon.deltaR(jet) < np.minimum(0.3, 10 / muon.pt)), axis=2) / muons.pt
        )

    def cutflow():
        good, passing, yields = muons[muons.pt > 10], True, []
        for cut in (ak.num(good) == 2, ak.firsts(good.pt) > 25, met.pt > 30):
            passing = passing & ak.fill_none(cut, False)
            yields += [ak.sum(events.weight[passing]), ak.sum(events.weight[passing] ** 2)]
        return ak.to_packed(ak.with_field(events, good, "muons")[passing]), yields

    cases = {
        "invariant_mass": (lambda: kinematics.invariant_mass(a, b), lambda: (a + b).mass),
        "transverse_mass": (lambda: kinematics.transverse_mass([a, b], met), transverse_mass),
        "missing_momentum": (
            lambda: kinematics.missing_momentum(jets),
            lambda: -ak.sum(jets.to_Vector2D(), axis=1),
        ),
        "circularity": (lambda: kinematics.circularity(jets), circularity),
        "isolation": (lambda: kinematics.isolation(muons, jets), isolation),
        "Selection": (partial(Selection(cuts, objects={"muons": "pt > 10"}), events), cutflow),
    }
    with np.errstate(all="ignore"):
        return [compared(name, n, *calls, "vector, awkward") for name, calls in cases.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--largest", type=int, default=300_000, help="events in the largest input")
    parser.add_argument("--only", default="", help="part of a format's name, or 'kinematics'")
    parser.add_argument("--files", nargs="+", help="time these ROOT files instead")
    options = parser.parse_args()
    header = ["Events", "etmiss", "Baseline", "Its time", "Time ratio", "Peak MB"]
    if options.files:
        print_table(["Format", *header], (in_new_process(time_own_file, f) for f in options.files))
        return
    if names := [name for name in FORMATS if options.only in name]:
        print_table(["Format", *header], reading_rows(names, options.largest))
    if options.only in "kinematics":
        sizes = (1, 100, options.largest // 10, options.largest)
        rows = (row for n in sizes for row in in_new_process(time_kinematics, n))
        print_table(["Function", *header], rows)


if __name__ == "__main__":
    main()
