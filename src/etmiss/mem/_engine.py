"""A process planned and compiled for one purpose. It is made once in each Python process."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from etmiss._simd import Program
from etmiss.errors import AmplitudeError
from etmiss.mem import _integrand
from etmiss.mem._kernels.terms import Programs
from etmiss.mem._plan import Channel, plan
from etmiss.mem._point import Kind, Point
from etmiss.mem._steps import Longitudinal, Pair
from etmiss.mem._tree import build_tree
from etmiss.mem.process import Process

# Threads share engines, and must not record on one tape at once.
_RECORDING = threading.Lock()


class Engine:
    """The channels of a process as points on tapes: to integrate to ``rtol``, or to search."""

    def __init__(self, process: Process, rtol: float | None, *, measured: bool = True) -> None:
        self.process = process
        self._root = root = build_tree(process, windows=rtol is None, measured=measured)
        self.channels = plan(process, root, search=rtol is None)
        self.points = [_integrand.build_point(process, root, each, rtol) for each in self.channels]
        self.dimensions = max(len(point.coordinates) for point in self.points)
        self.continuous = sum(c.kind is not Kind.DISCRETE for c in self.points[0].coordinates)
        self.compiled: list[Program] = []
        self._momenta = functools.cache(self._compile_momenta)

    @property
    def has_exact_ranges(self) -> bool:
        """Whether an event with any solution has one at nearly every point of a channel."""
        steps, (_, *inner) = self.channels[0].steps, self._root.walk()
        return (
            [type(step) for step in steps] in ([Pair], [Longitudinal])
            and not any(node.narrow or node.has_window for node in inner)
            and self.process.cuts is None
            and self.process.met_resolution is None
        )

    def _compile_momenta(self, channel: int) -> Program:
        with _RECORDING:
            return _integrand.momenta(self.points[channel])

    def compile(self, formula: Callable[[Point, Channel], Program]) -> "Engine":
        self.compiled = list(map(formula, self.points, self.channels))
        return self

    def programs(self) -> Programs:
        """What kernels run, with fresh memory."""
        memory = np.zeros((len(self.compiled), max(len(each.memory) for each in self.compiled)))
        for row, program in zip(memory, self.compiled, strict=True):
            row[: len(program.memory)] = program.memory
        return Programs(np.array([program.address for program in self.compiled]), memory)

    def momenta(
        self, events: NDArray[np.float64], terms: NDArray[np.int64], positions: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """`_integrand.momenta` at one point of each event, as (events, particles, 4)."""
        assignments, channels = np.divmod(terms, len(self.channels))
        results = np.empty((len(events), 2 * len(self.process.amplitude.order) + 2, 4))
        for channel in range(len(self.channels)):
            rows = np.flatnonzero(channels == channel)
            values = self._momenta(channel)(positions[rows], events[rows, assignments[rows]])
            results[rows] = values.reshape(-1, *results.shape[1:])
        return results

    def report_fault(self, event: NDArray[np.float64], term: int, x: Sequence[float]) -> NoReturn:
        """Repeat a failed evaluation in plain Python, where an exception can be seen."""
        amplitude = self.process.amplitude
        momenta = self.momenta(event[None], np.array([term]), np.array([x]))[0]
        arguments = momenta[len(amplitude.order) :]
        where = f"at (E, px, py, pz) of {', '.join(amplitude.order)} and the partons =\n{arguments}"
        try:
            with np.errstate(all="ignore"):
                value = amplitude(arguments)
        except Exception as error:
            raise AmplitudeError(
                f"the amplitude {amplitude.name} raised {error!r} {where}"
            ) from error
        raise AmplitudeError(
            f"the amplitude {amplitude.name} must be finite and not negative, but returned "
            f"{np.asarray(value).tolist()} {where}"
        )


@functools.lru_cache(maxsize=256)
def for_maximum(process: Process, pdfs: bool) -> Engine:
    engine = Engine(process, None)
    return engine.compile(lambda point, _: _integrand.objective(point, pdfs=pdfs))


@functools.lru_cache(maxsize=256)
def for_integral(process: Process, rtol: float, *, measured: bool = True) -> Engine:
    engine = Engine(process, rtol, measured=measured)
    return engine.compile(functools.partial(_integrand.integrand, channels=engine.channels))
