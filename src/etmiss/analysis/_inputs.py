"""The files of each sample, and the numbers in them that normalise it."""

import itertools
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
    for one, other in itertools.combinations(config.names("data"), 2):
        trees = [{(file.path, file.tree) for file in inputs[name].files} for name in (one, other)]
        for path, _ in sorted(trees[0] & trees[1]):
            raise ConfigError(f"{path} would be counted twice: it is in {one!r} and in {other!r}")
    return inputs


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
    cross_section = sample.cross_section or io.cross_section(files)
    if cross_section is None:
        raise ConfigError("its files store no cross section: give cross_section, in pb")
    return Input(files, cross_section, io.sum_of_weights(files, sample.sum_of_weights))


def _read_options(shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """A sample's own options, laid over the shared ones. Branch maps are merged field by field."""
    branches = io.Options(**shared).columns | io.Options(**own).columns
    return shared | own | {"branches": branches}
