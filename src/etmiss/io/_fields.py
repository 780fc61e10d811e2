"""From the fields that a user asks for to the columns that must be evaluated."""

from collections.abc import Collection, Iterable

from etmiss.errors import ReadError
from etmiss.io._layout import Layout, parts_of
from etmiss.io._schemas import OTHER_COORDINATES, STANDARD_FIELDS
from etmiss.selection._operations import MOMENTUM_PROPERTIES
from etmiss.selection._syntax import suggestion


def choose_columns(
    layout: Layout, branches: Collection[str], fields: Iterable[str]
) -> tuple[dict[str, dict[str, str]], dict[str, str]]:
    """The parts of each group, such as the muons, and the columns that stand alone."""
    groups: dict[str, dict[str, str]] = {}
    singles: dict[str, str] = {}

    def add(field: str) -> bool:
        name, _, part = field.partition(".")
        if field in layout.columns and not part:
            singles[field] = layout.columns[field]
        elif parts := parts_of(layout.columns, name):
            parts = groups.setdefault(name, parts)
            branch = layout.prefixes.get(name, "") + part
            if not part or part in parts or part in MOMENTUM_PROPERTIES:
                pass
            elif name in layout.prefixes and branch in branches:
                if part in OTHER_COORDINATES:
                    raise ReadError(
                        f"{field} would clash with a coordinate; use {name}.energy, {name}.mass "
                        f"and so on, or map {branch} to another name with branches="
                    )
                parts[part] = branch
            else:
                # A bare name in an object cut may also be a field of the event.
                return "." not in part and add(part)
        elif field in branches:
            singles[field] = field
        else:
            return field == "entry"
        return True

    for field in fields:
        if not add(field):
            raise ReadError(_not_found(layout, branches, field))
    return groups, singles


def _not_found(layout: Layout, branches: Collection[str], field: str) -> str:
    name, _, part = field.partition(".")
    if name not in layout.fields:
        if name in STANDARD_FIELDS:
            return why_absent(layout, name)
        hint = suggestion(field, [*layout.fields, *branches])
        return f"there is no field or branch {field!r}{hint}"
    if part == "mt":
        return f"there is no field {field!r}; use transverse_mass(lepton, met)"
    known = {*parts_of(layout.columns, name), *MOMENTUM_PROPERTIES}
    if prefix := layout.prefixes.get(name):
        known |= {branch[len(prefix) :] for branch in branches if branch.startswith(prefix)}
    looked_for = f" (no branch {prefix}{part})" if prefix else ""
    return f"{name} have no field {part!r}{looked_for}{suggestion(part, known)}"


def why_absent(layout: Layout, name: str) -> str:
    reason = layout.absent.get(name, "map its branch with branches=")
    return f"the file has no {name!r}: {reason}"
