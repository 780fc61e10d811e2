"""MIGRAD on a compiled objective."""

import contextlib
import functools
import threading
from collections.abc import Iterator

import numpy as np
from iminuit import Minuit
from numpy.typing import NDArray

from etmiss.mem._kernels import local
from etmiss.mem._kernels.newton import UNPHYSICAL
from etmiss.mem._kernels.terms import Programs


class Fitter:
    """Runs one fit after another. Making a new ``Minuit`` would cost more than a fit."""

    def __init__(self, free: int, strategy: int) -> None:
        self._free = free
        self._states = np.zeros(1, local.STATE)
        self._least, self._best = self._states["least"], self._states["best"][0]
        self._minuit = Minuit(local.objective(), [0.0] * free + [self._states.ctypes.data])
        self._minuit.fixed[free] = True
        self._minuit.errors = 1.0
        self._minuit.errordef = Minuit.LIKELIHOOD
        self._minuit.strategy = strategy

    def start(
        self,
        programs: Programs,
        event: NDArray[np.float64],
        term: int,
        origin: NDArray[np.float64],
        factor: NDArray[np.float64],
    ) -> None:
        """Choose the start. Along the axes that ``factor`` gives, a step of 1 is one error."""
        local.begin(self._states, programs, event, term, origin, factor)

    @contextlib.contextmanager
    def silenced(self) -> Iterator[None]:
        """Minuit prints what the status tells anyway. Its level is global, so it is put back."""
        level, self._minuit.print_level = self._minuit.print_level, -1
        try:
            yield
        finally:
            self._minuit.print_level = max(level, 0)

    def start_is_physical(self) -> bool:
        return not local.value_at_origin(self._states, self._free) >= UNPHYSICAL

    def minimise(self, attempts: int = 1) -> tuple[float, NDArray[np.float64], bool]:
        """The lowest value, its position until the next fit, and whether MIGRAD converged."""
        if self._free:
            valid = self._minuit.reset().migrad(iterate=attempts).valid
        else:
            valid = self.start_is_physical()
        return self._least[0], self._best, valid


def fitter(free: int, strategy: int) -> Fitter:
    """One that only this thread uses."""
    return _fitter(free, strategy, threading.get_ident())


@functools.lru_cache(maxsize=256)
def _fitter(free: int, strategy: int, thread: int) -> Fitter:
    return Fitter(free, strategy)
