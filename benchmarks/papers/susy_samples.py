"""Generate the samples of the SUSY study into data/susy/. About 40 minutes of CPU.

    python benchmarks/papers/susy_samples.py

Finished pieces are kept in build/susy/, so an interrupted run goes on where it stopped.
"""

import contextlib
import zlib
from dataclasses import replace
from pathlib import Path

import awkward as ak
import numpy as np
from susy_slices import OUTSIDE, PROCESSES, SLICES, Slice

from etmiss import simulate

PIECES, SAMPLES, SPECTRA = Path("build/susy"), Path("data/susy"), Path("data/spectra")
SIGNAL_EVENTS = 2000
EXAMPLE_LUMINOSITY = 2
# Where the simulation is plentiful, the reference gets two events for each of the null sample.
_SHARES = {"ttbar_tail": (2, 1), "w_tail": (2, 1), "z_tail": (2, 1)}


def generated(name: str, process: simulate.Process, events: int) -> simulate.Sample:
    """The piece of this name, made first if need be, with a seed from the name."""
    path = PIECES / f"{name}.root"
    if not path.exists():
        seed, skim = zlib.crc32(name.encode()), simulate.skims.susy
        simulate.generate(process, events, seed=seed, skim=skim, truth=False).write(path)
        print(name, flush=True)
    return simulate.Sample.read(path)


def pool(label: str, part: Slice) -> simulate.Sample:
    """All the pieces of a slice, with a mark on the events of a tail."""
    pieces = [generated(f"{label}_{i}", part.process, part.events) for i in range(part.pieces)]
    sample = simulate.concatenate(pieces)
    print(f"{label}: {sample.cross_section:.4g} pb, {sample.luminosity:.3g} fb⁻¹")
    is_tail = np.full(len(sample.events), label.endswith("_tail"))
    return replace(sample, events=ak.with_field(sample.events, is_tail, "processTail"))


def rounded(events: ak.Array) -> ak.Array:
    """The jets' directions and masses to 11 bits, which makes the files a third smaller."""
    events = ak.Array(events)
    for name in ("eta", "phi", "mass"):
        half = ak.values_astype(events.Jet[name], np.float16)
        events["Jet", name] = ak.values_astype(half, np.float32)
    return events


def write_backgrounds() -> None:
    nulls = []
    for name in PROCESSES:
        parts = [
            pool(label, part).split(_SHARES.get(label, (1, 1)), seed=zlib.crc32(label.encode()))
            for label, part in SLICES.items()
            if part.name == name
        ]
        reference, null = map(simulate.mix, zip(*parts, strict=True))
        reference.write(SAMPLES / "reference" / f"{name}.root")
        null.write(SAMPLES / "null" / f"{name}.root")
        nulls.append(null)
    origin = {"luminosity": EXAMPLE_LUMINOSITY, "seed": 1, "from": "null"}
    drawn = simulate.pseudodata(nulls, EXAMPLE_LUMINOSITY, seed=1)
    simulate.write_events(SAMPLES / "pseudodata.root", drawn, origin)


def write_signals() -> None:
    for spectrum in sorted(SPECTRA.glob("*/*.slha")):
        model, point = spectrum.parent.name, spectrum.stem
        sample = generated(f"{model}_{point}", simulate.from_slha(spectrum), SIGNAL_EVENTS)
        replace(sample, events=rounded(sample.events)).write(SAMPLES / model / f"{point}.root")


if __name__ == "__main__":
    # The files record the spectra's paths, which should be the same on every machine.
    with contextlib.chdir(Path(__file__).parents[2]):
        write_signals()
        write_backgrounds()
        for label, part in OUTSIDE.items():
            pool(label, part).write(SAMPLES / "outside" / f"{label}.root")
