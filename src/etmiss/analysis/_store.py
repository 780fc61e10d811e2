"""Finished chunks on disk, so that an interrupted run can go on from them."""

import functools
import hashlib
import json
import shutil
import uuid
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

import numpy as np

from etmiss.analysis import _mem
from etmiss.analysis._chunk import Place, Task
from etmiss.analysis._tables import EventTable, Key, Tables
from etmiss.analysis.config import Config
from etmiss.analysis.results import versions
from etmiss.selection import Cutflow

FOLDER = ".etmiss-chunks"
FORMAT_VERSION = 1


class ChunkStore:
    """One file a chunk, named by a hash of everything that its result depends on."""

    def __init__(self, out: Path, config: Config) -> None:
        self.folder = out / FOLDER
        stamps = [*_package_stamps(), *map(_stamp, _mem.input_files(config))]
        # Nothing tells whether a process written in Python is still the same.
        salt = uuid.uuid4() if _mem.has_own_process(config) else None
        self._shared = _digest(FORMAT_VERSION, versions(), config.model_dump_json(), stamps, salt)

    def finished(self, tasks: Iterable[Task]) -> dict[Place, Tables]:
        """The tables that earlier runs kept. A file that a crash damaged counts as missing."""
        found = {}
        for task in tasks:
            with suppress(FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
                found[task.place] = self._read(task)
        return found

    def keep(self, task: Task, tables: Tables) -> None:
        header = [
            (astuple(key), each.cutflow.to_dict(), list(each.columns))
            for key, each in tables.items()
        ]
        arrays = (column for table in tables.values() for column in table.columns.values())
        self.folder.mkdir(parents=True, exist_ok=True)
        unfinished = self._path(task).with_suffix(".part")
        with unfinished.open("wb") as file:
            np.savez(file, *arrays, header=json.dumps(header))
        unfinished.replace(self._path(task))

    def clear(self) -> None:
        """Delete every chunk, those of earlier configs included."""
        shutil.rmtree(self.folder, ignore_errors=True)

    def _read(self, task: Task) -> Tables:
        with self._path(task).open("rb") as file, np.load(file) as saved:
            arrays = (saved[f"arr_{index}"] for index in range(len(saved) - 1))
            return {
                Key(*key): EventTable(Cutflow.from_dict(cutflow), {n: next(arrays) for n in names})
                for key, cutflow, names in json.loads(str(saved["header"]))
            }

    def _path(self, task: Task) -> Path:
        name = _digest(self._shared, task.place, task.chunk.stop, task.chunk.file.fingerprint)
        return self.folder / f"{name}.npz"


@functools.cache
def _package_stamps() -> list[tuple[str, int, int]]:
    """The package's own files count too: a checkout changes without a new version number."""
    return [_stamp(file) for file in sorted(Path(__file__).parents[1].rglob("*.py"))]


def _stamp(file: Path) -> tuple[str, int, int]:
    return str(file), file.stat().st_size, file.stat().st_mtime_ns


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
