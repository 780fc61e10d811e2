"""Simulated events with their normalisation, and the NanoAOD-style files that hold them."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import uproot

from etmiss.errors import InputError, ReadError

FORMAT_VERSION = 1
_PROVENANCE = "etmiss_simulate"
_TRUTH = ("genWeight", "Parton", "GenNeutrino", "Preview_", "process")
_RUNS = {
    "genEventCount": "generated",
    "genEventSumw": "sum_of_weights",
    "crossSection": "cross_section",
    "crossSectionError": "cross_section_error",
}


@dataclass(frozen=True)
class Sample:
    """The events that passed the skim, and what normalises them.

    Attributes
    ----------
    events
        Records with NanoAOD's names: ``Muon``, ``Jet``, ``MET_pt``, ``genWeight`` and so on.
    generated, sum_of_weights
        The number of events and the sum of their ``genWeight``, before the skim.
    cross_section, cross_section_error
        In pb, before the skim, with branching ratios and generator cuts included.
    provenance
        The settings and seeds that made the events.
    """

    events: ak.Array = field(repr=False)
    generated: int
    sum_of_weights: float
    cross_section: float
    cross_section_error: float
    provenance: Any = field(default=None, repr=False)

    def weights(self, luminosity: float) -> np.ndarray:
        """The events expected in ``luminosity`` fb⁻¹ for each stored event."""
        scale = 1000.0 * luminosity * self.cross_section / self.sum_of_weights
        return scale * np.asarray(self.events.genWeight, dtype=np.float64)

    @property
    def luminosity(self) -> float:
        """The luminosity in fb⁻¹ that as many unweighted events would stand for."""
        return self.generated / self.cross_section / 1000.0

    def split(self, shares: Sequence[float], seed: int) -> list["Sample"]:
        """Independent samples of the same process, with sizes in the given proportions."""
        fractions = np.array(shares) / sum(shares)
        part = np.random.default_rng(seed).choice(len(shares), len(self.events), p=fractions)
        return [
            dataclasses.replace(
                self,
                events=self.events[part == index],
                generated=round(self.generated * fraction),
                sum_of_weights=self.sum_of_weights * fraction,
            )
            for index, fraction in enumerate(fractions.tolist())
        ]

    def write(self, path: str | Path) -> None:
        """Write the trees ``Events`` and ``Runs``."""
        runs = {branch: np.array([getattr(self, name)]) for branch, name in _RUNS.items()}
        write_events(path, self.events, self.provenance, runs)

    @classmethod
    def read(cls, path: str | Path) -> "Sample":
        """Read a file that `write` made."""
        try:
            with Path(path).open("rb") as handle, uproot.open(handle) as file:
                stored = json.loads(file[_PROVENANCE])
                if stored["version"] != FORMAT_VERSION:
                    raise ValueError(f"it has format version {stored['version']}")
                runs = {name: file["Runs"][key].array()[0].item() for key, name in _RUNS.items()}
                events = _grouped(file["Events"].arrays(how=dict))
        except (OSError, KeyError, ValueError) as error:
            cause = str(error).splitlines()[0]
            raise ReadError(f"{path} is no sample that etmiss simulated: {cause}") from error
        return cls(events, provenance=stored["provenance"], **runs)


def concatenate(samples: Sequence[Sample]) -> Sample:
    """One sample from several runs of the same process with different seeds."""
    generated = sum(sample.generated for sample in samples)
    share = np.array([sample.generated / generated for sample in samples])
    return Sample(
        _joined([sample.events for sample in samples]),
        generated=generated,
        sum_of_weights=sum(sample.sum_of_weights for sample in samples),
        cross_section=float(share @ [sample.cross_section for sample in samples]),
        cross_section_error=float(np.linalg.norm(share * [s.cross_section_error for s in samples])),
        provenance=[sample.provenance for sample in samples],
    )


def mix(samples: Sequence[Sample]) -> Sample:
    """One sample of several processes, with ``genWeight`` in pb."""
    parts = [
        ak.with_field(sample.events, sample.weights(1e-3).astype(np.float32), "genWeight")
        for sample in samples
    ]
    total = sum(sample.cross_section for sample in samples)
    return Sample(
        _joined(parts),
        generated=sum(sample.generated for sample in samples),
        sum_of_weights=total,
        cross_section=total,
        cross_section_error=float(np.linalg.norm([s.cross_section_error for s in samples])),
        provenance=[sample.provenance for sample in samples],
    )


def pseudodata(samples: Sequence[Sample], luminosity: float, seed: int) -> ak.Array:
    """A Poisson draw of ``luminosity`` fb⁻¹ from the samples: shuffled, with no truth or weight.

    No event is used twice, so each sample must hold more than that luminosity.
    """
    rng = np.random.default_rng(seed)
    parts = []
    for number, sample in enumerate(samples, start=1):
        weights = sample.weights(luminosity)
        if any(
            sample.provenance and sample.provenance == s.provenance for s in samples[: number - 1]
        ):
            raise InputError(f"sample {number} repeats an earlier one: same settings and seed")
        if (weights < 0).any():
            raise InputError(f"sample {number} has negative weights, which can't be drawn")
        largest = weights.max(initial=0.0)
        count = rng.poisson(largest * sample.generated)
        if largest > 1 or count > sample.generated:
            raise InputError(
                f"sample {number} holds {luminosity / largest:.3g} fb⁻¹, too little for a draw of "
                f"{luminosity:g} fb⁻¹; generate more events"
            )
        # A Poisson number of the generated events, of which the first are taken as the stored.
        rows = rng.choice(sample.generated, count, replace=False)
        rows = rows[rows < len(weights)]
        drawn = sample.events[rows[rng.random(len(rows)) * largest < weights[rows]]]
        parts.append(drawn[[name for name in drawn.fields if not name.startswith(_TRUTH)]])
    events = _joined(parts)
    return numbered(events[rng.permutation(len(events))])


def numbered(events: ak.Array) -> ak.Array:
    """The events with ``run``, ``luminosityBlock`` and ``event`` numbers."""
    index = np.arange(len(events), dtype=np.uint64)
    numbers = {
        "run": np.ones(len(events), dtype=np.uint32),
        "luminosityBlock": (index // 1000 + 1).astype(np.uint32),
        "event": index + 1,
    }
    others = {name: events[name] for name in events.fields if name not in numbers}
    return ak.zip(numbers | others, depth_limit=1)


def write_events(
    path: str | Path, events: ak.Array, provenance: Any, runs: dict[str, Any] | None = None
) -> None:
    """Write a file that appears only once it is whole. Without ``runs`` it reads as data."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    columns = {name: ak.to_packed(events[name]) for name in events.fields}
    try:
        with (
            partial.open("w+b") as handle,
            uproot.recreate(handle, compression=uproot.ZSTD(9)) as f,
        ):
            tree = f.mktree("Events", {name: x.type.content for name, x in columns.items()})
            if len(events):
                tree.extend(columns)
            if runs:
                f.mktree("Runs", {name: x.dtype for name, x in runs.items()}).extend(runs)
            f[_PROVENANCE] = json.dumps({"version": FORMAT_VERSION, "provenance": provenance})
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _joined(parts: Sequence[ak.Array]) -> ak.Array:
    if any(part.type.content != parts[0].type.content for part in parts):
        raise InputError("the samples have different branches; make them with the same options")
    return numbered(ak.concatenate(parts))


def _grouped(branches: dict[str, ak.Array]) -> ak.Array:
    """``nMuon``, ``Muon_pt``, ... back into a collection ``Muon``."""
    columns: dict[str, Any] = {}
    for name, values in branches.items():
        if values.ndim == 2:
            collection, _, member = name.partition("_")
            columns.setdefault(collection, {})[member] = values
        elif f"{name[1:]}_pt" not in branches:
            columns[name] = values
    fields = {name: ak.zip(x) if isinstance(x, dict) else x for name, x in columns.items()}
    return ak.zip(fields, depth_limit=1)
