"""The channels of ``[limit]`` and ``[lsl]``: further cuts, and the values that are kept."""

from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np

from etmiss import lsl
from etmiss.analysis._tables import Columns, EventTable, Key, evaluate
from etmiss.analysis.config import Config
from etmiss.selection import Selection

PRESET_FIELDS = ("jets", "met", "sum_et")
PRESET_LEPTONS = ("muons", "electrons")

# Keeps the user's names apart from the columns `row` and `weight`.
_VALUE = "value "


@dataclass(frozen=True)
class Region:
    """A channel. A histogram has bins for ±∞, but a distance needs ``finite`` values."""

    cuts: dict[str, str]
    values: dict[str, str]
    finite: bool
    preset: str | None = None

    @property
    def expressions(self) -> list[str]:
        return [*self.cuts.values(), *self.values.values()]

    def __call__(self, events: ak.Array, rows: np.ndarray) -> EventTable:
        masks: dict[str, Any] = {}
        values: Columns = {}
        if self.preset:
            preset, variables = lsl.preset(self.preset), lsl.preset_variables(events)
            masks = {
                f"{self.preset}: {label}": cut for label, cut in preset.cuts(variables).items()
            }
            values = {f"{name} [GeV]": ak.to_numpy(variables[name]) for name in preset.features}
        values |= {name: evaluate(text, events) for name, text in self.values.items()}
        stacked = np.array(list(values.values()))
        usable = (np.isfinite(stacked) if self.finite else ~np.isnan(stacked)).all(axis=0)
        last = "finite features" if self.finite else "observable is defined"
        selected = Selection(
            {label: _constant(mask) for label, mask in masks.items()}
            | self.cuts
            | {last: _constant(usable)}
        )(events)
        columns = {"row": rows, "weight": ak.to_numpy(events.weight)}
        columns |= {_VALUE + name: column for name, column in values.items()}
        passing = {name: column[selected.mask] for name, column in columns.items()}
        return EventTable(selected.cutflow, passing)


def _constant(mask: Any) -> Any:
    return lambda _events: mask


def values_of(columns: Columns) -> Columns:
    """A region's observable or features, by the user's names."""
    return {
        name.removeprefix(_VALUE): column
        for name, column in columns.items()
        if name.startswith(_VALUE)
    }


def observable(config: Config, channel: str) -> str | None:
    """What a channel of the limit histograms, or None where it only counts events."""
    assert config.limit is not None
    table = config.limit.channels[channel]
    return table.observable or (None if table.control else config.limit.observable)


def regions(config: Config) -> dict[Key, Region]:
    """Every channel of the config."""
    found = {}
    for name, channel in config.limit.channels.items() if config.limit else ():
        values = {"observable": observable(config, name) or "0"}
        found[Key("limit", name)] = Region(channel.cuts, values, finite=False)
    for name, search in config.lsl.searches.items() if config.lsl else ():
        found[Key("lsl", name)] = Region(search.cuts, search.features, True, search.preset)
    return found
