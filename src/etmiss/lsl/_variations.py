"""Systematic variations, each turned into a shift and a weight factor for every reference event.

Moving the events themselves keeps a narrow peak narrow between the varied samples, where mixing
their histograms would split it in two.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from etmiss.errors import InputError
from etmiss.lsl._inputs import Columns, Floats, Integers, Sample, read_weights
from etmiss.lsl._matching import discrete_values, matched


@dataclass(frozen=True, eq=False)
class Variation:
    """One nuisance parameter: the reference as it is at plus and minus one standard deviation.

    Parameters
    ----------
    up, down
        The whole varied reference. Vary the events before any cut, then select them again: the
        rows need not be the reference's. Without `down`, `up` is mirrored.
    up_weights, down_weights
        Their weights, by default the reference's. Alone, they reweight the reference's events.
    rate, process
        Instead of the above: the relative uncertainty on the rate of one process, which is a
        label in the `processes` of `search`.

    Examples
    --------
    >>> top = Variation(rate=0.1, process="ttbar")
    """

    up: Any = None
    down: Any = None
    up_weights: Any = None
    down_weights: Any = None
    rate: float | None = None
    process: str | None = None


@dataclass(frozen=True)
class Change:
    """What one standard deviation in one direction does to each event."""

    shift: Floats | None
    factor: Floats

    def __getitem__(self, rows: Integers) -> "Change":
        return Change(None if self.shift is None else self.shift[rows], self.factor[rows])

    def mirrored(self) -> "Change":
        shift = None if self.shift is None else -self.shift
        # A weight that nearly vanishes one way must not explode the other way.
        rises = self.factor > 1
        return Change(shift, np.where(rises, 1 / np.maximum(self.factor, 1), 2 - self.factor))


Morph = tuple[Change, Change]
"""Up and down."""


def morphed(sample: Sample, morphs: Sequence[Morph], pulls: Floats) -> Sample:
    """The sample at the given values of the nuisance parameters."""
    points, weights = sample.points, sample.weights
    for (up, down), pull in zip(morphs, pulls, strict=True):
        change = up if pull > 0 else down
        if change.shift is not None:
            points = points + abs(pull) * change.shift
        # Beyond the varied sample, a falling weight stops at zero.
        factor = np.maximum(1 + abs(pull) * (change.factor - 1), np.minimum(change.factor, 0))
        weights = weights * factor
    return Sample(points, weights)


def read_variation(
    name: str, given: Any, columns: Columns, reference: Sample, processes: Any
) -> Morph:
    """The changes of the reference's events, in their order."""
    keys = [field.name for field in fields(Variation)]
    if isinstance(given, Mapping) and set(given) <= set(keys):
        given = Variation(**given)
    if not isinstance(given, Variation):
        raise InputError(f"systematic {name!r} must be an lsl.Variation, or a dict with {keys}")
    present = {key for key in keys if getattr(given, key) is not None}
    if present == {"rate", "process"}:
        up = _rate_change(name, given, processes)
        return up, Change(None, 2 - up.factor)
    if present & {"rate", "process"} or not present & {"up", "up_weights"}:
        raise InputError(
            f"systematic {name!r} needs either rate and process, or up or up_weights; "
            f"got {sorted(present)}"
        )
    up = _change(f"systematic {name!r} (up)", given.up, given.up_weights, columns, reference)
    if not present & {"down", "down_weights"}:
        return up, up.mirrored()
    label = f"systematic {name!r} (down)"
    return up, _change(label, given.down, given.down_weights, columns, reference)


def _rate_change(name: str, given: Variation, processes: Any) -> Change:
    if processes is None or given.process not in processes:
        known = "no processes= were given" if processes is None else np.unique(processes).tolist()
        raise InputError(f"systematic {name!r}: unknown process {given.process!r} ({known})")
    if given.rate is None or not 0 < given.rate <= 1:
        raise InputError(f"systematic {name!r}: rate must be above 0 and at most 1, as in 0.1")
    return Change(None, 1 + given.rate * (processes == given.process))


def _change(label: str, events: Any, weights: Any, columns: Columns, reference: Sample) -> Change:
    points = reference.points if events is None else columns.points(events, label)
    paired, hops = points.shape == reference.points.shape, False
    if paired and events is not None:
        hopping = _hopping(reference.points, points)
        paired, hops = _same_events(reference.points, points, hopping), bool(hopping.any())
    if weights is None:
        if not paired and np.ptp(reference.weights) > 0:
            raise InputError(f"{label} has other events than the reference, and needs its weights")
        weights = reference.weights if paired else reference.weights[0]
    varied = Sample(points, read_weights(weights, len(points), label))
    present = reference.weights != 0
    if not paired or hops or np.any(varied.weights[~present]):
        return Change(*matched(reference, varied))
    factor = varied.weights / np.where(present, reference.weights, 1)
    return Change(None if events is None else points - reference.points, factor)


def _hopping(nominal: Floats, varied: Floats) -> NDArray[np.bool_]:
    """Where a row leaves or enters a discrete value. No event lies part of that way."""
    columns = [
        (old != new) & np.isin([old, new], discrete_values(old, new)).any(axis=0)
        for old, new in zip(nominal.T, varied.T, strict=True)
    ]
    return np.column_stack(columns)


def _same_events(nominal: Floats, varied: Floats, hopping: NDArray[np.bool_]) -> bool:
    """Whether row i of both is one event. Rows that have slipped jump far, or mostly hop."""
    first, second = ((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300) for x in (nominal, varied))
    far = np.abs(first - second) > 1
    return bool(np.mean(far & ~hopping, axis=0).max() < 0.005 and far.mean(axis=0).max() < 0.25)
