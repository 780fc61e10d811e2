"""Assembling the array of events from evaluated columns."""

from collections.abc import Iterable, Mapping
from typing import Any

import awkward as ak
import numpy as np
from awkward.contents import Content, ListOffsetArray, NumpyArray, RecordArray
from numpy.typing import NDArray

import etmiss.kinematics  # noqa: F401  registers vector's behaviours
from etmiss.errors import ReadError
from etmiss.io._fields import choose_columns, why_absent
from etmiss.io._layout import Layout, branches_of
from etmiss.io._schemas import STANDARD_FIELDS
from etmiss.io._sources import Source

_RECORD = "EtmissEvents"
_FLOATS = ("pt", "eta", "phi", "px", "py", "pz", "mass", "energy", "weight", "sum_et")

Offsets = NDArray[np.int64]


class MissingFieldError(ReadError, AttributeError):
    """Also an AttributeError, so that ``hasattr(events, "met")`` works."""


class Events(ak.Array):  # type: ignore[misc]
    """An ``ak.Array`` that can say why a standard field is not there."""

    def __getattr__(self, name: str) -> Any:
        if name in STANDARD_FIELDS and name not in self.fields:
            reasons = self.attrs.get("etmiss_absent", {})
            raise MissingFieldError(reasons.get(name, f"{name!r} was not read; add it to fields="))
        return super().__getattr__(name)


ak.behavior["*", _RECORD] = Events


def read_events(
    path: str, source: Source, layout: Layout, fields: Iterable[str], start: int, stop: int
) -> ak.Array:
    """The fields of the entries from ``start`` to ``stop``."""
    groups, singles = choose_columns(layout, source.branches, fields)
    parts = {f"{group}.{part}": text for group in groups for part, text in groups[group].items()}
    values = layout.evaluate(source, singles | parts, start, stop)
    contents = {
        group: _objects(group, {part: values[f"{group}.{part}"] for part in names}, stop - start)
        for group, names in groups.items()
    }
    for name, text in singles.items():
        contents[name] = _single(name, values[name], stop - start)
        if contents[name].is_list:
            _refuse_misaligned(text, source, layout, groups)
    contents["entry"] = NumpyArray(np.arange(start, stop))
    absent = {
        name: f"{path}: {why_absent(layout, name)}"
        for name in STANDARD_FIELDS
        if name not in layout.fields
    }
    return ak.Array(_record(contents, stop - start, _RECORD), attrs={"etmiss_absent": absent})


def _refuse_misaligned(text: str, source: Source, layout: Layout, groups: Iterable[str]) -> None:
    """A list in the file's order would pair up wrongly with objects that have been sorted."""
    for branch in branches_of(text, source.branches):
        for group in groups:
            prefix = layout.prefixes.get(group)
            if prefix and branch.startswith(prefix):
                field = f"{group}.{branch.removeprefix(prefix)}"
                raise ReadError(f"{branch} is not in the pT order of the {group}; use {field}")


def _record(contents: Mapping[str, Content], length: int, name: str | None) -> Content:
    parameters = {"__record__": name} if name else None
    return RecordArray(list(contents.values()), list(contents), length, parameters=parameters)


def _single(name: str, value: Any, length: int) -> Content:
    if getattr(value, "ndim", 1) > 2 or getattr(value, "fields", None):
        return ak.values_astype(value, np.float64).layout
    offsets, numbers = flatten(name, value)
    content = NumpyArray(_widened(name, numbers if numbers.ndim else np.full(length, numbers)))
    return content if offsets is None else ListOffsetArray(ak.index.Index64(offsets), content)


