"""What MadGraph reports about a process. The plugin in ``templates`` writes it."""

from dataclasses import dataclass
from typing import Any

ZERO = "ZERO"
"""The name of a mass or width that the model does not have."""

Entry = tuple[str | int, ...]
"""A place in a parameter card: the block and the indices."""


def short_name(name: str) -> str:
    """The name of a model's parameter as users know it: ``mt`` for ``mdl_MT``."""
    return name.lower().removeprefix("mdl_")


@dataclass(frozen=True)
class Particle:
    name: str
    mass: str
    width: str
    colour: int
    charge: float
    majorana: bool


@dataclass(frozen=True)
class Parameter:
    value: float
    entry: Entry


@dataclass(frozen=True)
class Subprocess:
    """One Fortran function, which serves all the combinations of flavours that give its value."""

    prefix: str
    helicities: int
    denominator: int
    incoming: int
    flavours: list[list[int]]
    diagrams: list[list[tuple[int, frozenset[int]]]]
    """For each diagram its s-channel particles, with the final particles that each becomes."""


@dataclass(frozen=True)
class Description:
    model_folder: str
    subprocesses: list[Subprocess]
    labels: dict[str, frozenset[int]]
    particles: dict[int, Particle]
    parameters: dict[str, Parameter]
    restrictions: dict[str, list[list[Any]]]

    @property
    def flavours(self) -> list[list[int]]:
        return [row for subprocess in self.subprocesses for row in subprocess.flavours]

    @property
    def spectrum(self) -> list[str]:
        """The names of all masses and widths."""
        names = {name for p in self.particles.values() for name in (p.mass, p.width)}
        return sorted(names - {ZERO})
