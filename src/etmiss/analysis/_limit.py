"""The ``[limit]`` table: histograms, their model, and the limits."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from etmiss import stats
from etmiss.analysis._regions import observable, values_of
from etmiss.analysis._samples import Samples, directions
from etmiss.analysis._tables import Key
from etmiss.analysis.config import Config, Coupling, Limit
from etmiss.errors import ConfigError


@dataclass(frozen=True, repr=False)
class LimitResult:
    """What ``[limit]`` found. Its parts are the results of `etmiss.stats`.

    Attributes
    ----------
    without_staterror
        With ``compare_staterror``, the same for simulation of unlimited size.
    separation
        The ROC curve and best cut of each channel that histograms log χ.
    """

    model: Any
    workspace: dict[str, Any]
    yields: "dict[str, stats.Yields]"
    upper_limit: "stats.UpperLimit"
    interval: "stats.Interval"
    significance: "stats.Significance"
    separation: "dict[str, stats.Separation]"
    without_staterror: "LimitResult | None" = None

    def __repr__(self) -> str:
        return f"{self.upper_limit}\n{self.interval}\n{self.significance}"

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return {
            "upper_limit": self.upper_limit.to_dict(),
            "interval": self.interval.to_dict(),
            "significance": self.significance.to_dict(),
            "separation": {name: each.to_dict() for name, each in self.separation.items()},
            "without_staterror": self.without_staterror and self.without_staterror.to_dict(),
        }


def limit(samples: Samples, table: Limit) -> LimitResult:
    """Build the model, and infer the signal strength."""
    config = samples.config
    if shared := samples.overlap("limit", table.channels):
        raise ConfigError(
            f"the limit's channels {shared[0]!r} and {shared[1]!r} share events, which would "
            "count twice: make their cuts exclusive"
        )
    for number, channel in enumerate(table.channels if len(table.channels) > 1 else ()):
        key, names = Key("limit", channel), list(config.samples)
        samples.spread(
            names, key, np.full(len(samples.columns(names, key)["row"]), number), "channel"
        )

    templates = _Templates(samples, table)
    build = functools.partial(
        stats.model,
        signal=templates.of(config.names("signal")),
        backgrounds={name: templates.of([name]) for name in config.names("background")},
        systematics=[templates.systematic(name) for name in config.systematics],
        free=table.free,
    )
    data = templates.of(config.names("data")) if config.names("data") else None
    infer = functools.partial(_infer, config, table, build, data)
    compared = infer(False, {}, None) if table.staterror and table.compare_staterror else None
    separation = {
        channel: stats.separation(
            **_signal_and_background(samples, channel),
            efficiency=table.efficiency,
            folds=table.folds,
            min_effective=table.min_effective,
            seed=config.seed,
        )
        for channel, settings in table.channels.items()
        if observable(config, channel) == "log_chi"
        and not settings.control
        and len(_signal_and_background(samples, channel)["signal"])
    }
    return infer(table.staterror, separation, compared)


def _infer(
    config: Config,
    table: Limit,
    build: Callable[..., Any],
    data: Any,
    staterror: bool,
    separation: "dict[str, stats.Separation]",
    compared: LimitResult | None,
) -> LimitResult:
    model = build(staterror=staterror)
    common: dict[str, Any] = {"blind": table.blind, "toys": table.toys, "seed": config.seed}
    level: dict[str, Any] = {"cl": table.cl, "scaling": _scaling(config, table)}
    return LimitResult(
        model=model,
        workspace=dict(stats.workspace(model, data, blind=table.blind)),
        yields=stats.yields(model, data, blind=table.blind),
        upper_limit=stats.upper_limit(model, data, **level, **common),
        interval=stats.interval(model, data, method=table.interval, **level, **common),
        significance=stats.significance(model, data, **common),
        separation=separation,
        without_staterror=compared,
    )


def _scaling(config: Config, table: Limit) -> "str | stats.Scaling | None":
    """Only a Higgs signal has a coupling to W bosons to report."""
    if isinstance(table.scaling, Coupling):
        return stats.Scaling(**table.scaling.model_dump())
    is_higgs = config.mem is not None and config.mem.signal.process == "higgs_ww"
    scaling = table.scaling or ("g2" if is_higgs else "none")
    return None if scaling == "none" else scaling


def _signal_and_background(samples: Samples, channel: str) -> dict[str, Any]:
    arguments = {}
    for role in ("signal", "background"):
        columns = samples.columns(samples.config.names(role), Key("limit", channel))
        arguments[role] = values_of(columns)["observable"]
        arguments[f"{role}_weights"] = columns["weight"]
    return arguments


class _Templates:
    """Histograms of any samples, in the bins that the nominal simulation sets."""

    def __init__(self, samples: Samples, table: Limit) -> None:
        self.samples, self.config = samples, samples.config
        self.edges = {name: self._edges(table, name) for name in table.channels}

    def of(self, names: list[str], systematic: str = "", direction: str = "") -> dict[str, Any]:
        histograms = {}
        for channel, edges in self.edges.items():
            columns = self.samples.columns(names, Key("limit", channel, systematic, direction))
            text = observable(self.config, channel) or "all events"
            histograms[channel] = stats.histogram(
                values_of(columns)["observable"],
                edges,
                columns["weight"],
                label="log χ" if text == "log_chi" else text,
            )
        return histograms

    def systematic(self, name: str) -> Any:
        table = self.config.systematics[name]
        affected = set(self.config.affected(table))
        groups = {each: [each] for each in self.config.names("background")}
        groups["signal"] = self.config.names("signal")
        groups = {label: names for label, names in groups.items() if affected.intersection(names)}
        # The rate of one signal sample among several changes the shape of their sum.
        if table.normalisation and all(map(affected.issuperset, groups.values())):
            size = table.normalisation
            return stats.Normalisation(
                name, (size[0], size[1]) if isinstance(size, list) else size, samples=list(groups)
            )
        varied = {
            direction: {label: self.of(names, name, direction) for label, names in groups.items()}
            for direction in directions(table)
        }
        return stats.Shape(name, up=varied["up"], down=varied.get("down"))

    def _edges(self, table: Limit, channel: str) -> Any:
        events = _signal_and_background(self.samples, channel)
        if not len(events["background"]):
            raise ConfigError(
                f"no background event passes the cuts of the limit's channel {channel!r}"
            )
        if observable(self.config, channel) is None:
            return [-0.5, 0.5]
        bins = table.channels[channel].bins or table.bins
        if isinstance(bins, list):
            return bins
        return stats.auto_edges(**events, bins=bins, min_effective=table.min_effective)
