"""A hypothesis: a decay tree, its amplitude, and how it is produced and measured."""

import copy
import dataclasses
import math
import numbers
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from os import PathLike
from typing import Any, Literal, Self

import cloudpickle
import numpy as np

from etmiss._simd import Real
from etmiss.errors import AmplitudeError, InputError, LimitError, PlanError
from etmiss.mem._kernels.lorentz import Four
from etmiss.mem.amplitudes.interface import Amplitude
from etmiss.mem.particles import Decay, Invisible, Particle, Visible, walk
from etmiss.mem.pdf import PDF
from etmiss.mem.transfer import Transfer

MAX_PARTICLES = 12
TOTAL = "total"


@dataclass(frozen=True, eq=False, repr=False)
class Process:
    """A hypothesis for the matrix-element method.

    Parameters
    ----------
    products
        What the collision makes: `Decay`, `Visible` and `Invisible` particles.
    amplitude
        Its |M|², from `amplitude`, ``mem.amplitudes`` or MadGraph.
    sqrt_s
        The collider's energy, in GeV.
    name
        Its key in results. By default, the amplitude's name.
    pdf, scale
        A `PDF` or the path of an LHAPDF grid, and its fixed scale in GeV. By default, NNPDF2.3 LO
        at the mass of the heaviest product.
    windows
        Ranges of mass in GeV that bind `maximise` only, by a resonance's name or ``"total"`` for
        √ŝ. An end may be a parameter's name, and equal ends fix the mass.
    cuts
        A condition on the true momenta in the laboratory, written as for NumPy arrays, such as
        ``lambda p: (p["l+"].pt > 10) & (abs(p["l+"].eta) < 2.5)``.
    met_resolution
        ``None`` takes the MET as exact. Otherwise σ of each component in GeV, a 2×2 covariance, or
        ``"event"`` for the MET's fields ``covXX``, ``covXY`` and ``covYY``.
    balance
        With ``"met"`` the invisibles' pT is the MET. With ``"recoil"`` the recoil keeps its
        measured value, so the MET makes up for every visible that a transfer function moves.
    recoil
        The density of the recoil's pT: ``"analytic"``, a ``hist.Hist``, or ``None`` for flat.
    """

    products: Sequence[Particle]
    amplitude: Amplitude
    sqrt_s: float = 13000.0
    _: KW_ONLY
    name: str = ""
    pdf: Any = None
    scale: float | None = None
    windows: Mapping[str, Sequence[float | str]] = field(default_factory=dict)
    cuts: Callable[[Mapping[str, Four]], Real] | None = None
    met_resolution: Any = None
    balance: Literal["met", "recoil"] = "met"
    recoil: Any = None
    # Survives pickling, so that a worker plans and compiles a process once.
    _identity: uuid.UUID = field(default_factory=uuid.uuid4, init=False)

    def __post_init__(self) -> None:
        if not isinstance(self.amplitude, Amplitude):
            raise AmplitudeError("decorate the amplitude with @mem.amplitude(order=[...])")
        products = (self.products,) if isinstance(self.products, Particle) else self.products
        self.__dict__.update(
            products=tuple(products),
            name=self.name or self.amplitude.name,
            windows=dict(self.windows),
            recoil=copy.deepcopy(self.recoil),
            pdf=PDF.from_lhapdf(self.pdf) if isinstance(self.pdf, str | PathLike) else self.pdf,
        )
        if not (isinstance(self.sqrt_s, numbers.Real) and 0.0 < float(self.sqrt_s) < math.inf):
            raise InputError(f"sqrt_s must be a number of GeV, such as 13000, not {self.sqrt_s!r}")
        self._check_tree()
        self._check_options()

    def __getstate__(self) -> bytes:
        # Plain pickle refuses lambdas, and functions whose names a decorator has taken.
        return bytes(cloudpickle.dumps(self.__dict__))

    def __setstate__(self, state: bytes) -> None:
        self.__dict__.update(cloudpickle.loads(state))

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Process) and other._identity == self._identity

    def __repr__(self) -> str:
        return f"<Process {self.name}: {' '.join(self.amplitude.order)} at {self.sqrt_s:g} GeV>"

    @property
    def visibles(self) -> list[Visible]:
        return [particle for particle in walk(*self.products) if isinstance(particle, Visible)]

    @property
    def invisibles(self) -> list[Invisible]:
        return [particle for particle in walk(*self.products) if isinstance(particle, Invisible)]

    @property
    def decays(self) -> list[Decay]:
        return [particle for particle in walk(*self.products) if isinstance(particle, Decay)]

    @property
    def visible_names(self) -> tuple[str, ...]:
        return tuple(particle.name for particle in self.visibles)

    @property
    def met_covariance(self) -> tuple[float, float, float]:
        """(xx, xy, yy) in GeV². It is a typical one where each event has its own."""
        if self.met_resolution is None or isinstance(self.met_resolution, str):
            return 400.0, 0.0, 400.0
        given = np.asarray(self.met_resolution, dtype=float)
        matrix = given * abs(given) * np.eye(2) if given.ndim == 0 else given
        if matrix.shape != (2, 2) or matrix[0, 1] != matrix[1, 0] or not _positive(matrix):
            raise InputError(
                f"met_resolution must be a positive number or a 2×2 covariance, not {given}"
            )
        return matrix[0, 0], matrix[0, 1], matrix[1, 1]

    def value(self, quantity: float | str) -> float:
        """A mass or width in GeV, whether given as a number or as a parameter's name."""
        if not isinstance(quantity, str):
            return float(quantity)
        if quantity not in self.amplitude.parameters:
            raise PlanError(f"the amplitude {self.amplitude.name} has no parameter {quantity!r}")
        # Spectra give some neutralinos a negative mass, which only the amplitude needs.
        return abs(self.amplitude.parameters[quantity])

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed."""
        return dataclasses.replace(self, **changes)

    def with_parameters(self, **values: float) -> Self:
        """A copy with other values of the amplitude's parameters. Nothing is recompiled."""
        return self.replace(amplitude=self.amplitude.with_parameters(**values))

    def with_transfer(self, transfers: Mapping[str, Transfer | None]) -> Self:
        """A copy with other transfer functions for the visibles of these names."""
        if unknown := [name for name in transfers if name not in self.visible_names]:
            raise InputError(f"{self.name} has the visibles {self.visible_names}, not {unknown}")

        def changed(particle: Particle) -> Particle:
            if isinstance(particle, Decay):
                arguments = dict(vars(particle))
                return Decay(*map(changed, arguments.pop("products")), **arguments)
            if isinstance(particle, Visible) and particle.name in transfers:
                return dataclasses.replace(particle, transfer=transfers[particle.name])
            return particle

        return self.replace(products=list(map(changed, self.products)))

    def explain(self) -> str:
        """The variables, ranges and roots of each channel, for the integral and the maximum."""
        from etmiss.mem._explain import explain

        return explain(self)

    def _check_tree(self) -> None:
        if not all(isinstance(product, Particle) for product in self.products):
            raise PlanError("the products of a Process are Visible, Invisible or Decay objects")
        names = Counter([TOTAL, *(particle.name for particle in walk(*self.products))])
        if repeated := [name for name, count in names.items() if count > 1]:
            raise PlanError(f"the name {repeated[0]!r} is taken: each particle needs its own")
        finals = [*self.visible_names, *(particle.name for particle in self.invisibles)]
        if len(finals) > MAX_PARTICLES:
            raise LimitError(f"{len(finals)} final particles are over the limit of {MAX_PARTICLES}")
        if not self.visibles or len(finals) < 2:
            raise PlanError(f"{self.name} needs two final particles, of which one is visible")
        if sorted(finals) != sorted(self.amplitude.order):
            raise PlanError(
                f"the decay tree has {finals}, but the amplitude {list(self.amplitude.order)}"
            )
        for particle in walk(*self.products):
            if not 0 <= self.value(particle.mass) < self.sqrt_s:
                raise PlanError(
                    f"the mass of {particle.name} must lie between 0 and sqrt_s, in GeV"
                )
        for decay in self.decays:
            if not (self.value(decay.mass) > 0 and 0 < self.value(decay.width) < math.inf):
                raise PlanError(f"the mass and width of {decay.name} must be positive")

    def _check_options(self) -> None:
        known = [TOTAL, *(decay.name for decay in self.decays)]
        for name, window in self.windows.items():
            if name not in known:
                raise InputError(f"there is no {name!r} to put a window on; choose from {known}")
            if np.shape(window) != (2,) or not 0 <= self.value(window[0]) <= self.value(window[1]):
                raise InputError(f"the window on {name} must be (low, high) in GeV, not {window}")
        if self.balance not in ("met", "recoil"):
            raise InputError(f"balance must be 'met' or 'recoil', not {self.balance!r}")
        if isinstance(self.met_resolution, str) and self.met_resolution != "event":
            raise InputError(f"met_resolution is a number or 'event', not {self.met_resolution!r}")
        _ = self.met_covariance
        if self.recoil is not None and not hasattr(self.recoil, "axes"):
            if self.recoil != "analytic":
                raise InputError(f"recoil must be 'analytic' or a histogram, not {self.recoil!r}")
            if not self.amplitude.initial:
                raise InputError("the analytic recoil needs the amplitude's initial partons")


def _positive(matrix: Any) -> bool:
    return bool(np.isfinite(matrix).all() and np.linalg.eigvalsh(matrix)[0] > 0)
