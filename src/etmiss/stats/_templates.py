"""Reading histograms and arrays as rows of cells: underflow, bins, overflow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import hist
import numpy as np

from etmiss.errors import InputError
from etmiss.stats._checks import MAX_BINS, Flags, Floats, check_size, floats

DEFAULT_CHANNEL = "main"
_PLAIN_LABEL = "Bin"


@dataclass(frozen=True)
class Template:
    """``variances`` is ``None`` where they were not kept, and ``edges`` for a plain array."""

    what: str
    values: Floats
    variances: Floats | None
    edges: Floats | None
    label: str
    kept_flow: tuple[bool, bool]  # whether it has an underflow and an overflow

    @property
    def filled_flow(self) -> Flags:
        filled: Flags = self.values[[0, -1]] != 0
        return filled


@dataclass(frozen=True)
class Axis:
    """What the templates of one channel share."""

    n_cells: int
    edges: Floats | None
    label: str
    kept_flow: Flags  # the flow cells that every template has
    filled_flow: Flags  # those in which any has events

    @classmethod
    def plain(cls, n_bins: int) -> Self:
        return cls(n_bins + 2, None, _PLAIN_LABEL, np.zeros(2, bool), np.zeros(2, bool))

    def check(self, template: Template) -> None:
        """Refuse a template whose cells don't count the same events as the channel's."""
        what, size = template.what, len(template.values)
        if size != self.n_cells:
            raise InputError(f"{what} has {size - 2} bins, but its channel has {self.n_cells - 2}")
        if self.edges is not None and template.edges is not None:
            slack = 1e-6 * np.nan_to_num(np.diff(self.edges).min(), posinf=0)
            if not np.allclose(template.edges, self.edges, rtol=0, atol=slack):
                raise InputError(f"{what} has other bin edges than the rest of its channel")
        for side, name in enumerate(("underflow", "overflow")):
            if self.filled_flow[side] and not template.kept_flow[side]:
                raise InputError(
                    f"{what} has no {name}, where the rest of its channel has events; "
                    "pass it as a histogram with flow bins"
                )
            if template.filled_flow[side] and not self.kept_flow[side]:
                raise InputError(
                    f"{what} has events in the {name}, which the rest of its channel lacks; "
                    "give all as histograms with flow bins, or all without"
                )


def by_channel(what: str, given: Any, default: str = DEFAULT_CHANNEL) -> dict[str, Template]:
    """The templates of one sample, from a histogram, an array, or a mapping of channels to them."""
    if not isinstance(given, Mapping):
        return {default: read_template(what, given)}
    check_names("channel", given)
    return {name: read_template(f"{what} in channel {name!r}", h) for name, h in given.items()}


def check_names(what: str, names: Any) -> None:
    for name in names:
        if not (isinstance(name, str) and name):
            raise InputError(f"the name of a {what} must be text; got {name!r}")


def read_template(what: str, given: Any) -> Template:
    if hasattr(given, "axes"):
        template = _from_histogram(what, hist.Hist(given))
    else:
        values = np.pad(floats(what, given), 1)
        template = Template(what, values, np.zeros_like(values), None, _PLAIN_LABEL, (False, False))
    check_size(f"bins in {what}", len(template.values) - 2, MAX_BINS)
    for cell in np.flatnonzero(~np.isfinite(template.values)):
        raise InputError(f"{what} is {template.values[cell]} in {cell_name(cell, template.values)}")
    if template.variances is not None:
        for cell in np.flatnonzero(~np.isfinite(template.variances) | (template.variances < 0)):
            raise InputError(f"{what} has no valid variance in {cell_name(cell, template.values)}")
    return template


def cell_name(cell: np.intp, cells: Floats) -> str:
    return {0: "the underflow", len(cells) - 1: "the overflow"}.get(int(cell), f"bin {cell - 1}")


def _from_histogram(what: str, histogram: hist.Hist[Any]) -> Template:
    if histogram.ndim != 1 or histogram.kind != "COUNT":
        raise InputError(f"{what} must be a histogram of counts with one axis")
    axis = histogram.axes[0]
    if not axis.traits.ordered:
        raise InputError(f"{what} has a category axis; give each category as a channel")
    kept_flow = axis.traits.underflow, axis.traits.overflow
    missing_flow = [int(not kept) for kept in kept_flow]
    values = np.pad(histogram.values(flow=True).astype(float), missing_flow)
    variances = histogram.variances(flow=True)
    # Without Weight storage hist reports the contents as variances, which only counts can be.
    counted = (values >= 0) & (values == np.round(values))
    if variances is None or not (histogram.storage_type is hist.storage.Weight or counted.all()):
        return Template(what, values, None, axis.edges, axis.label, kept_flow)
    variances = np.pad(variances, missing_flow)
    return Template(what, values, variances, axis.edges, axis.label, kept_flow)
