"""Merging neighbouring cells until each bin has a background that can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyhf

from etmiss.stats._checks import Floats, Indices
from etmiss.stats._templates import Axis

_ATTRIBUTE = "etmiss_binning"


@dataclass(frozen=True)
class Binning:
    """How the cells of a channel's templates (underflow, bins, overflow) form the model's bins."""

    starts: Indices  # the first cell of each bin
    axis: Axis

    def merge(self, cells: Floats) -> Floats:
        return np.add.reduceat(cells, self.starts, axis=-1)

    @property
    def has_control(self) -> bool:
        """Whether the underflow is a bin of its own."""
        return len(self.starts) > 1 and bool(self.starts[1] == 1)

    @property
    def merged_edges(self) -> Floats:
        """The edges of the model's bins. The flow cells reach to infinity when they stand alone."""
        n_cells = self.axis.n_cells
        edges = np.arange(n_cells - 1.0) if self.axis.edges is None else self.axis.edges
        inner = edges[self.starts[1:] - 1]
        first = -np.inf if self.has_control else edges[0]
        last = np.inf if self.starts[-1] == n_cells - 1 else edges[-1]
        return np.concatenate([[first], inner, [last]])


def merged_starts(columns: Floats, is_sound: Callable[[Floats], bool]) -> Indices:
    """The first cell of each bin, such that the sum of every bin's columns is sound.

    Cells are gathered from the signal-like end, and any left over join the last bin made.
    """
    starts: list[int] = []
    sums: list[Floats] = []
    gathered = np.zeros(len(columns))
    for cell in reversed(range(columns.shape[1])):
        gathered = gathered + columns[:, cell]
        if is_sound(gathered):
            starts.append(cell)
            sums.append(gathered)
            gathered = np.zeros(len(columns))
    # Negative weights in the leftover can spoil the bin that takes them.
    while starts:
        gathered = gathered + sums.pop()
        starts.pop()
        if is_sound(gathered):
            break
    return np.array([0, *reversed(starts)])


def attach(model: pyhf.Model, binnings: dict[str, Binning]) -> None:
    """Keep the binning with the model, so that data can be given in their original bins."""
    setattr(model, _ATTRIBUTE, binnings)


def is_built_here(model: pyhf.Model) -> bool:
    return hasattr(model, _ATTRIBUTE)


def binnings_of(model: pyhf.Model) -> dict[str, Binning]:
    """The binning of each channel, in the model's order. Other models' bins are taken as given."""
    attached: dict[str, Binning] = getattr(model, _ATTRIBUTE, {})
    return {
        channel: attached.get(channel) or Binning(np.r_[0, 2 : n + 1], Axis.plain(n))
        for channel, n in model.config.channel_nbins.items()
    }
