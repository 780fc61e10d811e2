"""What the weights of a simulated sample are like at each place.

Space is cut only where the weights differ significantly. Small fixed neighbourhoods would miss a
rare heavy weight in most places, and take its absence there for an excess of data.
"""

from typing import Any, NamedTuple

import numpy as np

from etmiss.lsl._boxes import WHOLE_SPACE, refined
from etmiss.lsl._cells import Cells
from etmiss.lsl._inputs import Floats, Integers, Sample

_FEWEST_EVENTS = 16
_MOST_CUTS = 2000
# The squared significance that a cut needs. The best of many cuts reaches about 10 by chance.
_LEAST_CHI2 = 20.0


class LocalWeights(NamedTuple):
    """The weights round cell c are ``weights[start[c]:stop[c]]``."""

    weights: Floats
    start: Integers
    stop: Integers
    mean: Floats  # positive, whatever the signs of the weights
    mean_square: Floats


def weight_boxes(sample: Sample) -> Cells:
    """Boxes within which the weights don't depend on the place, as far as the sample shows."""
    if np.ptp(sample.weights) == 0:
        return WHOLE_SPACE
    # The logarithm shows what the many light events do, and the weight what the heavy ones do.
    relative = sample.weights / np.abs(sample.weights).mean()
    values = np.column_stack([np.log(np.abs(relative)), relative])

    def least_gain(rows: Integers) -> Floats:
        inside = values[rows]
        return np.asarray(_LEAST_CHI2 * (inside.var(axis=0) + 1e-6 * inside.mean(axis=0) ** 2))

    return refined(
        WHOLE_SPACE,
        sample.points,
        np.ones(len(sample)),
        values,
        least_gain=least_gain,
        fewest_events=_FEWEST_EVENTS,
        most_cuts=_MOST_CUTS,
    )


def local_weights(weights: Floats, box_of_event: Integers, box_of_cell: Integers) -> LocalWeights:
    """Give each cell the weights of its box."""
    count = np.bincount(box_of_event)
    mean, mean_square = (np.bincount(box_of_event, weights**k) / count for k in (1, 2))
    # Where the signs cancel, the mean is known only to be as small as its error.
    mean = np.maximum(mean, np.sqrt(mean_square / count))
    stop = np.cumsum(count)
    by_box: list[Any] = [stop - count, stop, mean, mean_square]
    ordered = weights[np.argsort(box_of_event, kind="stable")]
    return LocalWeights(ordered, *(values[box_of_cell] for values in by_box))
