"""Applying a NumPy formula to columns of any nesting, whether eager, virtual or dask."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import awkward as ak
import numpy as np

from etmiss.errors import InputError

Formula = Callable[..., tuple[Any, ...]]


def elementwise(
    formula: Formula, columns: Sequence[Any], *, none_as_nan: bool = False
) -> tuple[Any, ...]:
    """Broadcast the columns, and give ``formula`` their numbers as flat float64 arrays.

    One call through awkward costs as much as a whole formula on thousands of events, so formulas
    are written in NumPy and wrapped once.
    """
    lazy = [column for column in columns if hasattr(column, "map_partitions")]
    if lazy:
        task = functools.partial(_as_record, formula, none_as_nan)
        record = lazy[0].map_partitions(task, *columns[1:], label="kinematics")
        return tuple(record[field] for field in record.fields)
    if not any(isinstance(column, ak.Array) for column in columns):
        return _evaluate(formula, columns)
    flat = [_flat_numbers(column, none_as_nan) for column in columns]
    if all(numbers is not None and len(numbers) == len(columns[0]) for numbers in flat):
        return tuple(ak.Array(ak.contents.NumpyArray(out)) for out in _evaluate(formula, flat))
    results = _on_leaves(formula, columns)
    if none_as_nan:
        return tuple(ak.fill_none(result, np.nan, axis=-1) for result in results)
    return results


def _evaluate(formula: Formula, columns: Sequence[Any]) -> tuple[Any, ...]:
    with np.errstate(all="ignore"):  # NaN in, NaN out: the selection reports it
        return formula(*(np.asarray(column, dtype=np.float64) for column in columns))


def _flat_numbers(column: Any, none_as_nan: bool) -> Any:
    """The column as a NumPy array, or None if that would lose its structure."""
    if not isinstance(column, ak.Array):
        return None
    layout = column.layout
    if layout.purelist_depth > 1 or not layout.backend.nplike.known_data:
        return None
    if layout.is_option and not none_as_nan:
        return None
    numbers = ak.materialize(layout, highlevel=False).to_backend_array()
    return np.ma.filled(numbers.astype(np.float64, copy=False), np.nan)


def _on_leaves(formula: Formula, columns: Sequence[Any]) -> tuple[Any, ...]:
    def at_leaves(layouts: Any, **_: Any) -> Any:
        layouts = layouts if isinstance(layouts, list | tuple) else [layouts]
        if not all(leaf.is_numpy or leaf.is_unknown for leaf in layouts):
            return None
        if layouts[0].backend.nplike.known_data:
            results = _evaluate(formula, [ak.to_numpy(leaf) for leaf in layouts])
            return tuple(map(ak.contents.NumpyArray, results))
        # dask is tracing which branches to read.
        for leaf in layouts:
            ak.typetracer.touch_data(leaf)
        results = _evaluate(formula, [np.empty(0)] * len(layouts))
        return tuple(ak.contents.NumpyArray(out).to_typetracer(True) for out in results)

    try:
        results = ak.transform(at_leaves, *columns, broadcast_parameters_rule="none")
    except ValueError as error:
        shapes = ", ".join(dict.fromkeys(str(ak.type(column)) for column in columns))
        raise InputError(f"the arrays don't describe the same events: {shapes}") from error
    return results if isinstance(results, tuple) else (results,)


def _as_record(formula: Formula, none_as_nan: bool, *columns: Any) -> Any:
    results = elementwise(formula, columns, none_as_nan=none_as_nan)
    return ak.zip({f"_{index}": result for index, result in enumerate(results)}, depth_limit=1)
