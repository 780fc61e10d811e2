"""What to generate: Pythia settings for the built-in processes and for SLHA and LHE files."""

import dataclasses
import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from etmiss.errors import ReadError
from etmiss.simulate.veto import Veto


@dataclass(frozen=True)
class Process:
    """A process for Pythia 8.

    Attributes
    ----------
    settings
        Lines of Pythia's configuration, applied in order after etmiss's defaults.
    sqrt_s
        The proton–proton energy in GeV. An LHE file brings its own.
    veto
        Drops events early, and their share of the cross section with them. A positive ``pt_hat``
        replaces the settings' ``PhaseSpace:pTHatMin``.
    slha, lhe
        The files of `from_slha` and `from_lhe`.
    """

    settings: tuple[str, ...]
    sqrt_s: float = 13000.0
    veto: Veto | None = None
    slha: str | None = None
    lhe: str | None = None

    def with_settings(self, *settings: str) -> "Process":
        """The same process with further settings, which override the earlier ones."""
        return dataclasses.replace(self, settings=(*self.settings, *settings))


_HEAD_SIZE = 2_000_000
_W_TO_MUONS = ("24:onMode = off", "24:onIfAny = 13")
# Without a cut these cross sections diverge. The value is that of the LSL paper.
_HARD_JET = "PhaseSpace:pTHatMin = 200"
_STRONG_SUSY = (
    "gg2gluinogluino",
    "qqbar2gluinogluino",
    "qg2squarkgluino",
    "gg2squarkantisquark",
    "qqbar2squarkantisquark",
    "qq2squarksquark",
)

BUILT_IN = {
    "higgs_ww": Process(
        (
            "HiggsSM:gg2H = on",
            "25:m0 = 125",
            "25:onMode = off",
            "25:onIfMatch = 24 -24",
            "24:mMin = 1",  # The default of 10 GeV cuts into the spectrum of the off-shell W.
            *_W_TO_MUONS,
        )
    ),
    "ww": Process(("WeakDoubleBoson:ffbar2WW = on", "24:mMin = 1", *_W_TO_MUONS)),
    "ttbar": Process(("Top:gg2ttbar = on", "Top:qqbar2ttbar = on", "6:m0 = 173")),
    "w_jets": Process(
        ("WeakBosonAndParton:qqbar2Wg = on", "WeakBosonAndParton:qg2Wq = on", _HARD_JET)
    ),
    "z_jets": Process(
        (
            "WeakBosonAndParton:qqbar2gmZg = on",
            "WeakBosonAndParton:qg2gmZq = on",
            "WeakZ0:gmZmode = 2",
            _HARD_JET,
        )
    ),
    "dijets": Process(("HardQCD:all = on", _HARD_JET)),
}
BUILT_IN["ttbar_dilepton"] = BUILT_IN["ttbar"].with_settings(
    "24:onMode = off", "24:onIfAny = 11 13", "6:onMode = off", "6:onIfAny = 5"
)


def from_slha(path: str | Path, sqrt_s: float = 14000.0) -> Process:
    """Squark and gluino production, with the masses and decay tables of an SLHA file."""
    if not re.search(r"(?im)^\s*decay\s+\d{7}\s", _head(path)):
        raise ReadError(
            f"{path} has no DECAY tables for sparticles, and those that Pythia would compute lack "
            "whole channels; add them with a spectrum generator such as SOFTSUSY"
        )
    return Process(tuple(f"SUSY:{name} = on" for name in _STRONG_SUSY), sqrt_s, slha=str(path))


def from_lhe(path: str | Path) -> Process:
    """The events of a Les Houches file, plain or gzipped, with their weights."""
    head = _head(path)
    if "<LesHouchesEvents" not in head:
        raise ReadError(f"{path} is not a Les Houches event file")
    if re.search(r"(?im)^\s*[1-9]\s*=\s*ickkw", head):
        raise ReadError(
            f"{path} was made for jet merging (ickkw), which etmiss does not do: "
            "showering it would count jets twice. Generate one jet multiplicity"
        )
    return Process(("Beams:frameType = 4",), lhe=str(path))


def require_whole_lhe(path: str | Path) -> None:
    """Refuse a file that was cut short, which Pythia takes for a normal end."""
    with _opened(path) as file:
        if not any("</LesHouchesEvents" in line for line in file):
            raise ReadError(f"{path} is cut short: it has no closing </LesHouchesEvents>")


def _head(path: str | Path) -> str:
    with _opened(path) as file:
        return file.read(_HEAD_SIZE)


@contextmanager
def _opened(path: str | Path) -> Iterator[TextIO]:
    opener: Any = gzip.open if Path(path).suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8", errors="replace") as file:
            yield file
    except (OSError, EOFError) as error:
        raise ReadError(f"can't read {path}: {error}") from error
