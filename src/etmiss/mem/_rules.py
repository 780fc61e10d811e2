"""Where the global search starts, and how hard it tries. `benchmarks/mem_accuracy.py` checks it."""

import functools

import numpy as np
from numpy.typing import NDArray

from etmiss.mem import _sobol
from etmiss.mem._engine import Engine
from etmiss.mem._kernels.search import Rules
from etmiss.mem._point import Coordinate, Kind

_ROUNDS = 16
_SPACING, _MERGING, _PATIENCE = 0.15, 0.1, 40.0


@functools.lru_cache(maxsize=32)
def search_rules(engine: Engine, effort: int, seed: int) -> Rules:
    size, starts, focus = _for_each_term(engine)
    rounds = 1 if engine.has_exact_ranges else _ROUNDS
    even = _sobol.rounds(engine.dimensions, size * effort, rounds, seed)
    seeds = np.array([even] * len(engine.points))
    periodic = np.ones((len(seeds), engine.dimensions), bool)
    for channel, point in enumerate(engine.points):
        for row, coordinate in enumerate(point.coordinates):
            periodic[channel, row] = coordinate.kind is not Kind.BOUNDED
            if coordinate.peaked:
                seeds[channel, :, row] = _towards_peak(even[:, row], coordinate, focus)
    return Rules(seeds, periodic, starts * effort, _SPACING, _MERGING / effort, _PATIENCE * effort)


def _for_each_term(engine: Engine) -> tuple[int, int, int]:
    """The seeds, the starts, and the odd power that draws seeds towards peaks."""
    process = engine.process
    transfers = sum(particle.transfer is not None for particle in process.visibles)
    if not transfers:
        return (32, 4, 7) if engine.continuous < 4 else (256, 14, 7)
    # With more peaks than variables, each choice of those that give way is a basin.
    return 128, 8 if transfers + len(process.decays) > engine.continuous else 3, 3


def _towards_peak(
    uniform: NDArray[np.float64], coordinate: Coordinate, power: int
) -> NDArray[np.float64]:
    peaks = 2 if coordinate.kind is Kind.PERIODIC else 1
    offset, part = np.modf(peaks * uniform)
    return np.asarray((part + 0.5 + 0.5 * (2 * offset - 1) ** power) / peaks)
