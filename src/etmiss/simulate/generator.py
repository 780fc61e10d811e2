"""Running Pythia 8 and a detector, in independently seeded pieces."""

import dataclasses
import functools
import importlib.metadata
import importlib.util
import sys
from collections.abc import Callable, Iterator
from typing import Any

import awkward as ak
import numpy as np
from tqdm import tqdm

from etmiss._parallel import ordered_map, process_pool, worker_count
from etmiss.errors import InputError, LimitError, MissingDependencyError
from etmiss.simulate import _particles, veto
from etmiss.simulate.detector import DETECTORS, stored
from etmiss.simulate.process import Process, require_whole_lhe
from etmiss.simulate.sample import Sample, concatenate

Skim = Callable[[ak.Array], ak.Array]

MAX_EVENTS = 100_000_000
PIECE_SIZE = 10_000
_BATCH_SIZE = 500
_LARGEST_PYTHIA_SEED = 900_000_000
_PB_PER_MB = 1e9
_DEFAULTS = ("Print:quiet = on", "SLHA:verbose = 0", "PartonLevel:MPI = off")
_NO_SHOWER = (
    "PartonLevel:ISR = off",
    "PartonLevel:FSR = off",
    "PartonLevel:Remnants = off",
    "HadronLevel:all = off",
    "Check:event = off",
)


def generate(
    process: Process,
    events: int | None = None,
    *,
    seed: int = 1,
    detector: str = "lhc",
    skim: Skim | None = None,
    truth: bool = True,
    workers: int | None = None,
    progress: bool = False,
) -> Sample:
    """Generate events and pass them through a detector.

    Parameters
    ----------
    process
        One of `BUILT_IN`, a result of `from_slha` or `from_lhe`, or your own.
    events
        How many to generate, before the skim: by default 10,000, or all of an LHE file.
    seed
        With the other settings it fixes the events, whatever the number of workers.
    detector
        ``"lhc"``, ``"ideal"`` or ``"partons"``.
    skim
        Takes the events and returns which of them to keep.
    truth
        Whether to keep ``Parton``, ``GenNeutrino`` and, with a veto, ``Preview_*``.
    workers
        Processes to use: all cores by default, and with 1 only this one.
    progress
        Whether to show a progress bar on a terminal.
    """
    if not all(map(importlib.util.find_spec, ("pythia8mc", "fastjet"))):
        raise MissingDependencyError("simulation needs: pip install 'etmiss[simulate]'")
    if events is not None and events > MAX_EVENTS:
        raise LimitError(f"one run makes at most {MAX_EVENTS:,} events; got {events:,}")
    if events is None:
        events = sys.maxsize if process.lhe else PIECE_SIZE
    if events < 1 or seed < 0:
        raise InputError(f"events must be positive and seed not negative; got {events}, {seed}")
    if detector not in DETECTORS:
        raise InputError(f"no detector {detector!r}; choose from {', '.join(DETECTORS)}")
    if process.veto and (process.lhe or detector == "partons"):
        raise InputError("a veto needs a process of Pythia's own, and a detector with showers")

    size = events if process.lhe else PIECE_SIZE
    tasks = [((seed, start), min(size, events - start)) for start in range(0, events, size)]
    run = functools.partial(_piece, process, detector, skim, truth)
    pool = process_pool(workers) if min(worker_count(workers), len(tasks)) > 1 else None
    results = ordered_map(run, tasks, pool)
    pieces = list(tqdm(results, total=len(tasks), unit="piece", disable=not progress or None))

    provenance = {
        "pythia8mc": importlib.metadata.version("pythia8mc"),
        "detector": detector,
        "seed": seed,
        **dataclasses.asdict(process),
    }
    return dataclasses.replace(concatenate(pieces), provenance=provenance)


def _piece(
    process: Process,
    detector: str,
    skim: Skim | None,
    truth: bool,
    task: tuple[tuple[int, int], int],
) -> Sample:
    seed, count = task
    rng = np.random.default_rng(seed)
    pythia = _configured(process, detector, int(rng.integers(1, _LARGEST_PYTHIA_SEED)))
    hooks = veto.attach(process.veto, pythia) if process.veto else None
    if not pythia.init():
        raise InputError(f"Pythia could not start; set 'Print:quiet = off' to see why. {process}")
    kept, generated, sum_of_weights = [], 0, 0.0
    for batch in _batches(pythia, process, count):
        record = batch.prt
        events = DETECTORS[detector](_particles.final_state(record, pythia.particleData), rng)
        weights = np.asarray(batch.info.weights[:, 0], dtype=np.float32)
        events["genWeight"] = weights
        if truth and hooks:
            keys = record.p["px"][:, veto.FIRST_OUTGOING].tolist()
            previews = np.array([hooks.previews[key] for key in keys], dtype=np.float32)
            for name, values in zip(veto.Preview._fields, previews.T, strict=True):
                events[f"Preview_{name}"] = values
        if truth:
            events["Parton"] = stored(_particles.hard_process(record), "pdgId")
            events["GenNeutrino"] = stored(_particles.prompt_neutrinos(record), "pdgId")
        kept.append(ak.to_packed(events[skim(events)] if skim else events))
        generated += len(weights)
        sum_of_weights += float(weights.sum(dtype=np.float64))
    info = pythia.infoPython()
    cross_section, error = info.sigmaGen() * _PB_PER_MB, info.sigmaErr() * _PB_PER_MB
    return Sample(ak.concatenate(kept), generated, sum_of_weights, cross_section, error)


def _configured(process: Process, detector: str, seed: int) -> Any:
    import pythia8mc  # type: ignore[import-not-found]

    pythia = pythia8mc.Pythia("", False)
    pt_hat = process.veto.pt_hat if process.veto else 0.0
    for line in (
        *_DEFAULTS,
        *(_NO_SHOWER if detector == "partons" else ()),
        f"Beams:eCM = {process.sqrt_s}",
        *process.settings,
        *([f"PhaseSpace:pTHatMin = {pt_hat}"] if pt_hat > 0 else []),
        "Random:setSeed = on",
        f"Random:seed = {seed}",
    ):
        if not pythia.readString(line, False):
            raise InputError(f"Pythia does not know the setting {line!r}")
    # In a line of settings, a path would end at its first space.
    for setting, path in (("SLHA:file", process.slha), ("Beams:LHEF", process.lhe)):
        if path:
            pythia.settings.word(setting, path)
    return pythia


def _batches(pythia: Any, process: Process, count: int) -> Iterator[ak.Array]:
    """Batches of events, made up to the count where Pythia gave up on some."""
    made = 0
    while made < count:
        batch = pythia.nextBatch(min(count - made, _BATCH_SIZE))
        made += len(batch)
        if len(batch):
            yield batch
        if process.lhe and pythia.infoPython().atEndOfFile():
            require_whole_lhe(process.lhe)
            count = made
        if not made:
            raise InputError(f"Pythia made no event; set 'Print:quiet = off' to see why. {process}")
