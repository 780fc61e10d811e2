"""Parquet files, through pyarrow. The fields of records are branches with dotted names."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import awkward as ak
import numpy as np

from etmiss.io._sources.base import Source

_BATCH = 2**16
_BUFFER = 2**20


class ParquetSource(Source):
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
        self._columns: dict[str, _Column] = {}
        self.entries = metadata.num_rows
        self.branches: dict[str, tuple[str, ...]] = {
            ".".join(path): path for field in self._schema for path in _leaves(field)
        }

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, ak.Array]:
        import pyarrow

        columns = {}
        for top in {self.branches[name][0] for name in names}:
            column = self._columns.setdefault(top, _Column(self._file, self._group_starts, top))
            pieces = pyarrow.chunked_array(column.rows(start, stop), self._schema.field(top).type)
            columns[top] = pieces.combine_chunks()
        paths = {name: self.branches[name] for name in names}
        return {name: ak.Array(_layout(columns[path[0]], path[1:])) for name, path in paths.items()}


class _Column:
    """Reads in batches and remembers its place, because one row group may hold the whole file."""

    def __init__(self, file: Any, group_starts: list[int], name: str) -> None:
        self._file, self._group_starts, self._name = file, group_starts, name
        self._coming: Iterator[Any] = iter(())
        self._held: list[tuple[int, Any]] = []
        self._begin = self._end = -1

    def rows(self, start: int, stop: int) -> list[Any]:
        if start == stop:
            return []
        group = bisect.bisect_right(self._group_starts, start) - 1
        if start < self._begin or self._end < self._group_starts[group]:
            groups = range(group, len(self._group_starts) - 1)
            self._coming = self._file.iter_batches(_BATCH, groups, [self._name], use_threads=False)
            self._held, self._end = [], self._group_starts[group]
        self._begin = start
        self._held = [(first, batch) for first, batch in self._held if first + len(batch) > start]
        while self._end < stop:
            batch = next(self._coming)[self._name]
            if self._end + len(batch) > start:
                self._held.append((self._end, batch))
            self._end += len(batch)
        return [
            batch[max(start - first, 0) : stop - first]
            for first, batch in self._held
            if first < stop
        ]


def _leaves(field: Any) -> list[tuple[str, ...]]:
    import pyarrow

    kind = getattr(field.type, "storage_type", field.type)
    while hasattr(kind, "value_field"):
        kind = getattr(kind.value_type, "storage_type", kind.value_type)
    if not pyarrow.types.is_struct(kind):
        return [(field.name,)]
    return [(field.name, *path) for part in kind for path in _leaves(part)]


def _layout(column: Any, path: tuple[str, ...]) -> Any:
    """Without the option types that Parquet gives every column: null is NaN, or an empty list."""
    column = getattr(column, "storage", column)
    if hasattr(column.type, "value_field"):
        offsets = np.zeros(len(column) + 1, dtype=np.int64)
        np.cumsum(column.value_lengths().fill_null(0).to_numpy(), out=offsets[1:])
        return ak.contents.ListOffsetArray(
            ak.index.Index64(offsets), _layout(column.flatten(), path)
        )
    if path:
        return _layout(column.flatten()[column.type.get_field_index(path[0])], path[1:])
    if column.type == "bool":
        column = column.fill_null(False)
    return ak.to_layout(column.to_numpy(zero_copy_only=False))
