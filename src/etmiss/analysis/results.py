"""Everything that a run found."""

import platform
import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from etmiss.analysis import _limit, _search
from etmiss.analysis._inputs import Input
from etmiss.analysis._samples import SampleResult, Samples
from etmiss.analysis._tables import Tables
from etmiss.analysis.config import Config
from etmiss.errors import EtmissWarning

FORMAT = "etmiss results"
FORMAT_VERSION = 1

_LIBRARIES = (
    "etmiss",
    "awkward",
    "hist",
    "iminuit",
    "numba",
    "numpy",
    "pyhf",
    "scipy",
    "uproot",
    "vector",
)


@dataclass(frozen=True, repr=False)
class Results:
    """The results of `run`. ``print`` gives a summary, and Jupyter a table.

    Attributes
    ----------
    inputs
        For each sample, its files and what was detected in them.
    samples
        For each sample, its cutflows and selected events. A blind run leaves the data out.
    limit, lsl
        The results of those tables of the config, if it has them.
    warnings
        What needs attention, such as bins that were merged.
    """

    config: Config
    inputs: dict[str, Input]
    samples: dict[str, SampleResult]
    limit: _limit.LimitResult | None
    lsl: _search.LslResult | None
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """What ``results.json`` holds."""
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "seed": self.config.seed,
            "limit": self.limit and self.limit.to_dict(),
            "lsl": self.lsl and self.lsl.to_dict(),
            "warnings": list(self.warnings),
            "samples": {name: sample.to_dict() for name, sample in self.samples.items()},
            "inputs": {name: source.to_dict() for name, source in self.inputs.items()},
            "config": self.config.model_dump(mode="json"),
            "versions": versions(),
        }

    def __repr__(self) -> str:
        from etmiss.analysis._summary import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from etmiss.analysis._report import summary_html

        return summary_html(self)


def versions() -> dict[str, str]:
    """The software that a result depends on."""
    return {name: metadata.version(name) for name in _LIBRARIES} | {
        "python": platform.python_version()
    }


def conclude(
    config: Config,
    inputs: Mapping[str, Input],
    tables: Mapping[str, Tables],
    workers: int | None = None,
    executor: Executor | None = None,
) -> Results:
    """From the selected events of every sample to the limits and searches."""
    samples = Samples(config, inputs, tables)
    samples.refuse_repeated_collisions()
    # A fit to such data may fail, so this is said first.
    early = list(samples.misnormalised())
    for note in early:
        warnings.warn(note, EtmissWarning, stacklevel=3)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", EtmissWarning)
        limit = _limit.limit(samples, config.limit) if config.limit else None
        lsl = _search.search(samples, config.lsl, workers, executor) if config.lsl else None
    notes = []
    for warning in caught:
        if issubclass(warning.category, EtmissWarning):
            notes.append(str(warning.message))
        else:
            warnings.showwarning(
                warning.message, warning.category, warning.filename, warning.lineno
            )
    notes += [
        f"the systematic {name!r} changes no event of any channel"
        for name in config.systematics
        if not samples.has_effect(name)
    ]
    for note in dict.fromkeys(notes):
        warnings.warn(note, EtmissWarning, stacklevel=3)
    hidden = config.names("data") if config.blind else []
    shown = {name: samples.result(name) for name in config.samples if name not in hidden}
    return Results(config, dict(inputs), shown, limit, lsl, (*early, *dict.fromkeys(notes)))
