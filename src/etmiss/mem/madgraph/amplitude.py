"""A compiled MadGraph process as an amplitude for the engine."""

import ctypes
import dataclasses
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from etmiss._simd import Real, Tape
from etmiss.errors import InputError
from etmiss.mem._kernels.lorentz import Four
from etmiss.mem._tree import NARROW
from etmiss.mem.amplitudes.interface import Amplitude, InitialStates
from etmiss.mem.madgraph.description import ZERO, Description, short_name
from etmiss.mem.madgraph.library import Library

# Γ/m for MadGraph's copy of a propagator that is divided out again. The true width would be lost
# in the rounding of s − m².
_STAND_IN_WIDTH = 1e-6


@dataclass(frozen=True, kw_only=True, eq=False)
class MadGraphAmplitude(Amplitude):
    """|M|² from MadGraph's Fortran, summed over the final flavours that the process allows.

    ``parameters`` holds the model's free parameters. It also holds, for a decay tree to name, the
    masses and widths that the model derives from them.

    Attributes
    ----------
    counts
        How often each subprocess (column) contributes to each group of initial states (row).
    resonances
        The names of the mass and width of each resonance in the decay tree.
    """

    library: Library
    counts: tuple[tuple[int, ...], ...]
    resonances: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, library: Library, name: str, order: Sequence[str]) -> Self:
        initial, counts = _initial_states(library.description)
        free = {short_name(key): p.value for key, p in library.description.parameters.items()}
        return cls(
            name=name,
            order=tuple(order),
            parameters=free,
            initial=initial,
            library=library,
            counts=counts,
        ).with_parameters()

    def with_parameters(self, **values: float) -> Self:
        """A copy with some free parameters changed, and with them what the model derives."""
        changed = super().with_parameters(**values)
        names, free = self.library.description.spectrum, changed._free_parameters()
        if derived := values.keys() - free.keys():
            raise InputError(
                f"the model derives {', '.join(sorted(derived))} from other parameters; "
                f"change those instead: {', '.join(free)}"
            )
        spectrum = np.empty(len(names))
        self.library.functions.etmiss_spectrum(_pointer([*free.values()]), _pointer(spectrum))
        parameters = dict(zip(map(short_name, names), spectrum.tolist(), strict=True)) | free
        return dataclasses.replace(changed, parameters=parameters)

    def __call__(self, momenta: ArrayLike) -> Any:
        """Evaluate for momenta of the shape (particles, 4) or (particles, 4, points)."""
        given = np.asarray(momenta, dtype=np.float64)
        if given.shape[:2] != (len(self.order) + 2, 4):
            raise InputError(
                f"{self.name} needs (E, px, py, pz) of {', '.join(self.order)} and the two "
                f"incoming partons, not an array of the shape {given.shape}"
            )
        points = given.reshape(given.shape[0] * 4, -1).T
        values, factor = self._without_narrow_propagators()
        results = np.empty((len(points), len(self.counts[0])))
        for point, result in zip(points, results, strict=True):
            self.library.functions.etmiss_evaluate(_pointer(point), _pointer(values), result.ctypes)
        groups = self._by_group(results.T.reshape(-1, *given.shape[2:]), factor)
        return groups[0] if len(groups) == 1 else groups

    def record(self, tape: Tape, momenta: Sequence[Four], live: Real) -> Sequence[Real]:
        address = ctypes.cast(self.library.functions.etmiss_evaluate, ctypes.c_void_p).value
        assert address is not None
        components = [component for momentum in momenta for component in momentum]
        values, factor = self._without_narrow_propagators()
        results = tape.call(address, components, values, len(self.counts[0]), live)
        return self._by_group(results, tape.parameter(factor))

    def _by_group(self, results: Any, factor: Real) -> tuple[Real, ...]:
        return tuple(
            factor
            * sum(count * result for count, result in zip(row, results, strict=True) if count)
            for row in self.counts
        )

    def _free_parameters(self) -> dict[str, float]:
        names = map(short_name, self.library.description.parameters)
        return {name: self.parameters[name] for name in names}

    def _without_narrow_propagators(self) -> tuple[list[float], float]:
        """The values for the library, and the factor that takes those propagators out of |M|²."""
        values, factor = self._free_parameters(), 1.0
        for mass_name, width_name in self.resonances:
            mass = abs(self.parameters[mass_name])
            if abs(self.parameters[width_name]) < NARROW * mass:
                if width_name not in values:
                    raise InputError(f"{width_name} is so narrow that it must be a free parameter")
                values[width_name] = _STAND_IN_WIDTH * mass
                factor *= (mass * values[width_name]) ** 2
        return list(values.values()), factor


def _initial_states(description: Description) -> tuple[InitialStates, tuple[tuple[int, ...], ...]]:
    """The groups of parton pairs that share a value, and the subprocesses that add up to it."""
    counts: dict[tuple[int, int], Counter[int]] = defaultdict(Counter)
    for index, subprocess in enumerate(description.subprocesses):
        for first, second, *_ in subprocess.flavours:
            counts[first, second][index] += 1
    groups = defaultdict(list)
    for pair, count in counts.items():
        for pdg in pair:
            particle = description.particles[pdg]
            if particle.mass != ZERO or not (abs(pdg) <= 5 or pdg in (21, 22)):
                raise InputError(
                    f"the incoming {particle.name} is not a massless parton; for b quarks take a "
                    "model such as 'sm-no_b_mass'"
                )
        groups[tuple(count[i] for i in range(len(description.subprocesses)))].append(pair)
    return tuple(map(tuple, groups.values())), tuple(groups)


def _pointer(values: ArrayLike) -> Any:
    return np.ascontiguousarray(values, dtype=np.float64).ctypes
