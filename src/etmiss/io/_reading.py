"""Reading events whole, or in chunks that can be sent to other processes."""

import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import awkward as ak

from etmiss.errors import InputError, ReadError
from etmiss.io._describe import FileInfo, require_alike
from etmiss.io._detection import detect
from etmiss.io._events import read_events
from etmiss.io._layout import Layout
from etmiss.io._options import Options
from etmiss.io._paths import Files, expand, fingerprint, naming
from etmiss.io._schemas import DEFAULT_FIELDS
from etmiss.io._sources import Source, open_source

CHUNK_SIZE = 200_000

Fields = Iterable[str] | None


def read(
    files: Files,
    *,
    fields: Fields = None,
    entry_start: int | None = None,
    entry_stop: int | None = None,
    **options: Any,
) -> ak.Array:
    """Read events from ROOT, Parquet, LHE or LHCO files, in GeV and float64.

    Parameters
    ----------
    files
        A path, glob pattern or URL, or a list of them.
    fields
        What to read: standard fields, further fields of objects such as ``"muons.tightId"``, or
        any branch by its name. By default, the standard fields that the files have (but photons
        and taus) and those in ``branches``.
    entry_start, entry_stop
        A range of events, counted from 0 through all the files.
    **options
        ``schema``, ``tree``, ``met``, ``units``, ``data``, ``invisible`` and ``branches``, which
        override what is detected. See `Options`.

    Returns
    -------
    ak.Array
        One record an event. ``muons``, ``electrons`` and ``jets`` are pT-ordered lists of
        ``Momentum4D``, ``met`` is a ``Momentum2D``, and ``entry`` is the row in the event's file.
    """
    if min(entry_start or 0, entry_stop or 0) < 0:
        raise InputError("entry_start and entry_stop count from 0 and can't be negative")
    parts, before = [], 0
    for path, source, layout, wanted in _each_file(files, fields, options):
        start = min(max((entry_start or 0) - before, 0), source.entries)
        stop = source.entries if entry_stop is None else min(entry_stop - before, source.entries)
        with naming(path):
            parts.append(read_events(path, source, layout, wanted, start, max(start, stop)))
        before += source.entries
    return parts[0] if len(parts) == 1 else _joined(parts)


def iterate(
    files: Files, fields: Fields = None, size: int = CHUNK_SIZE, **options: Any
) -> Iterator[ak.Array]:
    """Like `read`, but ``size`` events at a time, in constant memory."""
    for path, source, layout, wanted in _each_file(files, fields, options):
        for start, stop in _ranges(source.entries, size):
            with naming(path):
                events = read_events(path, source, layout, wanted, start, stop)
            yield events


def _each_file(
    files: Files, fields: Fields, keywords: dict[str, Any]
) -> Iterator[tuple[str, Source, Layout, list[str]]]:
    options = Options.from_keywords(keywords)
    fields = _as_list(fields)
    firsts: dict[bool | None, tuple[str, Layout]] = {}
    for path in expand(files):
        with open_source(path, options) as source:
            with naming(path):
                layout = detect(source, options)
            require_alike([*firsts.values(), (path, layout)])
            firsts.setdefault(layout.is_data, (path, layout))
            yield path, source, layout, _default(layout, options) if fields is None else fields


def _as_list(fields: Fields) -> list[str] | None:
    return None if fields is None else [fields] if isinstance(fields, str) else list(fields)


def _default(layout: Layout, options: Options) -> list[str]:
    wanted = {*DEFAULT_FIELDS, *(name.partition(".")[0] for name in options.columns)}
    return [name for name in layout.fields if name in wanted]


def _joined(parts: list[ak.Array]) -> ak.Array:
    """The fields that all parts have, since any other would make a union of types."""
    absent = {name: why for part in parts for name, why in part.attrs["etmiss_absent"].items()}
    joined = ak.concatenate(_shared(parts), attrs={"etmiss_absent": absent})
    return ak.with_name(joined, parts[0].layout.parameter("__record__"))


def _shared(parts: list[ak.Array]) -> list[ak.Array]:
    names = [name for name in parts[0].fields if all(name in part.fields for part in parts)]
    parts = [part[names] for part in parts]
    for name in names:
        if len({tuple(part[name].fields) for part in parts}) > 1:
            kind = parts[0][name].layout.purelist_parameter("__record__")
            trimmed = (ak.with_name(each, kind) for each in _shared([p[name] for p in parts]))
            parts = [ak.with_field(p, each, name) for p, each in zip(parts, trimmed, strict=True)]
    return parts


def _ranges(entries: int, size: int) -> list[tuple[int, int]]:
    if size < 1:
        raise InputError(f"the chunk size must be at least 1; got {size}")
    return [(start, min(start + size, entries)) for start in range(0, entries or 1, size)]


@dataclass(frozen=True)
class Chunk:
    """A range of entries of one file. It is small and picklable, and holds no events."""

    file: FileInfo
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    def __repr__(self) -> str:
        return f"<Chunk of {self.file.path}, entries {self.start} to {self.stop}>"

    def read(self, fields: Fields = None, branches: Mapping[str, Any] | None = None) -> ak.Array:
        """The events, as from `read`. ``branches`` is laid over the file's map for this call."""
        file, wanted = self.file, _as_list(fields)
        with naming(file.path):
            if fingerprint(file.path) != file.fingerprint:
                raise ReadError("it has changed since it was inspected; start again")
            held = _held.__dict__.pop("file", None)  # an error leaves nothing half read behind
            if held is None or held.key != _OpenFile.key_of(file):
                held = _OpenFile(file)
            layout, options = file.layout, file.options
            if branches:
                own = options.columns | Options(branches=branches).columns
                options = replace(options, schema=layout.schema, branches=own)
                layout = held.layout(options)
            if wanted is None:
                wanted = _default(layout, options)
            events = read_events(file.path, held.source, layout, wanted, self.start, self.stop)
        if self.stop < file.entries:
            _held.file = held
        return events


def chunks(files: FileInfo | Sequence[FileInfo], size: int = CHUNK_SIZE) -> list[Chunk]:
    """Split inspected files into chunks of at most ``size`` events. An empty file gives one."""
    files = [files] if isinstance(files, FileInfo) else files
    return [Chunk(file, *entries) for file in files for entries in _ranges(file.entries, size)]


# Each thread keeps its last file open: opening a NanoAOD file costs as much as reading a chunk.
_held = threading.local()


class _OpenFile:
    def __init__(self, file: FileInfo) -> None:
        self.key = self.key_of(file)
        stack = ExitStack()
        self.source = stack.enter_context(open_source(file.path, file.options))
        self._layouts: dict[str, Layout] = {}
        weakref.finalize(self, stack.close)

    def layout(self, options: Options) -> Layout:
        """Detected once, since that goes back to the first events."""
        key = repr(options)
        if key not in self._layouts:
            self._layouts[key] = detect(self.source, options)
        return self._layouts[key]

    @staticmethod
    def key_of(file: FileInfo) -> tuple[Any, ...]:
        # A forked process must not share its parent's position in the file.
        return os.getpid(), file.path, file.fingerprint, file.options
