"""The ``[lsl]`` table: scores, searches and expected significances, channel by channel."""

import re
import warnings
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np

from etmiss import lsl
from etmiss.analysis._regions import values_of
from etmiss.analysis._samples import Samples, directions
from etmiss.analysis._tables import Columns, Key, concatenate
from etmiss.analysis.config import Lsl
from etmiss.errors import ConfigError, EtmissWarning, InputError

_SEARCH_KEYS = {"normalisation", "toys", "n_min", "max_fraction", "deficits"}


@dataclass(frozen=True)
class ChannelSearch:
    """One channel's results from `etmiss.lsl`. What was not asked for is ``None``.

    Attributes
    ----------
    scores
        ρ for each data event of the channel, and then for each injected one.
    injected
        The simulated signal events that were added to the data.
    discovery_luminosity
        The factor on the luminosity at which the signal is expected to reach 5σ.
    """

    injected: int = 0
    scores: ak.Array | None = None
    search: "lsl.SearchResult | None" = None
    paper_scan: "lsl.PaperScan | None" = None
    expected: "lsl.Sensitivity | None" = None
    discovery_luminosity: float | None = None

    @property
    def largest_rho(self) -> float | None:
        """The highest score. It has no calibration: the significance is that of ``search``."""
        return None if self.scores is None else float(np.nanmax(ak.to_numpy(self.scores.rho_max)))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        parts = {"search": self.search, "paper_scan": self.paper_scan, "expected": self.expected}
        return {
            "events": None if self.scores is None else len(self.scores),
            "injected": self.injected,
            "largest_rho": self.largest_rho,
            **{name: part and part.to_dict() for name, part in parts.items()},
            "discovery_luminosity": self.discovery_luminosity,
        }


@dataclass(frozen=True)
class LslResult:
    """What ``[lsl]`` found in each channel, and in all together if they share no event."""

    channels: dict[str, ChannelSearch]
    combined: "lsl.Combination | None" = None
    expected: "lsl.Sensitivity | None" = None

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return {
            "channels": {name: channel.to_dict() for name, channel in self.channels.items()},
            "combined": self.combined and self.combined.to_dict(),
            "expected": self.expected and self.expected.to_dict(),
        }


def search(
    samples: Samples, table: Lsl, workers: int | None, executor: Executor | None
) -> LslResult:
    """Search each channel with the events of all chunks, and combine the channels."""
    channels = {}
    for name in table.searches:
        try:
            channels[name] = _Channel(samples, table, name, workers, executor).result()
        except InputError as error:
            raise type(error)(f"lsl channel {name!r}: {error}") from error
    if len(channels) == 1:
        return LslResult(channels)
    if shared := samples.overlap("lsl", channels):
        message = (
            f"the LSL channels {shared[0]!r} and {shared[1]!r} share events, so the channels are "
            "not combined, and each p-value is global within its own channel only"
        )
        warnings.warn(message, EtmissWarning, stacklevel=2)
        return LslResult(channels)
    observed = {name: each.search for name, each in channels.items() if each.search}
    expected = {name: each.expected for name, each in channels.items() if each.expected}
    return LslResult(
        channels,
        lsl.combine(observed) if observed else None,
        lsl.combine(expected) if expected else None,
    )


