"""Working out a file's format, MET, units and kind from its branches and first events."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from etmiss.errors import ReadError
from etmiss.io._events import flatten
from etmiss.io._layout import Layout, is_available, parts_of, require
from etmiss.io._options import Options
from etmiss.io._schemas import MASSES, OTHER_COORDINATES, SCHEMAS, STANDARD_FIELDS, Schema
from etmiss.io._sources import Source
from etmiss.selection._syntax import suggestion

_FIRST_EVENTS = 1000
_PLAUSIBLE_GEV = (0.5, 3000.0)  # for the median pT; the wrong unit is off by 1000
_COORDINATES = {"pt", "phi", "px", "py", "eta", "pz", "mass", "energy"}


def detect(source: Source, options: Options) -> Layout:
    """Fit a schema and the user's options to a file."""
    name = options.schema or _recognise(source.branches, options)
    schema = SCHEMAS[name]
    met_columns, notes = _choose_met(schema, source.branches, options.met)
    columns, absent = _present({**schema.columns, **met_columns}, source.branches)
    if schema.why_no_met:
        absent["met"] = schema.why_no_met
    own = options.columns
    own_weight = own.pop("weight", None)
    for field, text in own.items():
        require(field, text, source.branches)
    prefixes = _prefixes(columns)
    columns = _with_masses(_overlaid(columns, own))
    if not own and not any("." in field for field in columns):
        raise ReadError(f"it has no objects or MET of the format {name!r}; map them with branches=")
    prefixes = _prefixes(columns) | {
        group: prefix for group, prefix in prefixes.items() if not _replaces(parts_of(own, group))
    }
    generator_weight = columns.get("weight", own_weight or "1")
    layout = Layout(
        name, columns, prefixes, absent, options.units or schema.units, generator_weight
    )
    if options.units is None:
        _check_units(layout, source, own)
    is_data = _is_data(layout, source) if options.data is None else options.data
    if is_data:
        columns["weight"] = "1"
    elif own_weight:
        require("weight", own_weight, source.branches)
        columns["weight"] = own_weight
    elif not (schema.simulated or schema.simulation_branches):
        columns.setdefault("weight", "1")
    return replace(layout, columns=columns, is_data=is_data, notes=notes)


def _recognise(branches: Collection[str], options: Options) -> str:
    matching = [
        name
        for name, schema in SCHEMAS.items()
        if any(all(each in branches for each in signature) for signature in schema.signatures)
    ]
    if len(matching) > 1:
        raise ReadError(f"its branches fit {' and '.join(matching)}; choose one with schema=")
    if not matching and not options.branches:
        some = ", ".join(sorted(branches)[:12])
        raise ReadError(
            "its format is not a known one; name its branches with a map such as "
            f"branches={{'muons.pt': 'mu_pt', ...}}. Some of them are: {some}"
        )
    return matching[0] if matching else "custom"


def _choose_met(
    schema: Schema, branches: Collection[str], wanted: str | None
) -> tuple[dict[str, str], tuple[str, ...]]:
    def columns(kind: str) -> dict[str, str]:
        return {field: text.format(kind) for field, text in schema.met_columns.items()}

    def is_stored(kind: str) -> bool:
        texts = parts_of(columns(kind), "met").values()
        is_name = bool(texts) and kind.isidentifier()
        return is_name and all(is_available(text, branches) for text in texts)

    stored = list(filter(is_stored, schema.mets))
    if wanted is not None:
        if not is_stored(wanted):
            raise ReadError(f"there is no MET {wanted!r}; it has: {', '.join(stored) or 'none'}")
        return columns(wanted), ()
    notes = tuple(f"it also has {other}, which met={other!r} selects" for other in stored[1:])
    return (columns(stored[0]) if stored else {}), notes


