"""The shipped samples of the SUSY study, as selected events in a channel's features."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import awkward as ak
import numpy as np
from susy_slices import PROCESSES

import etmiss
from etmiss import lsl, simulate

SAMPLES = Path(__file__).parents[2] / "data" / "susy"
JET_PT = 50.0
PAPER_LUMINOSITY = 10
_ROLES = ("reference", "null")


@dataclass(frozen=True)
class Events:
    """Selected events. Their weights are the events expected, at 1 fb⁻¹ until scaled."""

    points: np.ndarray
    weights: np.ndarray
    process: np.ndarray
    is_tail: np.ndarray

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: np.ndarray | slice) -> "Events":
        return Events(*(column[rows] for column in vars(self).values()))

    def times(self, factor: float | np.ndarray) -> "Events":
        return replace(self, weights=self.weights * factor)

    def draw(self, random: np.random.Generator) -> np.ndarray:
        """The events of one experiment. Only weights above 1 make copies."""
        copies = (self.weights + random.random(len(self))).astype(int)
        return np.repeat(self.points, copies, axis=0)


def joined(parts: Sequence[Events]) -> Events:
    return Events(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@functools.cache
def selected(name: str, channel: str, energy_scale: float = 1.0) -> Events:
    """The events of data/susy/NAME.root that pass a channel's preselection."""
    path = SAMPLES / f"{name}.root"
    sample, events = simulate.Sample.read(path), etmiss.read(path)
    jets = events.jets * energy_scale
    events["jets"] = jets[jets.pt > JET_PT]
    events["met"] = events.met * energy_scale
    events["sum_et"] = events.sum_et * energy_scale
    mask, features = lsl.preset(channel).select(events)
    marked = "processTail" in sample.events.fields
    return Events(
        np.column_stack([ak.to_numpy(column) for column in ak.unzip(features)]),
        sample.weights(1.0)[mask],
        np.full(len(features), path.stem),
        ak.to_numpy(sample.events.processTail)[mask] if marked else np.ones(len(features), bool),
    )


def background(role: str, channel: str, energy_scale: float = 1.0) -> Events:
    """All processes of the ``reference`` or the ``null`` sample."""
    return joined([selected(f"{role}/{name}", channel, energy_scale) for name in PROCESSES])


def backgrounds(
    channel: str, luminosity: float, energy_scale: float = 1.0
) -> tuple[Events, Events]:
    """The reference and null samples at a luminosity.

    The tail slices hold most events with MET above 500 GeV. In those channels they stand for their
    whole process, since the few heavy events of the other slices would only add noise.
    """
    samples = [background(role, channel, energy_scale) for role in _ROLES]
    if channel != "one_lepton":
        both = joined([background(role, channel) for role in _ROLES])
        factor = {
            name: 1 / np.average(part.is_tail, weights=part.weights)
            for name in PROCESSES
            if len(part := both[both.process == name])
        }
        samples = [s.times(np.vectorize(factor.get)(s.process))[s.is_tail] for s in samples]
    reference, null = (sample.times(luminosity) for sample in samples)
    return reference, null
