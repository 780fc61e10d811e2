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
_INIT = re.compile(rb"<init[\s>](?:(?!<init[\s>]).)*?</init>", re.DOTALL)
_END = b"</LesHouchesEvents>"


class LheSource(TextSource):
    container = "LHE"
    prefix = "particle_"
    branches = frozenset(
        (*(f"particle_{name}" for name in _PARTICLE), *_EVENT, "invisible_px", "invisible_py")
    )

    def __init__(self, stream: BinaryIO, invisible: Sequence[int] | None) -> None:
        self._invisible = invisible
        self._init = b""
        starts, weights, end = array("q"), array("d"), 0
        for position, block in blocks_ending_in(stream, b"</event>"):
            skipped = 0
            if not self._init and (init := _INIT.search(block)):
                self._init, skipped = init[0], init.end()
            if block.find(b"</init>", skipped) >= 0:
                raise ReadError("it is several LHE files in one; list them separately")
            for event in _EVENT_AND_WEIGHT.finditer(block, skipped):
                starts.append(position + event.start())
                weights.append(float(event[1]))
            end = position
        if _END not in block:
            raise ReadError(f"truncated: it ends without {_END.decode()}; copy it again")
        super().__init__(stream, starts, end)
        self._sum_of_weights = math.fsum(weights)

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

    def _through_pylhe(self, events: bytes) -> Any:
        import pylhe

        # The header is left out: generators paste cards into it that aren't valid XML.
        text = b'<LesHouchesEvents version="3.0">' + self._init + events + _END
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Parse Error")  # seen as too few events
            return pylhe.LHEFile.frombuffer(
                io.BytesIO(text), with_attributes=False, generator=False
            )

    def parse(self, text: bytes, names: Sequence[str]) -> Columns:
        events = self._through_pylhe(text).events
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
