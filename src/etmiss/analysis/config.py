"""The tables of an analysis config. ``docs/config.md`` explains each key."""

# pydantic copies each default, and reports only a ValueError as the user's mistake.
# ruff: noqa: RUF012, TRY004

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    model_validator,
)

from etmiss import io, lsl, mem
from etmiss.analysis._values import (
    Count,
    Formula,
    Fraction,
    NamedFormulas,
    Names,
    Positive,
    Table,
    as_list,
    require_known,
)

MAX_BINS = 200

Role = Literal["signal", "background", "data", "null"]


def _read_options(options: dict[str, Any]) -> dict[str, Any]:
    io.Options.from_keywords(options)
    return options


def _bins(bins: int | list[float]) -> int | list[float]:
    count = bins if isinstance(bins, int) else len(bins) - 1
    if not 1 <= count <= MAX_BINS:
        raise ValueError(f"asks for {count} bins; give 1 to {MAX_BINS}")
    if isinstance(bins, list) and any(low >= high for low, high in itertools.pairwise(bins)):
        raise ValueError("the bin edges must increase")
    return bins


def _preset(name: str) -> str:
    require_known("preset", [name], lsl.PRESETS)
    return name


ReadOptions = Annotated[dict[str, Any], AfterValidator(_read_options)]
Bins = Annotated[Count | list[float], AfterValidator(_bins)]


class Sample(Table):
    """``[samples.NAME]``: the files of one process, or of the data."""

    role: Role
    files: Names
    cross_section: Positive | None = None
    sum_of_weights: Positive | Literal["events"] | None = None
    expected_events: Positive | None = None
    scale_factor: Formula | None = None
    cut: Formula | None = None
    read: ReadOptions = {}

    @model_validator(mode="after")
    def _one_normalisation(self) -> Self:
        keys = ["cross_section", "sum_of_weights", "expected_events", "scale_factor"]
        given = [key for key in keys if getattr(self, key) is not None]
        if self.role == "data" and given:
            raise ValueError(f"data are never weighted: remove {given[0]}")
        if self.expected_events and (self.cross_section or self.sum_of_weights):
            raise ValueError(f"expected_events replaces {given[0]}: give one of them")
        return self


class Selection(Table):
    """``[selection]``: the objects, definitions and cuts that every later stage shares."""

    objects: dict[str, Formula] = {}
    define: dict[str, Formula] = {}
    cuts: NamedFormulas = {}
    scale_factor: Formula | None = None


class Hypothesis(Table):
    """A process by name, with the arguments of its function as further keys, or a `mem.Process`."""

    model_config = ConfigDict(extra="allow")
    process: Annotated[Any, PlainSerializer(str, when_used="json")]

    @model_validator(mode="before")
    @classmethod
    def _from_process(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"process": value}

    @model_validator(mode="after")
    def _is_process(self) -> Self:
        if not isinstance(self.process, str):
            if not isinstance(self.process, mem.Process):
                raise ValueError(f"{self.process!r:.60} is not the name of a process")
            require_known("key", self.model_extra or {}, [])
        return self


class Mem(Table):
    """``[mem]``: χ for every selected event."""

    signal: Hypothesis
    backgrounds: Annotated[list[Hypothesis], Field(min_length=1), BeforeValidator(as_list)]
    visible: dict[str, Formula]
    met: Formula = "met"
    method: Literal["maximum", "integral"] = "maximum"
    options: dict[str, Any] = {}
    # None leaves these at the defaults of `mem.Discriminant`.
    scales: list[Positive] | dict[str, Positive] | None = None
    restarts: Count | None = None
    effort: Count | None = None
    pdfs: bool | None = None
    rtol: Fraction | None = None
    normalise: bool | None = None

    @model_validator(mode="after")
    def _options_fit_method(self) -> Self:
        is_maximum = self.method == "maximum"
        for other in ("rtol", "normalise") if is_maximum else ("restarts", "effort", "pdfs"):
            if getattr(self, other) is not None:
                raise ValueError(f"{other} has no meaning for method = {self.method!r}")
        return self


class Variation(Table):
    """``up`` or ``down`` of a systematic: what differs from the nominal sample."""

    scale_factor: Formula | None = None
    scale: dict[str, Positive] = {}
    define: dict[str, Formula] = {}
    branches: dict[str, Any] = {}

    @property
    def moves_events(self) -> bool:
        """Whether more than the weights change."""
        return bool(self.scale or self.define or self.branches)

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.scale_factor or self.moves_events):
            raise ValueError("changes nothing: give scale_factor, scale, define or branches")
        return self


class Systematic(Table):
    """``[systematics.NAME]``: one nuisance parameter, shared by ``[limit]`` and ``[lsl]``."""

    samples: Names | None = None
    normalisation: (
        Fraction | Annotated[list[Positive], Field(min_length=2, max_length=2)] | None
    ) = None
    up: Variation | None = None
    down: Variation | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.normalisation is None) == (self.up is None) or (self.down and not self.up):
            raise ValueError("give either normalisation, or up (with or without down)")
        return self


