"""Les Houches event files, through pylhe. Only final-state particles are kept."""

import io
import math
import operator
import re
import warnings
from array import array
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from etmiss.errors import ReadError
from etmiss.io._sources.text import Columns, TextSource, blocks_ending_in

_NEUTRINOS = (12, 14, 16)
# The lightest neutralino, the gravitino, the sneutrinos, and the PDG's codes for dark matter.
_DARK = (1000022, 1000039, 1000012, 1000014, 1000016, 51, 52, 53)
_VISIBLE = (1, 2, 3, 4, 5, 6, 11, 13, 15, 21, 22, 23, 24, 25)

_PARTICLE = ("id", "px", "py", "pz", "e", "m", "spin")
_EVENT = {"XWGTUP": "weight", "IDPRUP": "pid", "SCALUP": "scale"}
_EVENT_AND_WEIGHT = re.compile(rb"<event\b[^>]*>\s*\S+\s+\S+\s+(\S+)")
_INIT = re.compile(rb"<init(?:\s[^>]*)?>((?:(?!<init[\s>]).)*?)</init>", re.DOTALL)
_NUMBER_LINE = re.compile(rb"^[ \t]*[-+.\d].*", re.MULTILINE)
_WEIGHT_ID = re.compile(rb"""<wgt\s+id\s*=\s*['"]([^'"]*)""")
_GROUP_TAG = re.compile(rb"</?eventgroup\b[^>]*>")
_END = b"</LesHouchesEvents>"


def _plain_init(content: bytes) -> bytes:
    """pylhe fails on comments and blank lines here, and drops a line that ``</init>`` ends."""
    return b"\n".join([b"<init>", *_NUMBER_LINE.findall(content.partition(b"<")[0]), b"</init>"])


class LheSource(TextSource):
    container = "LHE"
    prefix = "particle_"

    def __init__(self, stream: BinaryIO, invisible: Sequence[int] | None) -> None:
        self._invisible = invisible
        self._init = b""
        self._weight_ids: dict[str, str] = {}
        starts, weights, end, closed = array("q"), array("d"), 0, 0
        for position, block in blocks_ending_in(stream, b"</event>"):
            skipped = 0
            if not self._init and (init := _INIT.search(block)):
                self._init, skipped = _plain_init(init[1]), init.end()
                ids = _WEIGHT_ID.findall(block, skipped, block.find(b"</event>", skipped))
                self._weight_ids = {
                    re.sub(r"\W", "_", f"rwgt_{i}"): i for i in map(bytes.decode, ids)
                }
            if block.find(b"</init>", skipped) >= 0:
                raise ReadError("it is several LHE files in one; list them separately")
            for event in _EVENT_AND_WEIGHT.finditer(block, skipped):
                starts.append(position + event.start())
                weights.append(float(event[1]))
            end, closed = position, closed + block.count(b"</event>", skipped)
        if _END not in block:
            raise ReadError(f"truncated: it ends without {_END.decode()}; copy it again")
        if closed != len(starts):
            raise ReadError(f"damaged: {len(starts)} events begin, but {closed} end; copy it again")
        super().__init__(stream, starts, end)
        self._sum_of_weights = math.fsum(weights)
        self.branches = {*_EVENT, *self._weight_ids, "invisible_px", "invisible_py"}
        self.branches |= {f"particle_{name}" for name in _PARTICLE}

    def bookkeeping(self, tree: str, name: str) -> NDArray[np.float64] | None:
        if name == "sum_of_weights":
            return np.array([self._sum_of_weights])
        init = self._through_pylhe(b"").init
        declared = sum(process.xSection for process in init.procInfo)
        if declared > 0:
            return np.array([declared])
        # With strategy ±4 the mean weight is the cross section, and the header may leave it out.
        if abs(init.initInfo.weightingStrategy) == 4 and self.entries:
            return np.array([self._sum_of_weights / self.entries])
        return None

    def _through_pylhe(self, events: bytes, with_weights: bool = False) -> Any:
        import pylhe

        # The header is left out: generators paste cards into it that aren't valid XML.
        text = b'<LesHouchesEvents version="3.0">' + self._init + _GROUP_TAG.sub(b"", events) + _END
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Parse Error")  # seen as too few events
            return pylhe.LHEFile.frombuffer(
                io.BytesIO(text), with_attributes=with_weights, generator=False
            )

    def parse(self, text: bytes, names: Sequence[str]) -> Columns:
        weights = self._weight_ids.keys() & names
        events = self._through_pylhe(text, bool(weights)).events
        if any(len(event.particles) != event.eventinfo.nparticles for event in events):
            raise ReadError("damaged: an event has lost particles; copy it again")
        final = [[each for each in event.particles if each.status == 1] for event in events]
        values = operator.attrgetter(*_PARTICLE)
        table = np.array([values(each) for event in final for each in event])
        table = table.reshape(-1, len(_PARTICLE))
        columns: Columns = {f"particle_{name}": table[:, i] for i, name in enumerate(_PARTICLE)}
        columns["particle_id"] = columns["particle_id"].astype(np.int64)
        columns["count"] = np.array([len(event) for event in final], dtype=np.int64)
        for name, attribute in _EVENT.items():
            columns[name] = np.array([getattr(event.eventinfo, attribute) for event in events])
        for name in weights:
            columns[name] = np.array(
                [e.weights.get(self._weight_ids[name], np.nan) for e in events]
            )
        if any(name.startswith("invisible_") for name in names):
            escapes = self._escapes(np.abs(columns["particle_id"]))
            event = np.repeat(np.arange(len(events)), columns["count"])
            for axis in ("px", "py"):
                momentum = np.where(escapes, columns[f"particle_{axis}"], 0.0)
                columns[f"invisible_{axis}"] = np.bincount(event, momentum, len(events)) + 0.0
        return columns

    def _escapes(self, ids: NDArray[np.int64]) -> NDArray[np.bool_]:
        if self._invisible is not None:
            return np.isin(ids, [*_NEUTRINOS, *map(abs, self._invisible)])
        if unknown := sorted(set(np.unique(ids).tolist()) - {*_NEUTRINOS, *_DARK, *_VISIBLE}):
            raise ReadError(
                f"the MET depends on whether the particles with PDG id {unknown} escape; "
                "list all that do, besides neutrinos, with invisible=[...]"
            )
        return np.isin(ids, [*_NEUTRINOS, *_DARK])