def flatten(name: str, value: Any) -> tuple[Offsets | None, NDArray[Any]]:
    """The offsets of the lists, if it has lists, and the numbers."""
    if not isinstance(value, ak.Array):
        return None, np.asarray(value)
    layout, offsets = value.layout, None
    if layout.is_numpy and layout.purelist_depth > 1:
        layout = layout.to_RegularArray()
    if layout.is_list:
        layout = layout.to_ListOffsetArray64(True)
        offsets = layout.offsets.data
        layout = layout.content[: offsets[-1]]
    if layout.purelist_depth > 1 or layout.fields or layout.parameter("__array__"):
        raise ReadError(f"{name!r} must be a number for each event or object, not {value.type}")
    numbers = layout.to_backend_array()
    if np.ma.is_masked(numbers):
        return offsets, numbers.filled(False) if numbers.dtype == bool else (numbers * 1.0).filled(
            np.nan
        )
    return offsets, np.asarray(numbers)


def _widened(name: str, numbers: NDArray[Any]) -> NDArray[Any]:
    """float64 and int64, so that files agree and unsigned values don't wrap round."""
    if name != "charge" and (name in _FLOATS or numbers.dtype.kind == "f"):
        return numbers.astype(np.float64, copy=False)
    return numbers if numbers.dtype == bool else numbers.astype(np.int64, copy=False)


def _objects(group: str, values: Mapping[str, Any], length: int) -> Content:
    """Zip the parts. Lists of objects are filtered by ``where`` and ordered by falling pT."""
    flat = {part: flatten(f"{group}.{part}", value) for part, value in values.items()}
    offsets = next((own for own, _ in flat.values() if own is not None), None)
    size = length if offsets is None else int(offsets[-1])
    columns = {}
    for part, (own, numbers) in flat.items():
        if numbers.ndim == 0:
            numbers = np.broadcast_to(numbers, size)
        elif offsets is not None and own is None:
            numbers = np.repeat(numbers, np.diff(offsets))
        elif own is not offsets and not np.array_equal(own, offsets):  # type: ignore[arg-type]
            raise ReadError(f"{group}.{part} has other lengths than the rest of {group!r}")
        columns[part] = numbers
    is_momentum = "pt" in columns or "px" in columns
    rows = None
    if "where" in columns:
        if offsets is None:
            raise ReadError(
                f"{group}.where picks from a list, but {group!r} is one object an event"
            )
        rows = np.flatnonzero(columns.pop("where"))
        kept_before = np.zeros(size + 1, dtype=np.int64)
        kept_before[rows + 1] = 1
        offsets = np.cumsum(kept_before, out=kept_before)[offsets]
        size = len(rows)
    if is_momentum and offsets is not None:
        pt = columns["pt"] if "pt" in columns else _pt_squared(columns["px"], columns["py"])
        order = _falling_order(pt if rows is None else pt[rows], offsets)
        if order is not None:
            rows = order if rows is None else rows[order]
    contents = {
        part: NumpyArray(np.ascontiguousarray(_widened(part, x if rows is None else x.take(rows))))
        for part, x in columns.items()
    }
    dimensions = 4 if "eta" in columns or "pz" in columns else 2
    record = _record(contents, size, f"Momentum{dimensions}D" if is_momentum else None)
    return record if offsets is None else ListOffsetArray(ak.index.Index64(offsets), record)


def _pt_squared(px: NDArray[Any], py: NDArray[Any]) -> Any:
    return np.square(px, dtype=np.float64) + np.square(py, dtype=np.float64)


def _falling_order(key: NDArray[Any], offsets: Offsets) -> NDArray[np.intp] | None:
    """The permutation that sorts each list, NaN last, or None if all are sorted.

    Most files are sorted already, and ``ak.argsort`` takes longer than reading them.
    """
    misplaced = np.zeros(len(key) + 1, dtype=bool)
    misplaced[1:-1] = ~(key[1:] <= key[:-1])
    misplaced[offsets] = False
    if not misplaced.any():
        return None
    counts = np.diff(offsets)
    unsorted = np.logical_or.reduceat(misplaced, offsets[:-1])  # an empty list gives False
    starts, counts = offsets[:-1][unsorted], counts[unsorted]
    order = np.arange(len(key))
    for count in np.flatnonzero(np.bincount(counts)):
        first = starts[counts == count, np.newaxis]
        rows = first + np.arange(count)
        order[rows] = first + np.argsort(-key[rows], axis=1, kind="stable")
    return order
