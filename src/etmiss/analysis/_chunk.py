"""The work on one chunk of one sample, wherever it runs."""

from typing import Any, NamedTuple

import awkward as ak
import numpy as np

from etmiss import io
from etmiss.analysis import _mem, _shifts
from etmiss.analysis._definitions import names_used
from etmiss.analysis._regions import PRESET_FIELDS, PRESET_LEPTONS, regions
from etmiss.analysis._tables import (
    COLLISIONS,
    IDENTIFIERS,
    Columns,
    EventTable,
    Key,
    Tables,
    evaluate,
)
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


def _process(task: Task) -> Tables:
    config, fields = task.config, _fields(task)
    events = task.chunk.read(fields)
    nominal = _Selected(task, events, None)
    tables = nominal.tables()
    if config.samples[task.sample].role == "data":
        tables[COLLISIONS] = nominal.collisions(_collision_numbers(task))
    for systematic, direction, change in config.variations(task.sample):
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

    def collisions(self, known: list[str]) -> EventTable:
        """The numbers that tell one collision from another, or 0 where the file has none."""
        zeros = np.zeros(len(self.rows), np.int64)
        numbers = {name: ak.to_numpy(self.events[name]) for name in known}
        columns = {
            "row": self.rows,
            "weight": zeros,
            **dict.fromkeys(IDENTIFIERS, zeros),
            **numbers,
        }
        return EventTable(self.cutflow, columns)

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
    cuts = table.cuts
    if any(each.cut for each in task.config.samples.values()):
        cuts = {"the sample's own cut": sample.cut or "true"} | cuts
    varied = change.define if change else {}
    # A varied definition takes the place of the nominal one; a new one comes before them all.
    new = {name: text for name, text in varied.items() if name not in table.define}
    define = new | table.define | varied
    if sample.role == "data":
        # Data lack the branches of the scale factors.
        unused = names_used(_scale_factors(task.config), define)
        unused -= names_used([*cuts.values(), *_later(task), *PRESET_LEPTONS], define)
        define = {name: text for name, text in define.items() if name not in unused}
    return Selection(cuts, objects=table.objects, define=define, weight=weight)


def _scale_factors(config: Config) -> list[str]:
    changes = [change for name in config.samples for *_, change in config.variations(name)]
    tables: list[Any] = [config.selection, *config.samples.values(), *changes]
    return [table.scale_factor for table in tables if table.scale_factor]


def _collision_numbers(task: Task) -> list[str]:
    """Those that a file of real data has. Simulation repeats its numbers from sample to sample."""
    file = task.chunk.file
    is_real = task.config.samples[task.sample].role == "data" and not file.options.data
    return [name for name in IDENTIFIERS if is_real and name in file.fields]


def _later(task: Task) -> list[str]:
    """The expressions that are evaluated on the selected events."""
    config, channels = task.config, regions(task.config).values()
    later = [text for region in channels for text in region.expressions]
    later += [*config.output.columns.values(), *_collision_numbers(task)]
    later += [each.scale_factor for *_, each in config.variations(task.sample) if each.scale_factor]
    if task.methods:
        later += task.methods.expressions
    if any(region.preset for region in channels):
        later += [*PRESET_FIELDS, *(x for x in PRESET_LEPTONS if x in task.chunk.file.fields)]
    return later


def _fields(task: Task) -> list[str]:
    """What must be read for the nominal events and every variation."""
    changes, later = [change for *_, change in task.config.variations(task.sample)], _later(task)
    fields = {"entry"}.union(
        *(_selection(task, change).fields_for(*later) for change in (None, *changes)),
        *(change.scale for change in changes),
    )
    return sorted(field for field in fields if not (task.methods and _mem.provides(field)))