class _Channel:
    def __init__(
        self,
        samples: Samples,
        table: Lsl,
        name: str,
        workers: int | None,
        executor: Executor | None,
    ) -> None:
        self.samples, self.config, self.table = samples, samples.config, table
        self.key = Key("lsl", name)
        self.backgrounds = self.config.names("background")
        reference = samples.columns(self.backgrounds, self.key)
        sizes = [len(samples.columns([each], self.key)["row"]) for each in self.backgrounds]
        self.common: dict[str, Any] = {
            "reference": values_of(reference),
            "weights": reference["weight"],
            "scaling": None if table.scaling == "none" else table.scaling,
            "workers": workers,
        }
        self.calibrated: dict[str, Any] = {
            **self.common,
            **table.model_dump(include=_SEARCH_KEYS, exclude_none=True),
            "processes": np.repeat(self.backgrounds, sizes),
            "systematics": self._systematics(),
            "seed": self.config.seed,
            "executor": executor,
        }

    def result(self) -> ChannelSearch:
        observed = self._observed() if self.config.names("data") and not self.config.blind else {}
        return ChannelSearch(**observed, **self._expected())

    def _observed(self) -> dict[str, Any]:
        table, names = self.table, self.config.names("data")
        injected = [self._injected(table.inject)] if table.inject else []
        data = values_of(concatenate([self.samples.columns(names, self.key), *injected]))
        spheres = table.score.model_dump()
        try:
            scores = lsl.score(data, **self.common, **spheres)
        except InputError as error:
            hint = " (these are keys of [lsl.score])" if re.search("n_min|n_b", str(error)) else ""
            raise type(error)(f"{error}{hint}") from error
        self._keep("rho_max", ak.to_numpy(scores.rho_max))
        found = {"scores": scores, "injected": sum(len(each["row"]) for each in injected)}

        options = table.model_dump(include={"repeats"}, exclude_none=True)
        if self.config.names("null"):
            null = self.samples.columns(self.config.names("null"), self.key)
            options |= {"null": values_of(null), "null_weights": null["weight"]}
        if table.paper_scan:
            found["paper_scan"] = lsl.paper_scan(
                data, **self.common, **spheres, **options, seed=self.config.seed
            )
        if table.search:
            options |= table.model_dump(include={"max_regions"}, exclude_none=True)
            found["search"] = result = lsl.search(data, **self.calibrated, **options)
            ranks = np.full(len(scores), -1)
            for rank, region in enumerate(result.regions, start=1):
                ranks[region.members] = rank
            self._keep("lsl_region", ranks)
        return found

    def _expected(self) -> dict[str, Any]:
        if not (self.table.expected or self.table.discovery_luminosity):
            return {}
        signal = self.samples.columns(self.config.names("signal"), self.key)
        options = self.table.model_dump(include={"experiments"}, exclude_none=True)
        options |= self.calibrated | {"signal_weights": signal["weight"]}
        found: dict[str, Any] = {}
        if self.table.expected:
            found["expected"] = lsl.expected_significance(values_of(signal), **options)
        if self.table.discovery_luminosity:
            found["discovery_luminosity"] = lsl.discovery_luminosity(values_of(signal), **options)
        return found

    def _injected(self, strength: float) -> Columns:
        """Signal events, each kept with its weight as the probability, so that none repeats."""
        signal = self.samples.columns(self.config.names("signal"), self.key)
        chances = strength * signal["weight"]
        if not np.all((chances >= 0) & (chances <= 1)):
            raise ConfigError(
                f"lsl.inject needs signal weights from 0 to 1, but they span {chances.min():.3g} "
                f"to {chances.max():.3g}: simulate more signal, or use expected = true"
            )
        random = np.random.default_rng([self.config.seed, *self.key.channel.encode()])
        kept = random.random(len(chances)) < chances
        return {name: column[kept] for name, column in signal.items()}

    def _systematics(self) -> dict[str, Any]:
        variations = {}
        for name, table in self.config.systematics.items():
            if set(self.backgrounds).isdisjoint(self.config.affected(table)):
                continue
            moves_events = any(side and side.moves_events for side in (table.up, table.down))
            arguments: dict[str, Any] = {}
            for direction in directions(table):
                key = Key("lsl", self.key.channel, name, direction)
                varied = self.samples.columns(self.backgrounds, key)
                arguments[f"{direction}_weights"] = varied["weight"]
                if moves_events:
                    arguments[direction] = values_of(varied)
            variations[name] = lsl.Variation(**arguments)
        return variations

    def _keep(self, column: str, values: np.ndarray) -> None:
        suffix = f"_{self.key.channel}" if self.table.channels else ""
        self.samples.spread(self.config.names("data"), self.key, values, column + suffix)
