"""Reading events from the common formats, and writing per-event results."""

from etmiss.io._describe import FileInfo, inspect, inspect_all
from etmiss.io._normalisation import cross_section, sum_of_weights
from etmiss.io._options import Options
from etmiss.io._paths import expand
from etmiss.io._reading import Chunk, chunks, iterate, read
from etmiss.io._writing import EventWriter, spread

__all__ = [
    "Chunk",
    "EventWriter",
    "FileInfo",
    "Options",
    "chunks",
    "cross_section",
    "expand",
    "inspect",
    "inspect_all",
    "iterate",
    "read",
    "spread",
    "sum_of_weights",
]
