"""A schema fitted to one file: where each field comes from, and how to evaluate it."""

import functools
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np

from etmiss.errors import InputError, ReadError
from etmiss.io._schemas import SCHEMAS
from etmiss.io._sources import Source
from etmiss.selection import Expression
from etmiss.selection._plain import apply
from etmiss.selection._syntax import suggestion

_ENERGY_PARTS = ("pt", "px", "py", "pz", "mass", "energy")
_MEV_PER_GEV = np.float64(1000)  # a Python float would leave float32 as it is

_parsed = functools.lru_cache(maxsize=1024)(Expression)


@dataclass(frozen=True)
class Layout:
    """What was detected in a file.

    Attributes
    ----------
    columns
        The branch or expression behind each field, such as ``muons.pt`` or ``weight``.
    prefixes
        What the branch names of each collection start with.
    absent
        Why the file lacks a standard field, where there is more to say than that it does.
    generator_weight
        The weight whose sum normalises the sample, without the user's factors.
    """

    schema: str
    columns: Mapping[str, str]
    prefixes: Mapping[str, str]
    absent: Mapping[str, str]
    units: str
    generator_weight: str
    is_data: bool | None = None
    notes: tuple[str, ...] = ()

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name.partition(".")[0] for name in self.columns))

    @property
    def met(self) -> str | None:
        cartesian = [self.columns[name] for name in ("met.px", "met.py") if name in self.columns]
        return self.columns.get("met.pt", ", ".join(cartesian) or None)

    def evaluate(
        self, source: Source, columns: Mapping[str, str], start: int, stop: int
    ) -> dict[str, Any]:
        """The value of each column in GeV, as an array or a constant. A branch is read once."""
        texts = dict.fromkeys(columns.values())
        names = sorted({name for text in texts for name in branches_of(text, source.branches)})
        branches = source.read(names, start, stop) if names else {}
        pattern = SCHEMAS[self.schema].energies
        if self.units == "MeV" and pattern:
            branches |= {n: _in_gev(branches[n]) for n in names if re.fullmatch(pattern, n)}
        by_text = {t: branches[t] if t in branches else _parsed(t)(branches) for t in texts}
        values = {name: by_text[text] for name, text in columns.items()}
        if self.units == "MeV" and not pattern:
            values |= {name: _in_gev(value) for name, value in values.items() if _is_energy(name)}
        return values


def _is_energy(field: str) -> bool:
    return field == "sum_et" or field.partition(".")[2] in _ENERGY_PARTS


def _in_gev(value: Any) -> Any:
    """Constants, such as a mass, are given in GeV already."""
    return apply(np.divide, value, _MEV_PER_GEV) if isinstance(value, ak.Array) else value


def branches_of(text: str, branches: Collection[str]) -> Iterable[str]:
    """The branches that a branch name or an expression uses."""
    return [text] if text in branches else _parsed(text).fields


def is_available(text: str, branches: Collection[str]) -> bool:
    return all(name in branches for name in branches_of(text, branches))


def require(field: str, text: str, branches: Collection[str]) -> None:
    try:
        missing = sorted(name for name in branches_of(text, branches) if name not in branches)
    except InputError as error:
        raise ReadError(f"for {field!r}: {error}{suggestion(text, branches)}") from error
    if missing:
        hint = suggestion(missing[0], branches)
        raise ReadError(f"there is no branch {missing[0]!r}, which {field!r} needs{hint}")


def parts_of(columns: Mapping[str, Any], group: str) -> dict[str, Any]:
    """For ``"muons"``, the entries ``muons.pt``, ... under the names ``pt``, ..."""
    prefix = f"{group}."
    return {name[len(prefix) :]: each for name, each in columns.items() if name.startswith(prefix)}
