"""LHC Olympics text files: a line "0 event trigger", then one numbered line an object."""

import re
from array import array
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from etmiss.errors import ReadError
from etmiss.io._sources.text import Columns, TextSource, blocks_ending_in

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
FIRST_LINE = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#.*\n)*+0[ \t]+\d+\s")

_EVENT_LINE = re.compile(rb"^[ \t]*0[ \t]+(\d+)[ \t]*(\d*).*", re.MULTILINE)
_MET_LINE = re.compile(rb"^[ \t]*[1-9]\d*[ \t]+6[ \t]", re.MULTILINE)
_OBJECT = ("typ", "eta", "phi", "pt", "jmas", "ntrk", "btag", "hadem")
_MET = 6


class LhcoSource(TextSource):
    container = "LHCO"
    prefix = "object_"

    def __init__(self, stream: BinaryIO) -> None:
        starts, mets = array("q"), 0
        for position, block in blocks_ending_in(stream, b"\n"):
            block = block.replace(_BYTE_ORDER_MARK, b"   ")
            starts.extend(position + line.start() for line in _EVENT_LINE.finditer(block))
            mets += len(_MET_LINE.findall(block))
        if mets not in (0, len(starts)):
            raise ReadError(f"damaged or truncated: {len(starts)} events have {mets} MET lines")
        super().__init__(stream, starts, position + len(block))
        self.branches = {"event", "trigger", *(f"object_{name}" for name in _OBJECT)}
        self.branches |= {"missing_pt", "missing_phi"} if mets else set()

    def parse(self, text: bytes, names: Sequence[str]) -> Columns:
        # Event lines are padded to the width of object lines, so that NumPy parses all at once.
        text = _EVENT_LINE.sub(rb"0 \1 0\2 0 0 0 0 0 0", text.replace(_BYTE_ORDER_MARK, b""))
        lines = text.decode("latin-1").split("\n")
        width = 1 + len(_OBJECT)
        table = np.loadtxt(lines, usecols=range(width), ndmin=2) if text else np.empty((0, width))
        is_event = table[:, 0] == 0
        objects = dict(zip(_OBJECT, table[~is_event, 1:].T, strict=True))
        objects["phi"] = np.where(
            objects["phi"] > np.pi, objects["phi"] - 2 * np.pi, objects["phi"]
        )
        is_met = objects["typ"] == _MET
        return {f"object_{name}": column for name, column in objects.items()} | {
            "count": np.diff(np.flatnonzero(is_event), append=len(table)) - 1,
            "event": table[is_event, 1].astype(np.int64),
            "trigger": table[is_event, 2].astype(np.int64),
            "missing_pt": objects["pt"][is_met],
            "missing_phi": objects["phi"][is_met],
        }