class LimitChannel(Table):
    """``[limit.channels.NAME]``. Its observable and bins default to those of ``[limit]``."""

    cuts: NamedFormulas = {}
    observable: Formula | None = None
    bins: Bins | None = None
    control: bool = False


class Coupling(Table):
    """``[limit.scaling]``: the arguments of `stats.Scaling`."""

    power: Literal[2, 4] = 2
    branching_ratio: Annotated[float, Field(ge=0, lt=1)] = 0


class Limit(Table):
    """``[limit]``: histograms, their pyhf model, and what is inferred from it."""

    observable: Formula = "log_chi"
    bins: Bins = 20
    min_effective: Positive = 10
    channels: Annotated[dict[str, LimitChannel], Field(min_length=1)] = {"main": LimitChannel()}
    free: Annotated[list[str], BeforeValidator(as_list)] = []
    staterror: bool = True
    compare_staterror: bool = False
    cl: Fraction = 0.95
    scaling: Literal["g2", "g4", "width", "none"] | Coupling | None = None
    interval: Literal["likelihood", "cls"] = "likelihood"
    toys: Count | None = None
    blind: bool = False
    efficiency: Fraction = 0.8
    folds: Annotated[Count, Field(ge=1)] = 1


class LslChannel(Table):
    """``[lsl.channels.NAME]``: the events and features of one search."""

    preset: Annotated[str, AfterValidator(_preset)] | None = None
    cuts: NamedFormulas = {}
    features: NamedFormulas = {}


class Score(Table):
    """``[lsl.score]``: the spheres of the paper's ρ."""

    n_min: Count = 21
    max_fraction: Positive = 0.05
    n_b: Count | None = None


class Lsl(LslChannel):
    """``[lsl]``. Its preset, cuts and features are shared by its channels."""

    channels: dict[str, LslChannel] = {}
    score: Score = Score()
    search: bool = True
    paper_scan: bool = False
    expected: bool = False
    discovery_luminosity: bool = False
    inject: Positive | None = None
    scaling: Literal["standard", "minmax", "quantile", "none"] = "standard"
    # None leaves these at the defaults of `lsl.search`.
    normalisation: Literal["free", "fixed"] | Positive | None = None
    toys: Count | None = None
    n_min: Count | None = None
    max_fraction: Positive | None = None
    experiments: Count | None = None
    deficits: bool | None = None
    max_regions: Count | None = None
    repeats: Literal["refuse", "allow"] | None = None

    @property
    def searches(self) -> dict[str, LslChannel]:
        """Each channel, with the shared keys filled in."""
        return {
            name: LslChannel(
                preset=channel.preset or self.preset,
                cuts=_both(self.cuts, channel.cuts),
                features=self.features | channel.features,
            )
            for name, channel in (self.channels or {"main": LslChannel()}).items()
        }

    @model_validator(mode="after")
    def _has_features(self) -> Self:
        for name, channel in self.searches.items():
            if not (channel.preset or channel.features):
                where = f"channel {name!r}" if self.channels else "the search"
                raise ValueError(f"{where} needs features or a preset")
        return self


def _both(shared: dict[str, str], own: dict[str, str]) -> dict[str, str]:
    if twice := shared.keys() & own.keys():
        raise ValueError(f"the cut {min(twice)!r} is named both in [lsl] and in a channel")
    return shared | own


class Output(Table):
    """``[output]``: what is written for each event."""

    events: Literal["root", "parquet", "none"] = "root"
    columns: NamedFormulas = {}


class Config(Table):
    """A whole analysis. `load` makes one from a TOML file or from nested dicts."""

    version: Literal[1] = 1
    title: str = "etmiss analysis"
    luminosity: Positive | None = None
    seed: Annotated[Count, Field(lt=2**63)] = 0
    folder: Annotated[Path, Field(strict=False)] = Path()
    read: ReadOptions = {}
    samples: Annotated[dict[str, Sample], Field(min_length=1)]
    selection: Selection = Selection()
    mem: Mem | None = None
    systematics: dict[str, Systematic] = {}
    limit: Limit | None = None
    lsl: Lsl | None = None
    output: Output = Output()

    def names(self, *roles: Role) -> list[str]:
        """The samples that have one of these roles."""
        return [name for name, sample in self.samples.items() if sample.role in roles]

    def affected(self, systematic: Systematic) -> list[str]:
        """The samples that a systematic changes."""
        return systematic.samples or self.names("signal", "background")

    def variations(self, sample: str) -> Iterator[tuple[str, str, Variation]]:
        """The systematic, the direction and the change, for each variation of a sample."""
        for name, systematic in self.systematics.items():
            for direction, change in (("up", systematic.up), ("down", systematic.down)):
                if change and sample in self.affected(systematic):
                    yield name, direction, change

    @property
    def blind(self) -> bool:
        """Whether signal-like data are hidden."""
        return self.limit is not None and self.limit.blind
