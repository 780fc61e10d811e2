"""The selected events of every sample, normalised to expected events."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from etmiss.analysis._inputs import Input
from etmiss.analysis._regions import regions
from etmiss.analysis._tables import COLLISIONS, IDENTIFIERS, Columns, Key, Tables, concatenate
from etmiss.analysis.config import Config, Systematic
from etmiss.errors import ConfigError
from etmiss.selection import Cutflow

_FB_PER_PB = 1000.0


@dataclass(frozen=True, repr=False)
class SampleResult:
    """One sample after the selection. Weights are expected events.

    Attributes
    ----------
    normalisation
        The factor that the files' weights were multiplied by, usually σL / Σw.
    cutflow
        The cuts of ``[selection]``.
    channels
        The cutflow of each channel, which goes on from there, by names such as ``"limit main"``.
    events
        Columns with a row for each selected event. ``row`` counts through the sample's files.
    """

    role: str
    normalisation: float
    cutflow: Cutflow
    channels: dict[str, Cutflow]
    events: Columns

    def __repr__(self) -> str:
        last = self.cutflow[-1]
        return f"<SampleResult: {self.role}, {last.events} selected, yield {last.weight:.6g}>"

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, without the events."""
        return {
            "role": self.role,
            "normalisation": self.normalisation,
            "cutflow": self.cutflow.to_dict(),
            "channels": {name: cutflow.to_dict() for name, cutflow in self.channels.items()},
        }


class Samples:
    """The tables of all samples, with weights in expected events."""

    def __init__(
        self, config: Config, inputs: Mapping[str, Input], tables: Mapping[str, Tables]
    ) -> None:
        self.config = config
        self._factors = {
            name: _normalisation(config, name, inputs[name], tables[name]) for name in tables
        }
        self._tables = {
            name: {key: table.scaled(factor) for key, table in tables[name].items()}
            for name, factor in self._factors.items()
        }

    def columns(self, names: Iterable[str], key: Key) -> Columns:
        """The events of these samples together. One that a systematic spares stays nominal."""
        return concatenate([self._varied(name, key) for name in names])

    def overlap(self, method: str, channels: Iterable[str]) -> tuple[str, str] | None:
        """Two channels that share an event, if there are any."""
        for one, other in itertools.combinations(channels, 2):
            for tables in self._tables.values():
                rows = [tables[Key(method, channel)].columns["row"] for channel in (one, other)]
                if np.isin(rows[0], rows[1]).any():
                    return one, other
        return None

    def refuse_repeated_collisions(self) -> None:
        """Overlapping trigger streams, or a job that ran twice, would look like an excess."""
        if not (names := self.config.names("data")):
            return
        columns = self.columns(names, COLLISIONS)
        # Run 1 and event 0 are what pseudo-data and converters write for want of numbers.
        real = (columns["run"] > 1) & (columns["event"] != 0)
        numbers = np.column_stack([columns[name][real] for name in IDENTIFIERS])
        distinct, counts = np.unique(numbers, axis=0, return_counts=True)
        if len(distinct) < len(numbers) and np.ptp(distinct[:, 2]) > 0:
            run, _, event = distinct[counts > 1][0]
            raise ConfigError(
                f"{len(numbers) - len(distinct):,} selected data events are repeats, such as run "
                f"{run}, event {event}: remove a file that is there twice, or give one of two "
                'overlapping streams a cut, as in cut = "not HLT_IsoMu24"'
            )

    def misnormalised(self) -> Iterator[str]:
        """A note for each channel whose data are nowhere near the simulation."""
        names = self.config.names
        if self.config.blind or not (names("data") and names("background")):
            return
        for key in regions(self.config):
            data, background, signal = (
                sum(self._tables[name][key].cutflow[-1].weight for name in names(role))
                for role in ("data", "background", "signal")
            )
            nearest = min(max(data, background), background + signal)
            low, high = sorted((data, nearest))
            if high > 3 * low and (high - low) ** 2 > 5**2 * high:
                yield (
                    f"the {key.method} channel {key.channel!r} has {data:,.0f} data events for a "
                    f"background of {background:.4g}: check luminosity (fb⁻¹), cross_section (pb) "
                    "and sum_of_weights"
                )

    def has_effect(self, systematic: str) -> bool:
        """Whether it changes any event of any channel."""
        return self.config.systematics[systematic].up is None or any(
            not np.array_equal(column, tables[Key(key.method, key.channel)].columns[name])
            for tables in self._tables.values()
            for key, table in tables.items()
            if key.systematic == systematic
            for name, column in table.columns.items()
        )

    def spread(self, names: Sequence[str], key: Key, values: np.ndarray, column: str) -> None:
        """Add a column to the selected events, from its values for the events of a channel."""
        start = 0
        for name in names:
            selected, rows = self._tables[name][Key()].columns, self._varied(name, key)["row"]
            fill = np.nan if values.dtype.kind == "f" else -1
            target = selected.setdefault(column, np.full(len(selected["row"]), fill, values.dtype))
            target[np.searchsorted(selected["row"], rows)] = values[start : start + len(rows)]
            start += len(rows)

    def result(self, name: str) -> SampleResult:
        """What the user is given of one sample."""
        tables = self._tables[name]
        channels = {
            f"{key.method} {key.channel}": table.cutflow
            for key, table in tables.items()
            if key.channel and not key.systematic
        }
        role, selected = self.config.samples[name].role, tables[Key()]
        return SampleResult(role, self._factors[name], selected.cutflow, channels, selected.columns)

    def _varied(self, name: str, key: Key) -> Columns:
        tables = self._tables[name]
        if key in tables:
            return tables[key].columns
        nominal, systematic = (
            tables[Key(key.method, key.channel)],
            self.config.systematics[key.systematic],
        )
        if systematic.normalisation and name in self.config.affected(systematic):
            return nominal.scaled(_rate_factors(systematic)[key.direction]).columns
        return nominal.columns


def directions(systematic: Systematic) -> list[str]:
    """The variations that a systematic states. A missing ``down`` mirrors ``up``."""
    return ["up", "down"] if systematic.down or systematic.normalisation else ["up"]


def _rate_factors(systematic: Systematic) -> dict[str, float]:
    size = systematic.normalisation
    assert size is not None
    down, up = size if isinstance(size, list) else (1 - size, 1 + size)
    return {"down": down, "up": up}


def _normalisation(config: Config, name: str, source: Input, tables: Tables) -> float:
    if expected := config.samples[name].expected_events:
        selected = tables[Key()].cutflow[-1].weight
        if not selected > 0:
            raise ConfigError(
                f"sample {name!r} can't be scaled to expected_events: "
                f"its selected weight is {selected:g}"
            )
        return expected / selected
    if source.cross_section and source.sum_of_weights and config.luminosity:
        return source.cross_section * _FB_PER_PB * config.luminosity / source.sum_of_weights
    return 1.0
