"""Parquet files with one column a branch, through pyarrow."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import awkward as ak
import numpy as np

from etmiss.io._sources.base import Source, as_lists

_BATCH = 2**16
_BUFFER = 2**20


class ParquetSource(Source):
    """Reads in batches and remembers its place, because one row group may hold the whole file."""

    container = "Parquet"

    def __init__(self, stream: BinaryIO) -> None:
        import pyarrow.parquet

        self._file = pyarrow.parquet.ParquetFile(
            stream, buffer_size=_BUFFER, pre_buffer=False, page_checksum_verification=True
        )
        metadata = self._file.metadata
        sizes = (metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))
        self._group_starts = [0, *itertools.accumulate(sizes)]
        self._schema = self._file.schema_arrow
        self.entries = metadata.num_rows
        self.branches = set(self._schema.names)
        self._names: list[str] = []
        self._batches: Iterator[Any] = iter(())
        self._batch: Any = ()
        self._batch_start = 0

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, ak.Array]:
        import pyarrow

        parts = list(self._slices(list(names), start, stop))
        return {
            name: _to_awkward(
                pyarrow.chunked_array(
                    [part[name] for part in parts], self._schema.field(name).type
                ).combine_chunks()
            )
            for name in names
        }

    def _slices(self, names: list[str], start: int, stop: int) -> Iterator[Any]:
        group = bisect.bisect_right(self._group_starts, start) - 1
        on_the_way = self._batch_start <= start
        on_the_way &= self._group_starts[group] <= self._batch_start + len(self._batch)
        if names != self._names or not on_the_way:
            groups = range(group, len(self._group_starts) - 1)
            self._batches = self._file.iter_batches(_BATCH, groups, names, use_threads=False)
            self._names, self._batch, self._batch_start = names, (), self._group_starts[group]
        while start < stop:
            end = self._batch_start + len(self._batch)
            if start < end:
                yield self._batch.slice(start - self._batch_start, stop - start)
                start = end
            else:
                self._batch, self._batch_start = next(self._batches), end


def _to_awkward(column: Any) -> ak.Array:
    """Without the option types that Parquet gives every column: a null number becomes NaN."""
    column = getattr(column, "storage", column)
    if not hasattr(column, "value_lengths"):
        return ak.Array(column.to_numpy(zero_copy_only=False))
    values = column.flatten()
    values = getattr(values, "storage", values).to_numpy(zero_copy_only=False)
    return as_lists(np.asarray(column.value_lengths().fill_null(0)), values)
