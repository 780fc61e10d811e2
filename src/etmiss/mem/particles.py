"""The parts of a decay tree."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

from etmiss.errors import PlanError
from etmiss.mem.transfer import Transfer


@dataclass(frozen=True)
class Visible:
    """A particle whose direction is measured exactly.

    Parameters
    ----------
    name
        Its key in the ``visible`` argument, and in the amplitude's order.
    mass
        In GeV, or the name of a parameter of the amplitude. It replaces the measured mass.
    transfer
        How its energy or pT is measured. ``None`` takes the measured momentum as exact.
    permute
        Particles with the same label can't be told apart, and all their assignments are tried.
    btag
        Whether it should be b-tagged. If the objects have a boolean field ``btag``, only the
        assignments that agree best with the tags are tried.
    charge
        The sign of its charge in the amplitude, for a process that stands for its charge conjugate
        too. The object's ``charge`` field selects one of them; without it both count.
    """

    name: str
    mass: float | str = 0.0
    _: KW_ONLY
    transfer: Transfer | None = None
    permute: str | None = None
    btag: bool | None = None
    charge: int | None = None


@dataclass(frozen=True)
class Invisible:
    """A particle that is seen only in the missing momentum. ``mass`` is as for `Visible`."""

    name: str
    mass: float | str = 0.0


@dataclass(frozen=True, init=False)
class Decay:
    """A resonance with its decay products.

    Parameters
    ----------
    mass, width
        In GeV, or names of parameters of the amplitude. With names, the two can't disagree.
    name
        Its key in a fit's ``mass`` and in ``windows``. By default, the products' names.
    cutoff
        The number of widths from its mass beyond which it no longer counts as this process.
    """

    products: tuple["Particle", ...]
    mass: float | str
    width: float | str
    name: str
    cutoff: float

    def __init__(
        self,
        *products: "Particle",
        mass: float | str,
        width: float | str,
        name: str | None = None,
        cutoff: float = math.inf,
    ) -> None:
        if len(products) < 2 or not all(isinstance(product, Particle) for product in products):
            raise PlanError(
                f"a Decay needs two or more of Visible, Invisible and Decay; got {products}"
            )
        if not cutoff > 0:
            raise PlanError(
                f"the cutoff of a Decay must be a positive number of widths, not {cutoff}"
            )
        name = name or f"({' '.join(product.name for product in products)})"
        self.__dict__.update(products=products, mass=mass, width=width, name=name, cutoff=cutoff)


Particle: TypeAlias = Visible | Invisible | Decay


def walk(*particles: Particle) -> Iterator[Particle]:
    """The particles and all their descendants, each before its products."""
    for particle in particles:
        yield particle
        if isinstance(particle, Decay):
            yield from walk(*particle.products)
