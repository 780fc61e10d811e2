"""The files of each sample, and the numbers in them that normalise it."""

import itertools
import os
from dataclasses import dataclass
from typing import Any

from etmiss import io
from etmiss.analysis.config import Config
from etmiss.errors import ConfigError, EtmissError


@dataclass(frozen=True)
class Input:
    """The files of a sample, and the σ (pb) and Σw that normalise it, where they do."""

    files: list[io.FileInfo]
    cross_section: float | None = None
    sum_of_weights: float | None = None

    @property
    def entries(self) -> int:
        """The events in all its files."""
        return sum(file.entries for file in self.files)

    @property
    def detected(self) -> str:
        """Format, units, MET, and data or simulation."""
        return "; ".join(dict.fromkeys(file.summary for file in self.files))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return {
            "cross_section": self.cross_section,
            "sum_of_weights": self.sum_of_weights,
            "files": [file.to_dict() for file in self.files],
        }


def find_inputs(config: Config) -> dict[str, Input]:
    """Open every file, so that a missing file or sum of weights stops the run at once."""
    inputs = {}
    for name in config.samples:
        try:
            inputs[name] = _find_input(config, name)
        except EtmissError as error:
            raise type(error)(f"sample {name!r}: {error}") from error
    for one, other in itertools.combinations(inputs, 2):
        _refuse_shared_files(config, inputs, one, other)
        _require_same_met(inputs, one, other)
    return inputs


def _refuse_shared_files(config: Config, inputs: dict[str, Input], *names: str) -> None:
    """Only simulation that the config splits in parts, such as by a truth flag, may be shared."""
    a, b = (config.samples[name] for name in names)
    differ = (a.cut, a.scale_factor, a.read) != (b.cut, b.scale_factor, b.read)
    if differ and "data" not in (a.role, b.role):
        return
    ours, theirs = (
        {(os.path.realpath(file.path), file.tree): file.path for file in inputs[name].files}
        for name in names
    )
    for identity in ours.keys() & theirs.keys():
        raise ConfigError(
            f"{ours[identity]} would be counted twice: it is in {names[0]!r} and in {names[1]!r}"
        )


def _require_same_met(inputs: dict[str, Input], *names: str) -> None:
    a, b = files = [inputs[name].files[0] for name in names]
    is_chosen = any(
        file.options.met or any(field.startswith("met.") for field in file.options.columns)
        for file in files
    )
    if a.schema == b.schema and a.met and b.met and a.met != b.met and not is_chosen:
        raise ConfigError(
            f"sample {names[0]!r} has its MET from {a.met}, but {names[1]!r} from {b.met}: "
            "choose with met in [read], or in each sample's read"
        )


def _find_input(config: Config, name: str) -> Input:
    sample = config.samples[name]
    files = io.inspect_all(sample.files, config.folder, **_read_options(config.read, sample.read))
    if sample.role == "data" and files[0].is_data is False:
        raise ConfigError(
            f"{files[0].path} is simulation; to count each of its events once, as pseudo-data, "
            "add read = { data = true }"
        )
    if sample.role == "data" or sample.expected_events:
        return Input(files)
    if files[0].options.data:
        raise ConfigError(
            "data = true would drop its generator weights: set it in the data sample's own read"
        )
    cross_section = sample.cross_section or io.cross_section(files)
    if cross_section is None:
        raise ConfigError("its files store no cross section: give cross_section, in pb")
    return Input(files, cross_section, io.sum_of_weights(files, sample.sum_of_weights))


def _read_options(shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """A sample's own options, laid over the shared ones. Branch maps are merged field by field."""
    branches = io.Options(**shared).columns | io.Options(**own).columns
    return shared | own | {"branches": branches}
