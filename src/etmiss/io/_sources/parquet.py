"""Parquet files, through pyarrow. The fields of records are branches with dotted names."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import awkward as ak
import numpy as np

from etmiss.errors import ReadError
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

        arrays = {}
        for name in names:
            top, *path = self.branches[name]
            column = self._columns.setdefault(top, _Column(self._file, self._group_starts, top))
            pieces = column.rows(start, stop) or [pyarrow.nulls(0, self._schema.field(top).type)]
            arrays[name] = ak.Array(_layout(pieces, path))
        return arrays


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


def _layout(pieces: list[Any], path: list[str]) -> Any:
    """Without the option types that Parquet gives every column: null is NaN, or an empty list."""
    pieces = [getattr(piece, "storage", piece) for piece in pieces]
    kind = pieces[0].type
    if hasattr(kind, "value_field"):
        lengths = (piece.value_lengths().fill_null(0).to_numpy() for piece in pieces)
        offsets = np.concatenate([[0], *lengths], dtype=np.int64)
        content = _layout([piece.flatten() for piece in pieces], path)
        return ak.contents.ListOffsetArray(ak.index.Index64(offsets.cumsum(out=offsets)), content)
    if path:
        index = kind.get_field_index(path[0])
        return _layout([piece.flatten()[index] for piece in pieces], path[1:])
    if str(kind) == "bool":
        pieces = [piece.fill_null(False) for piece in pieces]
    numbers = [piece.to_numpy(zero_copy_only=False) for piece in pieces]
    dtype = np.result_type(*numbers)
    if dtype.kind not in "biuf":
        raise ReadError(f"a column of {kind} can't be read; only numbers can")
    return ak.contents.NumpyArray(
        np.concatenate(numbers, dtype=np.float64 if dtype.kind == "f" else dtype)
    )
