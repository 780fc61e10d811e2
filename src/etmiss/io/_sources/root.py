"""TTrees and RNTuples, through uproot."""

import functools
import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, BinaryIO

import awkward as ak
import numpy as np
import uproot
from numpy.typing import NDArray

from etmiss.errors import ReadError
from etmiss.io._paths import is_url
from etmiss.io._schemas import SCHEMAS
from etmiss.io._sources.base import Source

_TREE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
_NOT_EVENTS = {"Runs", "LuminosityBlocks", "MetaData", "ParameterSets"}


def open_root(path: str, stream: BinaryIO, tree: str | None, stack: ExitStack) -> Source:
    # uproot would split a local name at a colon, and take brackets as a pattern.
    file = uproot.ReadOnlyFile(path if is_url(path) else stream, array_cache=None)
    stack.enter_context(file)
    size = stream.seek(0, os.SEEK_END)
    if size < file.fEND:
        raise ReadError(f"truncated: it has {size} of {file.fEND} bytes; copy it again")
    folder = file.root_directory
    tree = _event_tree(folder, tree)
    is_ttree = isinstance(folder[tree], uproot.TTree)
    return (_TTreeSource if is_ttree else _RNTupleSource)(folder, tree)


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
    def __init__(self, folder: Any, tree: str) -> None:
        self.tree = tree
        self._folder = folder
        self._events = folder[tree]
        self.entries = int(self._events.num_entries)

    def bookkeeping(self, tree: str, name: str) -> NDArray[np.float64] | None:
        tree = "/".join([*str(self.tree).split("/")[:-1], tree])
        if tree not in self._folder or name not in self._folder[tree].keys():  # noqa: SIM118
            return None
        return np.asarray(self._folder[tree][name].array(), dtype=np.float64)


class _TTreeSource(_RootSource):
    container = "TTree"

    def __init__(self, folder: Any, tree: str) -> None:
        super().__init__(folder, tree)
        self.branches: dict[str, Any] = {}
        pending = list(self._events.branches)
        for branch in pending:
            self.branches.setdefault(branch.name, branch)
            pending += branch.branches

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, ak.Array]:
        return {
            name: self.branches[name].array(entry_start=start, entry_stop=stop) for name in names
        }


class _RNTupleSource(_RootSource):
    container = "RNTuple"

    def __init__(self, folder: Any, tree: str) -> None:
        super().__init__(folder, tree)
        self.branches = {key for key in self._events.keys() if not key.startswith("_")}  # noqa: SIM118

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, ak.Array]:
        table = self._events.arrays(list(names), entry_start=start, entry_stop=stop)
        return {name: _nested_field(table, name) for name in names}


def _nested_field(table: ak.Array, name: str) -> Any:
    path = [name] if name in table.fields else name.split(".")
    return functools.reduce(lambda array, part: array[part], path, table)
