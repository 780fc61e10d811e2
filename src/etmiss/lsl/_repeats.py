"""Copied events, which look like local excesses, told apart from values that coincide by chance."""

import itertools
from collections.abc import Mapping

import numpy as np
from scipy.special import bdtrc

from etmiss.errors import InputError
from etmiss.lsl._inputs import Floats, Integers, Sample

_FALSE_REFUSALS = 1e-5
# Chance is judged from one typical weight, so it is given this factor on its odds.
_MARGIN = 3.0
_REMEDY = (
    "which chance doesn't explain. Look for a file that is listed twice or an event that is drawn "
    'twice. If they are independent events with equal features, pass repeats="allow"'
)


def check_repeats(samples: Mapping[str, Sample], repeats: str) -> None:
    """Refuse samples that hold copies of their own events, or of each other's."""
    if repeats not in ("refuse", "allow"):
        raise InputError(f'repeats must be "refuse" or "allow"; got {repeats!r}')
    if repeats == "allow":
        return
    values = _value_numbers(np.vstack([sample.points for sample in samples.values()]))
    if values.max() + 1 == len(values):
        return
    parts = np.split(values, np.cumsum([len(sample) for sample in samples.values()])[:-1])
    tallies = [
        _Tally(name, sample, part, values.max() + 1)
        for (name, sample), part in zip(samples.items(), parts, strict=True)
    ]
    for tally in tallies:
        copies = np.gcd.reduce(tally.counts)
        if copies > 1 and 0.5 ** np.count_nonzero(tally.counts) < _FALSE_REFUSALS:
            raise InputError(f"every event of {tally.name} is duplicated {copies} times, {_REMEDY}")
    for first, second in itertools.permutations(tallies, 2):
        _check_pairs(first, second)


class _Tally:
    """How often each value occurs in a sample, and with what share of its weight."""

    def __init__(self, name: str, sample: Sample, values: Integers, distinct: int) -> None:
        self.name = name
        self.counts = np.bincount(values, minlength=distinct)
        self._values, self._shares = values, np.abs(sample.weights) / np.abs(sample.weights).sum()

    def typical_share(self, where: np.ndarray) -> float:
        """Of its events at the given values, or of all its events if it has none there."""
        shares = self._shares[where[self._values]]
        return float(np.median(shares) if len(shares) else np.sum(self._shares**2))


def _check_pairs(own: _Tally, other: _Tally) -> None:
    """By chance, a value that occurs twice falls into the two samples binomially."""
    total = own.counts + other.counts
    twice = total == 2
    within, across = twice & (own.counts == 2), twice & (own.counts == 1)
    pairs, copies = int(twice.sum()), int(within.sum())

    def chance_of_own(where: np.ndarray) -> float:
        return 1 / (1 + own.typical_share(where) / other.typical_share(where))

    p = chance_of_own(within)
    if np.count_nonzero(other.counts == 1) > 0.95 * other.counts.sum():
        # Among continuous values, a pile that the other sample should share counts as copies.
        piles = (own.counts > 2) & (other.counts == 0) & (p**own.counts < 0.2)
        extra = int(np.sum(own.counts[piles] - 1))
        pairs, copies = pairs + extra, copies + extra
    if _too_many(copies, pairs, p**2):
        raise InputError(f"{own.name} has {copies:,} duplicated events, {_REMEDY}")
    p, shared = chance_of_own(across), int(across.sum())
    if _too_many(shared, pairs, 2 * p * (1 - p)):
        raise InputError(f"{own.name} and {other.name} overlap in {shared:,} events, {_REMEDY}")


def _too_many(found: int, trials: int, chance: float) -> bool:
    chance = _MARGIN * chance / (_MARGIN * chance + 1 - chance)
    return found > 0 and bool(bdtrc(found - 1, trials, chance) < _FALSE_REFUSALS)


def _value_numbers(points: Floats) -> Integers:
    """Equal rows get equal numbers, from 0 up."""
    numbers = np.zeros(len(points), np.int64)
    for column in points.T:
        distinct, ranks = np.unique(column, return_inverse=True)
        if len(distinct) == len(points):
            return ranks
        numbers = np.unique(numbers * len(distinct) + ranks, return_inverse=True)[1]
    return numbers
