"""What every container provides."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

import awkward as ak
import numpy as np
from numpy.typing import NDArray

_PIECE = 2**20


class Source(ABC):
    """An open file."""

    container: str
    entries: int
    branches: Collection[str]
    tree: str | None = None

    @abstractmethod
    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, ak.Array]:
        """The branches, for entries in ``range(start, stop)``."""

    def ranges(self) -> list[tuple[int, int]]:
        """All entries, in pieces that are cheap to hold for one branch."""
        return [(i, min(i + _PIECE, self.entries)) for i in range(0, self.entries, _PIECE)]

    def bookkeeping(self, tree: str, name: str) -> NDArray[np.float64] | None:
        """The values of a branch that describes the whole file, if there is one."""
        return None
