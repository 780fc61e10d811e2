"""Running a per-event calculation over arrays of any kind, in batches and on several cores."""

import functools
import multiprocessing
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import Any, TypeAlias

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from etmiss._parallel import ordered_map, process_pool, worker_count
from etmiss.errors import InputError
from etmiss.mem._events import Columns

Calculation: TypeAlias = Callable[[Columns], NDArray[np.void]]
"""Gives a structured array with one row for each event."""

MOMENTUM = np.dtype([(name, np.float64) for name in ("E", "px", "py", "pz")])

_FIRST_BATCH, _LARGEST_BATCH = 4, 1024
_BATCH_SECONDS = 0.25
# Starting worker processes takes about a second, so short jobs stay here.
_SECONDS_WORTH_A_POOL = 3.0


def per_event(
    calculation: Calculation, columns: Columns, workers: int | None, executor: Executor | None
) -> Any:
    """The results as an awkward array, or for dask arrays a dask array."""
    keys, arrays = list(columns), list(columns.values())
    if hasattr(arrays[0], "map_partitions"):
        task = functools.partial(_on_arrays, calculation, keys, 1, None)
        return arrays[0].map_partitions(task, *arrays[1:], label="mem")
    return _on_arrays(calculation, keys, workers, executor, *arrays)


def _on_arrays(
    calculation: Calculation, keys: list[Any], workers: int | None, executor: Any, *arrays: Any
) -> ak.Array:
    if isinstance(arrays[0], ak.Array) and ak.backend(arrays[0]) == "typetracer":
        empty = [ak.typetracer.length_zero_if_typetracer(array) for array in arrays]
        results = _on_arrays(calculation, keys, 1, None, *empty)
        return ak.Array(results.layout.to_typetracer(forget_length=True))
    columns = {key: _numbers(key, array) for key, array in zip(keys, arrays, strict=True)}
    lengths = {name or "met": len(column) for (name, _), column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise InputError(f"each array needs one entry an event, but their lengths are {lengths}")
    batches = list(_in_batches(calculation, columns, workers, executor))
    return ak.Array(_layout(np.concatenate(batches)))


def _numbers(key: tuple[str | None, str], array: Any) -> NDArray[np.float64]:
    if getattr(array, "ndim", 0) > 1:
        raise InputError(
            f"{key[0] or 'met'} has a list for each event: choose one object, as with ak.firsts"
        )
    if isinstance(array, ak.Array):
        array = ak.materialize(array, highlevel=False).to_backend_array()
    return np.ma.filled(np.atleast_1d(array).astype(np.float64, copy=False), np.nan)


def _in_batches(
    calculation: Calculation, columns: Columns, workers: int | None, executor: Executor | None
) -> Iterator[NDArray[np.void]]:
    """Start here with growing batches, whose speed tells how to divide the rest."""
    count = len(next(iter(columns.values())))
    cores = worker_count(workers) if workers is not None or _is_main() else 1

    def batch(start: int, size: int) -> Columns:
        return {key: column[start : start + size] for key, column in columns.items()}

    yield calculation(batch(0, _FIRST_BATCH))
    done, size = _FIRST_BATCH, 4 * _FIRST_BATCH
    while done < count:
        started = time.perf_counter()
        yield calculation(batch(done, size))
        seconds_each = (time.perf_counter() - started) / size
        done += size
        settled = int(np.clip(_BATCH_SECONDS / seconds_each, 1, _LARGEST_BATCH))
        if settled > 8 * size:
            size *= 8
        elif executor or (cores > 1 and (count - done) * seconds_each > _SECONDS_WORTH_A_POOL):
            batches = (batch(start, settled) for start in range(done, count, settled))
            yield from ordered_map(calculation, batches, executor or process_pool(cores))
            return
        else:
            size = settled


def _is_main() -> bool:
    """In a worker of coffea or Dask, the other cores are busy already."""
    main_thread = threading.current_thread() is threading.main_thread()
    return main_thread and multiprocessing.parent_process() is None


def structured(count: int, fields: dict[str, Any]) -> NDArray[np.void]:
    """A structured array of the fields, which may be dictionaries in turn."""
    arrays = {
        name: structured(count, field) if isinstance(field, dict) else field
        for name, field in fields.items()
    }
    result = np.empty(count, [(name, x.dtype, x.shape[1:]) for name, x in arrays.items()])
    for name, array in arrays.items():
        result[name] = array
    return result


def _layout(array: NDArray[Any]) -> Any:
    names = array.dtype.names
    if names is None:
        return ak.contents.NumpyArray(np.ascontiguousarray(array))
    return ak.contents.RecordArray(
        [_layout(array[name]) for name in names],
        list(names),
        len(array),
        parameters={"__record__": "Momentum4D"} if array.dtype == MOMENTUM else None,
    )
