"""Users' samples, checked and turned into float64 tables with the same columns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from etmiss.errors import InputError, LimitError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MAX_FEATURES = 32
MAX_EVENTS = 20_000_000


@dataclass(frozen=True)
class Sample:
    """Events as rows of features, and the number of data events that each stands for."""

    points: Floats
    weights: Floats

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Any) -> "Sample":
        return Sample(self.points[rows], self.weights[rows])

    def canonical_order(self) -> Integers:
        """An order of the events that depends neither on their order nor on their units."""
        order = np.argsort(self.points[:, 0])
        if np.all(np.diff(self.points[order, 0]) > 0):
            return order
        return np.lexsort((self.weights, *self.points.T[::-1]))


class Columns:
    """Reads samples into the same columns: by name where they have names, else by position."""

    def __init__(self, data: Any, reference: Any, features: Sequence[str] | None) -> None:
        if isinstance(features, str):
            features = [features]
        self._chosen = features is not None
        found = _names(reference) or _names(data) if features is None else list(features)
        if not found and not self._chosen:
            found = [f"x{i}" for i in range(_matrix(reference, "reference").shape[1])]
        if not found or len(set(found)) < len(found):
            raise InputError(f"features must name one or more different columns; got {found}")
        if len(found) > MAX_FEATURES:
            raise LimitError(
                f"{len(found):,} features are over the limit of {MAX_FEATURES}. "
                "Events must be rows and features columns"
            )
        self._keys = found
        self.names = tuple(map(str, found))

    def points(self, sample: Any, label: str) -> Floats:
        """The (events, features) table of a sample, which errors call `label`."""
        points = self._named(sample, label) if _names(sample) else _matrix(sample, label)
        if len(points) == 0:
            raise InputError(f"{label} is empty: loosen the selection or add events")
        if len(points) > MAX_EVENTS:
            raise LimitError(
                f"{label} has {len(points):,} events, over the limit of {MAX_EVENTS:,}"
            )
        if points.shape[1] != len(self.names):
            raise InputError(
                f"the columns don't match: {label} has {points.shape[1]}, "
                f"and there are {len(self.names)} features ({', '.join(self.names)})"
            )
        for name, column in zip(self.names, points.T, strict=True):
            if (bad := np.flatnonzero(~np.isfinite(column))).size:
                raise InputError(
                    f"feature {name!r} of {label} is NaN, missing or infinite in {bad.size:,} "
                    f"events, first in row {bad[0]}: select the events with finite values"
                )
        return points

    def sample(self, sample: Any, weights: Any, label: str) -> Sample:
        """A sample with its weights."""
        points = self.points(sample, label)
        return Sample(points, read_weights(weights, len(points), label))

    def _named(self, sample: Any, label: str) -> Floats:
        present = _names(sample)
        missing = set(self._keys) - set(present)
        if missing or (not self._chosen and len(present) > len(self._keys)):
            raise InputError(
                f"the columns don't match: {label} has {present}, and the features are "
                f"{self._keys}. Choose columns that all samples have with features=[...]"
            )
        columns = [_floats(sample[key], f"feature {key!r} of {label}") for key in self._keys]
        for key, column in zip(self._keys, columns, strict=True):
            if column.ndim != 1 or column.shape != columns[0].shape:
                raise InputError(f"feature {key!r} of {label} must have one number for each event")
        return np.column_stack(columns)


def read_weights(weights: Any, events: int, label: str) -> Floats:
    """One weight for each event, from one number or from an array."""
    values = _floats(weights, f"the weights of {label}")
    if values.shape not in {(), (events,)}:
        raise InputError(
            f"the weights of {label} must be one number, or one for each of its {events:,} "
            f"events; got shape {values.shape}"
        )
    values = np.full(events, values)
    if not np.all(np.isfinite(values)):
        raise InputError(f"the weights of {label} hold NaN, missing or infinite values")
    if values.sum() <= 0:
        raise InputError(f"the weights of {label} add up to {values.sum():g}, which is no yield")
    return values


def whole_number(value: Any, name: str, least: int, most: float = math.inf) -> int:
    """An integer option, checked against its range."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}; got {value!r}")
    if int(value) > most:
        raise LimitError(f"{name}={int(value):,} is over the limit of {most:,}")
    return int(value)


def positive_number(value: Any, name: str) -> float:
    """A finite option above zero."""
    if not isinstance(value, Real) or isinstance(value, bool) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a number above 0; got {value!r}")
    return float(value)


def largest_count(n_min: int, max_fraction: float, events: int) -> int:
    """The most reference events that a sphere may hold."""
    whole_number(n_min, "n_min", 1)
    if not 0 < max_fraction <= 1:
        raise InputError(f"max_fraction must be above 0 and at most 1; got {max_fraction!r}")
    n_max = math.floor(max_fraction * events)
    if n_max < n_min:
        raise InputError(
            f"the reference is too small for n_min={n_min}: max_fraction={max_fraction:g} of its "
            f"{events:,} events is {n_max}. Add events, lower n_min or raise max_fraction"
        )
    return n_max


def _names(sample: Any) -> list[Any]:
    if isinstance(sample, Mapping):
        return list(sample)
    if isinstance(sample, ak.Array):
        return list(sample.fields)
    if isinstance(sample, np.ndarray):
        return list(sample.dtype.names or ())
    return list(getattr(sample, "columns", ()))


def _matrix(sample: Any, label: str) -> Floats:
    points = _floats(sample, label)
    if points.ndim not in {1, 2}:
        raise InputError(f"{label} must have the shape (events, features); got {points.shape}")
    return points[:, None] if points.ndim == 1 else points


def _floats(values: Any, label: str) -> Floats:
    try:
        if isinstance(values, ak.Array):
            values = ak.to_numpy(values)
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{label} must hold numbers, equally many for each event") from error