def _present(
    columns: Mapping[str, str], branches: Collection[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The columns that the file has, less any object that it has only in part; and why not."""
    lacking = {field: text for field, text in columns.items() if not is_available(text, branches)}
    absent: dict[str, str] = {}
    for field, text in lacking.items():
        group, _, part = field.partition(".")
        if part in ("", "where", *_COORDINATES - {"mass", "energy"}):
            absent.setdefault(group, f"there is no branch {text}")
    present = {
        field: text
        for field, text in columns.items()
        if field not in lacking and field.partition(".")[0] not in absent
    }
    return present, absent


def _replaces(parts: Mapping[str, str]) -> bool:
    """Whether the user's map gives a whole momentum, rather than changing a detected one."""
    return parts.keys() >= {"pt", "phi"} or parts.keys() >= {"px", "py"}


def _overlaid(detected: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    columns = dict(detected)
    for group in {field.partition(".")[0] for field in own}:
        theirs, ours = parts_of(own, group), parts_of(detected, group)
        if group in own and (theirs or ours):
            raise ReadError(f"{group!r} has parts, so map those: {group}.pt, {group}.phi, ...")
        if _replaces(theirs):
            dropped = set(ours)
        elif theirs.keys() & {"mass", "energy"}:
            dropped = ours.keys() & {"mass", "energy"}
        elif theirs.keys() & _COORDINATES and "energy" in ours:
            raise ReadError(
                f"with a new momentum, {group}.energy or {group}.mass must be given too"
            )
        else:
            dropped = set()
        for part in dropped:
            del columns[f"{group}.{part}"]
    return columns | dict(own)


def _with_masses(columns: dict[str, str]) -> dict[str, str]:
    """Check that each momentum is complete, and add the mass where none is stored."""
    for group in dict.fromkeys(field.partition(".")[0] for field in columns):
        parts = parts_of(columns, group).keys()
        for part in parts & OTHER_COORDINATES:
            if parts & _COORDINATES:
                hint = ", ".join(sorted(_COORDINATES))
                raise ReadError(f"rename {group}.{part}: the coordinates are called {hint}")
        given = parts & _COORDINATES
        along, scale = given & {"eta", "pz"}, given & {"mass", "energy"}
        is_planar = given - along - scale in ({"pt", "phi"}, {"px", "py"})
        needed = 0 if group == "met" else 1 if scale or group in (*MASSES, "jets") else len(along)
        if (given or group == "met") and not (
            is_planar and len(scale) <= len(along) == needed <= 1
        ):
            wanted = "pt and phi, or px and py" + ("; and eta or pz" if needed else "")
            raise ReadError(
                f"{group!r} needs {wanted}, but has {', '.join(sorted(parts))}"
                f"{suggestion(min(parts - given, default=''), _COORDINATES)}"
            )
        if along and not scale:
            columns[f"{group}.mass"] = repr(MASSES.get(group, 0.0))
    return columns


def _prefixes(columns: Mapping[str, str]) -> dict[str, str]:
    """``{"muons": "Muon_"}`` from ``muons.pt = Muon_pt``."""
    return {
        field.partition(".")[0]: found[1]
        for field, text in columns.items()
        if field.endswith((".pt", ".px")) and (found := re.fullmatch(r"(?i)([\w.]+)p[tx]", text))
    }


def _numbers(layout: Layout, source: Source, field: str, text: str, start: int, stop: int) -> Any:
    value = layout.evaluate(source, {field: text}, start, stop)[field]
    return np.ravel(flatten(field, value)[1])


def _first_events(layout: Layout, source: Source, field: str, text: str) -> Any:
    return _numbers(layout, source, field, text, 0, min(source.entries, _FIRST_EVENTS))


def _check_units(layout: Layout, source: Source, own: Collection[str]) -> None:
    """Each momentum that the user mapped, and one of the format's, must look like GeV."""
    is_known = not SCHEMAS[layout.schema].units_vary
    for field, text in layout.columns.items():
        group, _, part = field.partition(".")
        if (
            part not in ("pt", "px")
            or group not in STANDARD_FIELDS
            or (is_known and field not in own)
        ):
            continue
        values = np.abs(_first_events(layout, source, field, text))
        values = values[(values > 0) & (values != 999) & (values != 9999)]  # placeholders
        if len(values) == 0:
            continue
        median = np.median(values)
        if not _PLAUSIBLE_GEV[0] < median < _PLAUSIBLE_GEV[1]:
            raise ReadError(
                f"with the file taken to be in {layout.units}, the median of {text} is "
                f"{median:.4g} GeV; state the file's unit with units='MeV' or units='GeV'"
            )
        is_known = is_known or field not in own


def _is_data(layout: Layout, source: Source) -> bool | None:
    schema = SCHEMAS[layout.schema]
    if schema.simulated:
        return False
    if schema.simulation_branches:
        if not any(name in source.branches for name in schema.simulation_branches):
            sums = (source.bookkeeping(schema.bookkeeping or "", n) for n in schema.sums_of_weights)
            return not schema.bookkeeping or all(stored is None for stored in sums)
        if schema.data_if is None:
            return False
        if source.entries == 0:
            return None
        if is_available(schema.data_if, source.branches):
            return bool(_first_events(layout, source, "data", schema.data_if).all())
    # Nothing says what it is, but the weights may: data ntuples fill them with 0, or with 1.
    require("weight", layout.generator_weight, source.branches)
    weights = _first_events(layout, source, "weight", layout.generator_weight)
    if (weights == 1).all():
        return None
    pieces = (
        _numbers(layout, source, "weight", layout.generator_weight, *r) for r in source.ranges()
    )
    return not weights.any() and not any(piece.any() for piece in pieces)
