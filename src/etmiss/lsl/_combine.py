"""One result from several channels that share no event."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from etmiss.errors import InputError
from etmiss.lsl._calibration import GlobalTest
from etmiss.lsl._inputs import Floats
from etmiss.lsl._search import SearchResult
from etmiss.lsl._sensitivity import Sensitivity


@dataclass(frozen=True, eq=False, repr=False)
class Combination(GlobalTest):
    """The global result over all `channels`, with the properties of a `SearchResult`'s."""

    channels: dict[str, SearchResult]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return {**super().to_dict(), "channels": list(self.channels)}

    def _toys_by_channel(self) -> list[Floats]:
        return [channel.toys for channel in self.channels.values()]

    def __repr__(self) -> str:
        lines = [f"  {name}: {channel._headline()}" for name, channel in self.channels.items()]
        return "\n".join([f"LSL search, combined: {self._headline()}", *lines])


@overload
def combine(channels: Mapping[str, SearchResult]) -> Combination: ...
@overload
def combine(channels: Mapping[str, Sensitivity]) -> Sensitivity: ...
def combine(channels: Mapping[str, Any]) -> Combination | Sensitivity:
    """Add the channels' statistics, in the data and toy by toy.

    The sum is the logarithm of a likelihood ratio that is averaged over every choice of the
    channels that have a signal. Each channel fits its own nuisance parameters, and in the toys,
    those of one name are drawn together.

    Parameters
    ----------
    channels
        Results of `search`, or of `expected_significance`, by name. They need the same ``toys``
        and ``seed``, and must have no data or simulated event in common.
    """
    results = list(channels.values()) if isinstance(channels, Mapping) else []
    if {type(result) for result in results} not in ({SearchResult}, {Sensitivity}):
        raise InputError(
            "combine needs a dict of results, all of search or of expected_significance"
        )
    first = results[0]
    if len({(result.seed, result.toys.shape[-1]) for result in results}) > 1:
        raise InputError("the channels must have the same toys= and seed=")
    if isinstance(first, Sensitivity):
        if len({result.statistics.shape[1] for result in results}) > 1:
            raise InputError("the channels must have the same experiments=")
        return Sensitivity(
            np.vstack([result.statistics for result in results]),
            np.vstack([result.toys for result in results]),
            first.seed,
            any(result.is_lower_bound for result in results),
        )
    statistic = sum(result.statistic for result in results)
    toys = np.sum([result.toys for result in results], axis=0)
    return Combination(statistic, toys, first.seed, dict(channels))
