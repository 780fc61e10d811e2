"""What is kept of the events: for each region and variation, a cutflow and some columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import awkward as ak
import numpy as np

from etmiss.errors import InputError
from etmiss.selection import Cutflow, Expression

Columns = dict[str, np.ndarray]


# Not a named tuple, which Dask would turn into a plain one where it is a dict's key.
@dataclass(frozen=True)
class Key:
    """Which events a table holds. The defaults are the nominal ones that pass ``[selection]``."""

    method: str = ""  # "limit" or "lsl"
    channel: str = ""
    systematic: str = ""
    direction: str = ""  # "up" or "down"


IDENTIFIERS = ("run", "lumi", "event")
# The table of those numbers, for the selected data.
COLLISIONS = Key("collisions")


class EventTable(NamedTuple):
    """The events that pass. Their columns include ``row``, in the input, and ``weight``."""

    cutflow: Cutflow
    columns: Columns

    def scaled(self, factor: float) -> "EventTable":
        """With every weight multiplied by ``factor``."""
        weights = {"weight": self.columns["weight"] * factor}
        return EventTable(self.cutflow.scaled(factor), self.columns | weights)


Tables = dict[Key, EventTable]


def concatenate(parts: Sequence[Columns]) -> Columns:
    """The rows of all parts, in order."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def join(chunks: Sequence[Tables]) -> Tables:
    """The tables of a sample from those of its chunks, with rows counted through the sample."""
    firsts = np.cumsum([0, *(chunk[Key()].cutflow[0].events for chunk in chunks)])
    joined = {}
    for key in chunks[0]:
        tables = [chunk[key] for chunk in chunks]
        parts = [
            table.columns | {"row": table.columns["row"] + first}
            for table, first in zip(tables, firsts, strict=False)
        ]
        cutflow = sum((table.cutflow for table in tables[1:]), tables[0].cutflow)
        joined[key] = EventTable(cutflow, concatenate(parts))
    return joined


def evaluate(text: str, events: Any) -> np.ndarray:
    """One float for each event: NaN where the expression is undefined."""
    value = Expression(text)(events)
    if value.ndim > 1 or value.fields:
        raise InputError(
            f"{text!r} must be one number for each event, such as jets[0].pt or sum(jets.pt)"
        )
    column: np.ndarray = np.ma.filled(ak.to_numpy(value).astype(np.float64), np.nan)
    return column
