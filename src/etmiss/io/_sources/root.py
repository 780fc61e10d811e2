"""TTrees and RNTuples, through uproot."""

import bisect
import os
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, BinaryIO

import awkward as ak
import numpy as np
import uproot
import xxhash
from numpy.typing import NDArray

from etmiss.errors import ReadError
from etmiss.io._paths import is_url
from etmiss.io._schemas import SCHEMAS
from etmiss.io._sources.base import Source

_TREE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
_NOT_EVENTS = {"Runs", "LuminosityBlocks", "MetaData", "ParameterSets"}


def open_root(path: str, stream: BinaryIO, tree: str | None, stack: ExitStack) -> Source:
    # uproot would split a local name at a colon, and take brackets as a pattern.
    file = uproot.ReadOnlyFile(
        path if is_url(path) else stream, array_cache=None, use_threads=False
    )
    stack.enter_context(file)
    size = stream.seek(0, os.SEEK_END)
    if size < file.fEND:
        raise ReadError(f"truncated: it has {size} of {file.fEND} bytes; copy it again")
    folder = file.root_directory
    return _source(folder, _event_tree(folder, tree))


def _event_tree(folder: Any, wanted: str | None) -> str:
    # Without cycles: a name alone gives the latest, and the earlier ones are partial copies.
    classes = folder.classnames(cycle=False)
    trees = [name for name, kind in classes.items() if kind in _TREE_CLASSES]
    listed = ", ".join(trees) or "none"
    if wanted is not None:
        if wanted.partition(";")[0].strip("/") not in trees:
            raise ReadError(f"there is no tree {wanted!r}; its trees are: {listed}")
        return wanted
    usual = {schema.tree for schema in SCHEMAS.values()}
    candidates = [name for name in trees if name in usual]
    candidates = candidates or [name for name in trees if name not in _NOT_EVENTS]
    if not candidates:
        raise ReadError(f"there is no tree of events; its trees are: {listed}")
    if len(candidates) > 1:
        raise ReadError(f"choose the tree of events with tree=; its trees are: {listed}")
    return str(candidates[0])


class _RootSource(Source):
    """uproot decodes whole baskets and clusters, so the rest of each is kept for the next chunk."""

    def __init__(self, folder: Any, tree: str) -> None:
        self.tree = tree
        self._folder = folder
        self._events = folder[tree]
        self._decoded: dict[str, tuple[int, ak.Array]] = {}
        self.entries = int(self._events.num_entries)

    @abstractmethod
    def boundaries(self, name: str) -> Sequence[int]:
        """The entries at which a basket or cluster of this branch ends, in rising order."""

    @abstractmethod
    def decode(self, name: str, start: int, stop: int) -> ak.Array:
        """The branch, from the file."""

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, ak.Array]:
        return {name: self._read_one(name, start, stop) for name in names}

    def _read_one(self, name: str, start: int, stop: int) -> ak.Array:
        first, values = self._decoded.pop(name, (0, None))
        if values is None or not first <= start <= stop <= first + len(values):
            ends = self.boundaries(name)
            end = min([self.entries, *ends[bisect.bisect_left(ends, stop) :][:1]])
            first, values = start, self.decode(name, start, end)
            if len(values) != end - start:
                raise ReadError(f"damaged: the branch {name} lacks entries; copy it again")
        self._decoded[name] = first, values
        return values if len(values) == stop - start else values[start - first : stop - first]

    def bookkeeping(self, tree: str, name: str) -> NDArray[np.float64] | None:
        tree = "/".join([*str(self.tree).split("/")[:-1], tree])
        if tree not in self._folder:
            return None
        rows = _source(self._folder, tree)
        if name not in rows.branches:
            return None
        return np.asarray(rows.decode(name, 0, rows.entries), dtype=np.float64)


class _TTreeSource(_RootSource):
    container = "TTree"

    def __init__(self, folder: Any, tree: str) -> None:
        super().__init__(folder, tree)
        self.branches: dict[str, Any] = {}
        pending = list(self._events.branches)
        for branch in pending:
            self.branches.setdefault(branch.name, branch)
            pending += branch.branches

    def boundaries(self, name: str) -> Sequence[int]:
        if parts := self.branches[name].branches:
            raise ReadError(f"{name} is a group of branches; name one, such as {parts[-1].name}")
        return list(self.branches[name].entry_offsets)

    def decode(self, name: str, start: int, stop: int) -> ak.Array:
        branch = self.branches[name]
        return branch.array(_widening(branch.interpretation), entry_start=start, entry_stop=stop)


def _widening(stored: Any) -> Any:
    """uproot copies the numbers out of the baskets anyway, and can make them 64-bit as it does."""
    if type(stored) is uproot.AsJagged:
        return uproot.AsJagged(_widening(stored.content), stored.header_bytes)
    if type(stored) is uproot.AsDtype and (kind := stored.from_dtype.kind) in "fiu":
        return uproot.AsDtype(stored.from_dtype, np.float64 if kind == "f" else np.int64)
    return stored


class _RNTupleSource(_RootSource):
    """Goes field by field: the RNTuple's own ``keys`` and ``arrays`` take seconds on NanoAOD."""

    container = "RNTuple"

    def __init__(self, folder: Any, tree: str) -> None:
        super().__init__(folder, tree)
        fields = ((field.path, field) for field in self._events.all_fields)
        self.branches: dict[str, Any] = {
            path: field for path, field in fields if path and not path.startswith("_collection")
        }
        self._verified: set[tuple[int, int]] = set()

    def boundaries(self, name: str) -> Sequence[int]:
        return [each.num_first_entry + each.num_entries for each in self._events.cluster_summaries]

    def decode(self, name: str, start: int, stop: int) -> ak.Array:
        used: list[Any] = []
        values = ak.materialize(
            self.branches[name].array(start, stop, virtual=True, access_log=used)
        )
        for access in used:
            for cluster in range(access.cluster_start, access.cluster_stop):
                if (cluster, access.column_index) not in self._verified:
                    self._verify(name, cluster, access.column_index)
        return values

    def _verify(self, name: str, cluster: int, column: int) -> None:
        """uproot skips the XXH3 checksum after each page, and zstd lets damage through."""
        for pages in self._events.page_link_list[cluster][column : column + 1]:
            for page in pages.pages:
                if page.has_checksum:
                    begin, size = page.locator.offset, page.locator.num_bytes
                    stored = self._folder.file.source.chunk(begin, begin + size + 8).raw_data
                    if xxhash.xxh3_64_intdigest(stored[:size]) != stored[size:].view("<u8")[0]:
                        raise ReadError(f"damaged: a checksum of {name} is wrong; copy it again")
        self._verified.add((cluster, column))


def _source(folder: Any, tree: str) -> _RootSource:
    is_ttree = isinstance(folder[tree], uproot.TTree)
    return _TTreeSource(folder, tree) if is_ttree else _RNTupleSource(folder, tree)
