"""Where the global search starts, and how hard it tries. `benchmarks/mem_accuracy.py` checks it."""

import functools

import numpy as np

from etmiss._simd import Real
from etmiss.mem import _sobol
from etmiss.mem._engine import Engine
from etmiss.mem._kernels.search import Rules
from etmiss.mem._point import Coordinate, Focus, Kind

_ROUNDS = 16
_SPACING, _MERGING, _PATIENCE = 0.15, 0.1, 40.0


@functools.lru_cache(maxsize=32)
def search_rules(engine: Engine, effort: int, seed: int) -> Rules:
    size, starts, power = _for_each_term(engine)
    rounds = 1 if engine.has_exact_ranges else _ROUNDS
    even = _sobol.rounds(engine.dimensions, size * effort, rounds, seed)
    seeds = np.array([even] * len(engine.points))
    periodic = np.ones((len(seeds), engine.dimensions), bool)
    for channel, point in enumerate(engine.points):
        for row, coordinate in enumerate(point.coordinates):
            periodic[channel, row] = coordinate.kind is not Kind.BOUNDED
            seeds[channel, :, row] = _focused(even[:, row], coordinate, power)
    return Rules(seeds, periodic, starts * effort, _SPACING, _MERGING / effort, _PATIENCE * effort)


def _for_each_term(engine: Engine) -> tuple[int, int, int]:
    """The seeds, the starts, and the odd power that draws seeds towards peaks."""
    process = engine.process
    transfers = sum(particle.transfer is not None for particle in process.visibles)
    if not transfers:
        return (32, 4, 7) if engine.continuous < 4 else (512, 14, 7)
    # With more peaks than variables, each choice of those that give way is a basin.
    return 128, 8 if transfers + len(process.decays) > engine.continuous else 3, 3


def _focused(uniform: Real, coordinate: Coordinate, power: int) -> Real:
    if coordinate.focus is Focus.END and coordinate.kind is Kind.BOUNDED:
        return 1 - (1 - uniform) ** 2
    if coordinate.focus is not Focus.MIDDLE:
        return uniform
    peaks = 2 if coordinate.kind is Kind.PERIODIC else 1
    offset, part = np.modf(peaks * uniform)
    return (part + 0.5 + 0.5 * (2 * offset - 1) ** power) / peaks
