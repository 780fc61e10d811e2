"""How the calculation of each event ended."""

import enum

import numpy as np


class Status(enum.IntEnum):
    """The values of a result's ``status``."""

    OK = 0
    NO_SOLUTION = 1
    """The hypothesis can't produce the event, and its weight is 0."""
    NOT_CONVERGED = 2
    """The weight is the best that was found, but MIGRAD or ``rtol`` was not satisfied."""
    INVALID_INPUT = 3
    """An object is missing, not finite, or without transverse momentum."""

    @property
    def dtype(self) -> np.dtype[np.int8]:
        """awkward needs this to compare an array with a member."""
        return np.dtype(np.int8)
