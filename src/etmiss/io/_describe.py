"""Describing files: what was detected, and what they say about their normalisation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from etmiss.errors import InputError, ReadError
from etmiss.io._detection import detect
from etmiss.io._layout import Layout, is_available
from etmiss.io._options import Options
from etmiss.io._paths import File, Files, expand, fingerprint, naming
from etmiss.io._schemas import SCHEMAS
from etmiss.io._sources import Source, open_source

KINDS = {True: "collision data", False: "simulation", None: "data or simulation (not stated)"}


@dataclass(frozen=True, repr=False)
class FileInfo:
    """What `inspect` found. Its text is what ``etmiss inspect`` prints.

    Attributes
    ----------
    units
        The unit in the file. Events are in GeV.
    met
        The branch that gives the MET, or None.
    is_data
        True for collision data, False for simulation, None if the file doesn't say.
    fields
        The fields that can be read without naming a branch.
    sum_of_weights
        The sum before any skim, if it is stored.
    sum_is_total
        Whether that sum is the whole sample's, rather than this file's share.
    cross_section
        In pb, if it is stored.
    fingerprint
        Changes when the file does.
    """

    path: str
    schema: str
    container: str
    tree: str | None
    entries: int
    units: str
    met: str | None
    is_data: bool | None
    fields: tuple[str, ...]
    sum_of_weights: float | None
    sum_is_total: bool
    cross_section: float | None
    notes: tuple[str, ...]
    fingerprint: str
    options: Options = field(hash=False)
    layout: Layout = field(hash=False)

    @property
    def format(self) -> str:
        """The name of the format, for people."""
        return SCHEMAS[self.schema].title

    @property
    def summary(self) -> str:
        """Format, units, MET and kind in one line."""
        met = f"MET from {self.met}" if self.met else "no MET"
        return f"{self.format} ({self.container}), {self.units}, {met}, {KINDS[self.is_data]}"

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        values = {k: v for k, v in vars(self).items() if k not in ("options", "layout")}
        values = {k: list(v) if isinstance(v, tuple) else v for k, v in values.items()}
        return values | {"format": self.format, "columns": dict(self.layout.columns)}

    def __repr__(self) -> str:
        where = f"{self.container} {self.tree!r}" if self.tree else self.container
        rows = [
            ("format", f"{self.format} ({where})"),
            ("entries", f"{self.entries}"),
            ("kind", KINDS[self.is_data]),
            ("units", self.units + (", converted to GeV" if self.units == "MeV" else "")),
            ("MET", self.met or f"none: {self.layout.absent.get('met', 'no branch gives it')}"),
            ("weight", self.layout.columns.get("weight", "none")),
        ]
        if not self.is_data:
            share = "for the whole sample" if self.sum_is_total else "for this file"
            total, sigma = self.sum_of_weights, self.cross_section
            rows += [
                ("sum of weights", "not stored" if total is None else f"{total:.8g}, {share}"),
                ("cross section", "not stored" if sigma is None else f"{sigma:.6g} pb"),
            ]
        rows += [("fields", ", ".join(self.fields)), *(("note", note) for note in self.notes)]
        return "\n".join([self.path, *(f"  {label:<15} {text}" for label, text in rows)])


def inspect(file: File, **options: Any) -> FileInfo:
    """Describe one file without reading its events. The options are those of `Options`."""
    infos = inspect_all(file, **options)
    if len(infos) > 1:
        raise InputError(f"{file} matches {len(infos)} files; use inspect_all")
    return infos[0]


def inspect_all(files: Files, folder: File | None = None, **options: Any) -> list[FileInfo]:
    """Describe the files of one sample, which must agree in format, MET and kind."""
    chosen = Options.from_keywords(options)
    infos = [_describe(path, chosen) for path in expand(files, folder)]
    require_alike([(info.path, info.layout) for info in infos])
    return infos


def require_alike(files: Sequence[tuple[str, Layout]]) -> None:
    """Refuse files whose events would mean different things in one array."""
    seen: dict[str, tuple[str, str]] = {}
    for path, layout in files:
        traits = {"format": SCHEMAS[layout.schema].title, "MET": layout.met or "no MET"}
        if layout.is_data is not None:
            traits["kind"] = KINDS[layout.is_data]
        for trait, value in traits.items():
            first_path, first = seen.setdefault(trait, (path, value))
            if value != first:
                remedy = "choose one with met=" if trait == "MET" else "read them separately"
                raise ReadError(f"{path} has {value}, but {first_path} has {first}; {remedy}")


def _describe(path: str, options: Options) -> FileInfo:
    with open_source(path, options) as source, naming(path):
        layout = detect(source, options)
        schema = SCHEMAS[layout.schema]
        is_total = bool(schema.sums_of_weights) and schema.bookkeeping is None
        sums = _stored(source, layout, schema.sums_of_weights)
        sigmas = set(_stored(source, layout, [schema.cross_section or ""]))
        notes = layout.notes
        if is_total and max(len(sums), len(sigmas)) > 1:
            notes += ("it merges samples with different normalisations; use the original files",)
            sums = []
        return FileInfo(
            path=path,
            schema=layout.schema,
            container=source.container,
            tree=source.tree,
            entries=source.entries,
            units=layout.units,
            met=layout.met,
            is_data=layout.is_data,
            fields=layout.fields,
            sum_of_weights=math.fsum(sums) if sums else None,
            sum_is_total=is_total,
            cross_section=sigmas.pop() if len(sigmas) == 1 else None,
            notes=notes,
            fingerprint=fingerprint(path),
            options=options,
            layout=layout,
        )


def _stored(source: Source, layout: Layout, names: Sequence[str]) -> list[float]:
    """The rows of a bookkeeping branch, or the distinct values of one that every event repeats."""
    tree = SCHEMAS[layout.schema].bookkeeping
    for name in filter(None, () if layout.is_data else names):
        if tree and (rows := source.bookkeeping(tree, name)) is not None:
            return list(rows.tolist())
        if not tree and is_available(name, source.branches):
            distinct: set[float] = set()
            for start, stop in source.ranges():
                values = layout.evaluate(source, {"value": name}, start, stop)["value"]
                distinct.update(np.unique(np.asarray(values)).tolist())
            return list(distinct)
    return []
