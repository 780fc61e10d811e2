"""Reading histograms and arrays as rows of cells: underflow, bins, overflow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import hist
import numpy as np

from etmiss.errors import InputError
from etmiss.stats._checks import MAX_BINS, Floats, check_size, floats

DEFAULT_CHANNEL = "main"


@dataclass(frozen=True)
class Template:
    """``variances`` is ``None`` where they were not kept, and ``edges`` for a plain array."""

    what: str
    values: Floats
    variances: Floats | None
    edges: Floats | None
    label: str

    def check_same_bins(self, size: int, edges: Floats | None) -> None:
        if len(self.values) != size:
            raise InputError(
                f"{self.what} has {len(self.values) - 2} bins, but its channel has {size - 2}"
            )
        if edges is not None and self.edges is not None:
            slack = 1e-6 * np.diff(edges).min()
            if not np.allclose(self.edges, edges, rtol=0, atol=slack if slack < np.inf else 0):
                raise InputError(f"{self.what} has other bin edges than the rest of its channel")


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
        template = Template(what, values, np.zeros_like(values), None, "Bin")
    check_size(f"bins in {what}", len(template.values) - 2, MAX_BINS)
    for cell in np.flatnonzero(~np.isfinite(template.values)):
        raise InputError(f"{what} is {template.values[cell]} in {cell_name(cell, template.values)}")
    if template.variances is not None:
        for cell in np.flatnonzero(~np.isfinite(template.variances) | (template.variances < 0)):
            raise InputError(f"{what} has no valid variance in {cell_name(cell, template.values)}")
    return template


def cell_name(cell: int, cells: Floats) -> str:
    return {0: "the underflow", len(cells) - 1: "the overflow"}.get(cell, f"bin {cell - 1}")


def _from_histogram(what: str, histogram: hist.Hist[Any]) -> Template:
    if histogram.ndim != 1 or histogram.kind != "COUNT":
        raise InputError(f"{what} must be a histogram of counts with one axis")
    axis = histogram.axes[0]
    if not axis.traits.ordered:
        raise InputError(f"{what} has a category axis; give each category as a channel")
    missing_flow = int(not axis.traits.underflow), int(not axis.traits.overflow)
    values = np.pad(histogram.values(flow=True).astype(float), missing_flow)
    variances = histogram.variances(flow=True)
    # Without Weight storage hist reports the contents as variances, which only counts can be.
    counted = (values >= 0) & (values == np.round(values))
    if variances is None or not (histogram.storage_type is hist.storage.Weight or counted.all()):
        return Template(what, values, None, axis.edges, axis.label)
    return Template(what, values, np.pad(variances, missing_flow), axis.edges, axis.label)
