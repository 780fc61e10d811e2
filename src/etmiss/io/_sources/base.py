"""What every container provides."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray


class Source(ABC):
    """An open file."""

    container: str
    entries: int
    branches: Collection[str]
    tree: str | None = None

    @abstractmethod
    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, ak.Array]:
        """The branches, for entries in ``range(start, stop)``."""

    def bookkeeping(self, tree: str, name: str) -> NDArray[np.float64] | None:
        """The values of a branch that describes the whole file, if there is one."""
        return None


def as_lists(counts: Any, values: Any) -> ak.Array:
    """Like ``ak.unflatten``, without its checks, which take longer than a small read."""
    offsets = ak.index.Index64(np.concatenate([[0], np.cumsum(counts, dtype=np.int64)]))
    return ak.Array(ak.contents.ListOffsetArray(offsets, ak.contents.NumpyArray(values)))
