"""What a user may say about a file, where detection is not enough."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from etmiss.errors import InputError
from etmiss.io._schemas import SCHEMAS
from etmiss.selection._syntax import suggestion


@dataclass(frozen=True)
class Options:
    """The keyword options of `read`, `iterate` and `inspect`. ``None`` means "detect it".

    Attributes
    ----------
    schema
        ``"nanoaod"``, ``"delphes"``, ``"atlas2020"``, ``"atlas2025"``, ``"physlite"``,
        ``"cartesian"``, ``"lhe"``, ``"lhco"``, or ``"custom"`` to use ``branches`` alone.
    tree
        The TTree or RNTuple, with its folder if it has one.
    met
        Which missing momentum to use, by the name that its branches start with: ``"PuppiMET"``.
    units
        ``"GeV"`` or ``"MeV"``: the unit in the file. Events are always in GeV.
    data
        Whether the file holds collision data, whose weight is always 1.
    invisible
        For LHE, the PDG ids of the particles that escape, besides neutrinos.
    branches
        Fields, such as ``"muons.pt"`` or ``"trigger"``, and the branch or expression of branches
        that gives each. They add to the detected fields or replace them.
    """

    schema: str | None = None
    tree: str | None = None
    met: str | None = None
    units: str | None = None
    data: bool | None = None
    invisible: Sequence[int] | None = None
    branches: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.schema is not None and self.schema not in SCHEMAS:
            raise InputError(f"unknown schema {self.schema!r}; choose from {', '.join(SCHEMAS)}")
        if self.units not in (None, "GeV", "MeV"):
            raise InputError(f"units must be 'GeV' or 'MeV'; got {self.units!r}")
        if self.data not in (None, True, False):
            raise InputError(f"data must be true or false; got {self.data!r}")
        if not isinstance(self.branches, Mapping | None):
            raise InputError("branches must map fields to branches, as in {'muons.pt': 'mu_pt'}")

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Like the constructor, with a suggestion for a misspelt keyword."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in keywords:
            if name not in known:
                raise InputError(f"unknown option {name!r}{suggestion(name, known)}")
        return cls(**keywords)

    @property
    def columns(self) -> dict[str, str]:
        """``branches`` with nested tables flattened to dotted names."""
        flat: dict[str, str] = {}
        for name, value in (self.branches or {}).items():
            if isinstance(value, Mapping):
                flat |= {f"{name}.{part}": str(text) for part, text in value.items()}
            else:
                flat[name] = str(value)
        return flat
