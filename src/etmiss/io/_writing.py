"""Per-event output: a friend TTree or a Parquet file, with one row for each input event."""

import re
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import awkward as ak
import numpy as np
import uproot
from numpy.typing import ArrayLike, NDArray

from etmiss.errors import InputError, MissingDependencyError
from etmiss.io._paths import File

_FORMAT = "etmiss per-event output, version 1"
_MISSING = {"f": np.nan, "i": -1, "b": False}

Columns = dict[str, NDArray[Any]]


def spread(columns: Any, mask: ArrayLike, fill: Mapping[str, float] | None = None) -> Columns:
    """Flat columns with one row for each input event, from those of the selected events.

    Parameters
    ----------
    columns
        Records or a dict, with one row for each selected event.
    mask
        For each input event, whether it was selected.
    fill
        By column, the value for the other events. The defaults are NaN, -1 and False.

    Examples
    --------
    >>> spread({"log_chi": [1.5], "status": [0]}, [False, True])
    {'log_chi': array([nan, 1.5]), 'status': array([-1,  0])}
    """
    selected = np.asarray(mask, dtype=bool)
    count = np.count_nonzero(selected)
    result = {}
    for name, values in _flattened(columns).items():
        if len(values) != count:
            raise InputError(f"{name!r} has {len(values)} rows, but {count} events were selected")
        values = _signed(values)
        missing = (fill or {}).get(name, _MISSING[values.dtype.kind])
        result[name] = np.full(len(selected), missing, values.dtype)
        result[name][selected] = values
    return result


def _signed(values: Any) -> Any:
    return values.astype(np.int64) if values.dtype.kind == "u" else values


def _flattened(columns: Any, prefix: str = "") -> Columns:
    """NumPy columns with names that ROOT can use: ``mass["W+"]`` becomes ``mass_W_plus``."""
    flat: Columns = {}
    for key in columns if isinstance(columns, Mapping) else columns.fields:
        name = prefix + _branch_name(key)
        value = columns[key] if isinstance(columns[key], Mapping) else ak.Array(columns[key])
        if isinstance(value, Mapping) or value.fields:
            found = _flattened(value, f"{name}_")
        else:
            found = {name: _numbers(name, value)}
        if clash := found.keys() & flat.keys():
            raise InputError(f"two columns would both be called {min(clash)!r}; rename one")
        flat |= found
    return flat


def _branch_name(name: str) -> str:
    name = re.sub(r"\+$", "_plus", re.sub("-$", "_minus", name)).replace("~", "_bar")
    return re.sub(r"\W", "_", name)


def _numbers(name: str, column: ak.Array) -> Any:
    values = ak.to_numpy(column) if column.ndim == 1 else None
    if values is None or values.dtype.kind not in "biuf":
        raise InputError(f"the column {name!r} must have one number an event, not {column.type}")
    if np.ma.isMaskedArray(values):
        values = _signed(values)
        return values.filled(_MISSING[values.dtype.kind])
    return values


class EventWriter:
    """Write columns chunk by chunk. The file appears only once the ``with`` block has succeeded.

    Parameters
    ----------
    path
        Ends in ``.root`` for a TTree, which ROOT can attach with ``AddFriend``, or ``.parquet``.
    tree
        The name of the TTree.
    """

    def __init__(self, path: File, tree: str = "etmiss") -> None:
        self.path, self.tree = Path(path), tree
        if self.path.suffix not in (".root", ".parquet"):
            raise InputError(f"{self.path}: per-event output must end in .root or .parquet")
        if not self.path.parent.is_dir():
            raise InputError(f"{self.path}: its folder does not exist")
        self._partial = self.path.with_name(f".{uuid.uuid4().hex}.partial")
        self._stack = ExitStack()
        self._types: dict[str, np.dtype[Any]] = {}
        self._empty: Columns = {"entry": np.empty(0, np.int64)}
        self._append: Any = None

    def __enter__(self) -> Self:
        return self

    def write(self, columns: Any) -> None:
        """Append records or a dict of columns. Nested records are flattened to ``a_b``."""
        flat = _flattened(columns)
        lengths = {len(values) for values in flat.values()}
        if len(lengths) != 1:
            raise InputError(
                f"{self.path}: the columns must be equally long; got {sorted(lengths)}"
            )
        if lengths == {0}:  # an empty list has no reliable type
            self._empty = flat
            return
        if self._append is None:
            self._create(flat)
        if flat.keys() != self._types.keys():
            changed = ", ".join(sorted(flat.keys() ^ self._types.keys()))
            raise InputError(f"{self.path}: only some chunks have the columns {changed}")
        for name, dtype in self._types.items():
            if not np.can_cast(flat[name].dtype, dtype):
                raise InputError(
                    f"{self.path}: {name!r} was {dtype}, and now is {flat[name].dtype}"
                )
        self._append({n: flat[n].astype(dtype, copy=False) for n, dtype in self._types.items()})

    def _create(self, columns: Columns) -> None:
        self._types = {name: values.dtype for name, values in columns.items()}
        stream = self._stack.enter_context(self._partial.open("w+b"))
        if self.path.suffix == ".root":
            file = self._stack.enter_context(uproot.recreate(stream))
            # Assigning a dict would write an RNTuple, which can't be a friend of a TTree.
            self._append = file.mktree(self.tree, self._types, title=_FORMAT).extend
            return
        try:
            import pyarrow.parquet
        except ImportError as error:
            raise MissingDependencyError("Parquet output needs etmiss[formats]") from error
        schema = pyarrow.table(columns).schema.with_metadata({"format": _FORMAT})
        writer = pyarrow.parquet.ParquetWriter(stream, schema, write_page_checksum=True)
        self._stack.enter_context(writer)
        self._append = lambda chunk: writer.write_table(pyarrow.table(chunk, schema))
        if columns is self._empty:  # awkward can't read a file without a row group
            self._append(columns)

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        try:
            with self._stack:
                if kind is None and self._append is None:
                    self._create(self._empty)
            if kind is None:
                self._partial.replace(self.path)
        finally:
            self._partial.unlink(missing_ok=True)
