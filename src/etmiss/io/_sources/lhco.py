"""LHC Olympics text files: a line "0 event trigger", then one numbered line an object."""

import io
import re
from array import array
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from etmiss.errors import ReadError
from etmiss.io._sources.text import Columns, TextSource, blocks_ending_in

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
FIRST_LINE = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#.*\n)*+0[ \t]+\d+\s")

_EVENT_LINE = re.compile(rb"\n[ \t]*+0[ \t]")
_MET_LINE = re.compile(rb"\n[ \t]*+[1-9]\d*+[ \t]++6[ \t]")
_OBJECT = ("typ", "eta", "phi", "pt", "jmas", "ntrk", "btag", "hadem")
_MET = 6


class LhcoSource(TextSource):
    container = "LHCO"
    prefix = "object_"

    def __init__(self, stream: BinaryIO) -> None:
        starts, mets = array("q"), 0
        for position, block in blocks_ending_in(stream, b"\n"):
            lines = b"\n" + block.replace(_BYTE_ORDER_MARK, b"   ")
            starts.extend(position + line.start() for line in _EVENT_LINE.finditer(lines))
            mets += len(_MET_LINE.findall(lines))
        if mets not in (0, len(starts)):
            raise ReadError(f"damaged or truncated: {len(starts)} events have {mets} MET lines")
        super().__init__(stream, starts, position + len(block))
        self.branches = {"event", "trigger", *(f"object_{name}" for name in _OBJECT)}
        self.branches |= {"missing_pt", "missing_phi"} if mets else set()

    def parse(self, text: bytes, names: Sequence[str]) -> Columns:
        # Every line is padded to the width of an object's, so that NumPy parses all at once.
        width = 1 + len(_OBJECT)
        text = text.replace(_BYTE_ORDER_MARK, b"").replace(b"\r", b"") + b"\n"
        padded = io.BytesIO(text.replace(b"\n", b" nan" * width + b"\n"))
        table = np.loadtxt(padded, usecols=range(width), ndmin=2, encoding="latin-1")
        table = table[~np.isnan(table[:, 0])]
        is_event = table[:, 0] == 0
        if np.isnan(table[:, -1][~is_event]).any():
            raise ReadError(f"damaged or truncated: an object has fewer than {width} columns")
        objects = dict(zip(_OBJECT, table[~is_event, 1:].T, strict=True))
        objects["phi"] = np.where(
            objects["phi"] > np.pi, objects["phi"] - 2 * np.pi, objects["phi"]
        )
        objects["btag"] = objects["btag"].astype(np.int64)
        is_met = objects["typ"] == _MET
        return {f"object_{name}": column for name, column in objects.items()} | {
            "count": np.diff(np.flatnonzero(is_event), append=len(table)) - 1,
            "event": table[is_event, 1].astype(np.int64),
            "trigger": np.nan_to_num(table[is_event, 2]).astype(np.int64),
            "missing_pt": objects["pt"][is_met],
            "missing_phi": objects["phi"][is_met],
        }
