"""Checks across the tables of a config, made before any event is read."""

from collections.abc import Collection, Iterable, Mapping

from etmiss import lsl, stats
from etmiss.analysis import _mem
from etmiss.analysis._definitions import check_scale_factor, names_used
from etmiss.analysis._values import require_known
from etmiss.analysis.config import Config, Limit, Lsl, Role
from etmiss.io._schemas import STANDARD_FIELDS
from etmiss.selection import Expression
from etmiss.stats import _checks as sizes

_WRITTEN_ANYWAY = {"file", "entry", "run", "lumi", "event", "selected", "weight", "row", "channel"}


def check(config: Config) -> None:
    """Raise a ValueError that names the first key at odds with the rest."""
    for name in config.names("signal", "background", "null"):
        if config.luminosity is None and config.samples[name].expected_events is None:
            raise ValueError(
                f"the key 'luminosity' (fb⁻¹) is missing; sample {name!r} needs it, "
                "or its own expected_events"
            )
    for name, systematic in config.systematics.items():
        simulated = config.names("signal", "background")
        require_known(
            f"simulated sample in systematics.{name}:", systematic.samples or [], simulated
        )
        if isinstance(size := systematic.normalisation, list):
            stats.Normalisation(name, (size[0], size[1]))
    _check_definitions(config)
    for name in config.output.columns:
        taken = name in _WRITTEN_ANYWAY or name.startswith(("rho_max", "lsl_region"))
        if taken or _mem.provides(name) or not name.isidentifier():
            raise ValueError(f"output.columns: {name!r} is taken or is no plain name; rename it")
    if config.limit:
        _check_limit(config, config.limit)
    if config.lsl:
        _check_lsl(config, config.lsl)


def _check_definitions(config: Config) -> None:
    table = config.selection
    _check_names("selection", table.define, table.objects, table.define)
    check_scale_factor("selection", table.scale_factor, table.define)
    for name, sample in config.samples.items():
        check_scale_factor(f"samples.{name}", sample.scale_factor, table.define)
        for systematic, direction, change in config.variations(name):
            where, define = f"systematics.{systematic}.{direction}", table.define | change.define
            _check_names(where, change.define, change.scale, table.define)
            for factor in (table.scale_factor, sample.scale_factor, change.scale_factor):
                check_scale_factor(where, factor, define)
            is_scaled = table.scale_factor or sample.scale_factor
            if is_scaled and "weight" in names_used([change.scale_factor or "1"], {}):
                raise ValueError(
                    f"{where}.scale_factor: here 'weight' includes the other scale factors; "
                    "name the generator weight's branch, such as genWeight"
                )


def _check_names(
    where: str, defined: Collection[str], collections: Iterable[str], nominal: Mapping[str, str]
) -> None:
    if "weight" in defined:
        raise ValueError(
            f"{where}.define: 'weight' is the generator weight, which the normalisation relies on; "
            "give further factors as scale_factor"
        )
    for name in collections:
        if name in nominal and name not in {*STANDARD_FIELDS, *Expression(nominal[name]).names}:
            raise ValueError(
                f"{where}: objects and scale act before {name!r} is defined; "
                "name the collections that it is made of"
            )


def _require_role(config: Config, role: Role, user: str) -> None:
    if not config.names(role):
        raise ValueError(f'{user} needs a sample with role = "{role}"')


def _require_at_most(table: str, what: str, count: int, most: int) -> None:
    if count > most:
        raise ValueError(f"{table}: asks for {count:,} {what}; the limit is {most:,}")


def _check_limit(config: Config, limit: Limit) -> None:
    _require_role(config, "signal", "[limit]")
    _require_role(config, "background", "[limit]")
    require_known("background in limit.free:", limit.free, config.names("background"))
    if "signal" in config.names("background"):
        raise ValueError("a background can't be called 'signal': the model has its own")
    bins = [
        channel.bins or limit.bins for channel in limit.channels.values() if not channel.control
    ]
    total = sum(each if isinstance(each, int) else len(each) - 1 for each in bins)
    _require_at_most("limit", "bins", total, sizes.MAX_BINS)
    _require_at_most("limit", "toys", limit.toys or 0, sizes.MAX_TOYS)
    _require_at_most("limit", "folds", limit.folds, sizes.MAX_FOLDS)
    _require_at_most("limit", "backgrounds", len(config.names("background")), sizes.MAX_SAMPLES)
    _require_at_most("limit", "systematics", len(config.systematics), sizes.MAX_SYSTEMATICS)
    for channel in limit.channels.values():
        observable = channel.observable or limit.observable
        if not (config.mem or channel.control) and "log_chi" in Expression(observable).names:
            raise ValueError("limit: log_chi needs a [mem] table; add one, or set observable")


def _check_lsl(config: Config, table: Lsl) -> None:
    _require_role(config, "background", "[lsl]")
    if table.paper_scan:
        _require_role(config, "null", "lsl.paper_scan")
    for key in ("inject", "expected", "discovery_luminosity"):
        if getattr(table, key):
            _require_role(config, "signal", f"lsl.{key}")
    if config.blind and (table.inject or not table.expected):
        raise ValueError("limit.blind hides the data from [lsl] too: set lsl.expected = true alone")
    if table.inject or not (table.expected or table.discovery_luminosity):
        _require_role(config, "data", "[lsl] with inject, or without expected = true,")
    _require_at_most("lsl", "toys", table.toys or 0, lsl.MAX_TOYS)
    _require_at_most("lsl", "systematics", len(config.systematics), lsl.MAX_SYSTEMATICS)
    for channel in table.searches.values():
        _require_at_most("lsl", "features", len(channel.features), lsl.MAX_FEATURES)
