"""The work on one chunk of one sample, wherever it runs."""

from collections.abc import Iterator
from typing import NamedTuple

import awkward as ak
import numpy as np

from etmiss import io
from etmiss.analysis import _mem, _shifts
from etmiss.analysis._regions import PRESET_FIELDS, PRESET_LEPTONS, regions
from etmiss.analysis._tables import Columns, EventTable, Key, Tables, evaluate
from etmiss.analysis.config import Config, Variation
from etmiss.errors import EtmissError, InputError
from etmiss.selection import Selection

# The sample, the file and the first entry of a chunk.
Place = tuple[str, str, int]


class Task(NamedTuple):
    """A chunk, and all that a worker needs to know about it."""

    config: Config
    methods: _mem.Methods | None
    sample: str
    chunk: io.Chunk

    @property
    def place(self) -> Place:
        return self.sample, self.chunk.file.path, self.chunk.start


def process(task: Task) -> Tables:
    """Select the events, compute χ, and repeat what each systematic changes."""
    try:
        return _process(task)
    except EtmissError as error:
        path = task.chunk.file.path
        where = "" if path in str(error) else f"{path}: "
        raise type(error)(f"sample {task.sample!r}: {where}{error}") from error


def variations(config: Config, sample: str) -> Iterator[tuple[str, str, Variation]]:
    """The systematic, the direction and the change, for each variation of a sample."""
    for name, systematic in config.systematics.items():
        for direction, change in (("up", systematic.up), ("down", systematic.down)):
            if change and sample in config.affected(systematic):
                yield name, direction, change


def _process(task: Task) -> Tables:
    config, fields = task.config, _fields(task)
    events = task.chunk.read(fields)
    nominal = _Selected(task, events, None)
    tables = nominal.tables()
    for systematic, direction, change in variations(config, task.sample):
        selected = nominal
        if change.moves_events:
            source = task.chunk.read(fields, change.branches) if change.branches else events
            selected = _Selected(task, _shifts.scaled(source, change.scale), change)
        for key, table in selected.reweighted(change.scale_factor).items():
            tables[Key(key.method, key.channel, systematic, direction)] = table
    return tables


class _Selected:
    """The events that pass ``[selection]``, with χ, sorted into the channels."""

    def __init__(self, task: Task, events: ak.Array, change: Variation | None) -> None:
        self.config = task.config
        selected = _selection(task, change)(events)
        self.cutflow, self.rows = selected.cutflow, np.flatnonzero(selected.mask)
        self.mem_columns = task.methods.columns(selected.events) if task.methods else {}
        self.events = _with_columns(selected.events, self.mem_columns)
        self.channels = {
            key: region(self.events, self.rows) for key, region in regions(self.config).items()
        }

    def tables(self) -> Tables:
        columns = {"row": self.rows, "weight": ak.to_numpy(self.events.weight), **self.mem_columns}
        for name, text in self.config.output.columns.items():
            columns[name] = evaluate(text, self.events)
        return {Key(): EventTable(self.cutflow, columns), **self.channels}

    def reweighted(self, scale_factor: str | None) -> Tables:
        """The channels, with a further factor on each event's weight."""
        factors = evaluate(scale_factor or "1", self.events)
        tables = {}
        for key, (cutflow, columns) in self.channels.items():
            weights = columns["weight"] * factors[np.searchsorted(self.rows, columns["row"])]
            if not np.isfinite(weights).all():
                raise InputError(f"{scale_factor!r} is undefined or infinite for a selected event")
            tables[key] = EventTable(cutflow, columns | {"weight": weights})
        return tables


def _with_columns(events: ak.Array, columns: Columns) -> ak.Array:
    fields = dict(zip(events.fields, ak.unzip(events), strict=True))
    return ak.zip(fields | columns, depth_limit=1) if columns else events


def _selection(task: Task, change: Variation | None) -> Selection:
    table, sample = task.config.selection, task.config.samples[task.sample]
    factors = filter(None, ("weight", table.scale_factor, sample.scale_factor))
    # The line break ends a comment in the user's expression.
    weight = None if sample.role == "data" else " * ".join(f"({factor}\n)" for factor in factors)
    varied = change.define if change else {}
    # A varied definition takes the place of the nominal one; a new one comes before them all.
    new = {name: text for name, text in varied.items() if name not in table.define}
    define = new | table.define | varied
    return Selection(table.cuts, objects=table.objects, define=define, weight=weight)


def _fields(task: Task) -> list[str]:
    """What must be read for the nominal events and every variation."""
    config, channels = task.config, regions(task.config).values()
    changes = [change for *_, change in variations(config, task.sample)]
    later = [text for region in channels for text in region.expressions]
    later += config.output.columns.values()
    later += [change.scale_factor for change in changes if change.scale_factor]
    if task.methods:
        later += task.methods.expressions
    if any(region.preset for region in channels):
        later += [
            *PRESET_FIELDS,
            *(name for name in PRESET_LEPTONS if name in task.chunk.file.fields),
        ]
    fields = {"entry"}.union(
        *(_selection(task, change).fields_for(*later) for change in (None, *changes)),
        *(change.scale for change in changes),
    )
    return sorted(field for field in fields if not (config.mem and _mem.provides(field)))
