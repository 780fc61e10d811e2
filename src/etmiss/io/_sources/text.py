"""What the text formats share: one quick pass finds the events, and ranges are parsed later."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from etmiss.errors import ReadError
from etmiss.io._sources.base import Source

_BLOCK_BYTES = 2**22
_BLOCK_EVENTS = 4096

Columns = dict[str, NDArray[Any]]


class TextSource(Source):
    """Branches that start with ``prefix`` are lists, whose lengths are the column ``count``."""

    prefix: str

    def __init__(self, stream: BinaryIO, starts: Sequence[int], end: int) -> None:
        self._stream = stream
        self._offsets = np.append(np.asarray(starts, dtype=np.int64), end)
        self._parsed: dict[tuple[int, int], Columns] = {}
        self.entries = len(starts)

    @abstractmethod
    def parse(self, text: bytes, names: Sequence[str]) -> Columns:
        """Flat columns from the text of whole events."""

    def read(self, names: Sequence[str], start: int, stop: int) -> dict[str, ak.Array]:
        # The last range is kept: going back in a gzipped file means starting it again.
        flat = self._parsed.get((start, stop), {})
        if not flat.keys() >= {"count", *names}:
            flat = self._parse_range(names, start, stop)
            self._parsed = {(start, stop): flat}
        offsets = ak.index.Index64(np.concatenate([[0], np.cumsum(flat["count"])]))
        columns = {name: ak.contents.NumpyArray(flat[name]) for name in names}
        for name in names:
            if name.startswith(self.prefix):
                columns[name] = ak.contents.ListOffsetArray(offsets, columns[name])
        return {name: ak.Array(column) for name, column in columns.items()}

    def _parse_range(self, names: Sequence[str], start: int, stop: int) -> Columns:
        blocks = []
        for first in range(start, stop, _BLOCK_EVENTS) or [start]:
            last = min(first + _BLOCK_EVENTS, stop)
            begin, end = self._offsets[[first, last]].tolist()
            self._stream.seek(begin)
            blocks.append(self.parse(self._stream.read(end - begin), names))
            if (parsed := len(blocks[-1]["count"])) != last - first:
                raise ReadError(f"damaged at or after event {first + parsed}; copy it again")
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def blocks_ending_in(stream: BinaryIO, ending: bytes) -> Iterator[tuple[int, bytes]]:
    """The stream in pieces that end with ``ending``, and their positions; then what is left."""
    position, rest = 0, b""
    while fresh := stream.read(_BLOCK_BYTES):
        whole, found, rest = (rest + fresh).rpartition(ending)
        if found:
            yield position, whole + found
            position += len(whole) + len(found)
    yield position, rest
