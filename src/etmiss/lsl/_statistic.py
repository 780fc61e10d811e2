"""The test statistic: the likelihood ratio of an excess, averaged over all spheres.

    T = log(1 + Σ prior × exp(z²/2))

Unlike the largest ratio, the average credits a broad excess with each of the many spheres that see
it, and charges each radius only for its own look-elsewhere effect.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from etmiss._jit import helper, kernel
from etmiss.lsl._inputs import Floats
from etmiss.lsl._relabel import BATCH, Counts
from etmiss.lsl._vector import weighted_sum

# Spheres within this many standard deviations of their expectation are left out of the sum.
_QUIET = 2.0


class Table(NamedTuple):
    """The spheres' members as a CSR matrix, and what is the same in every toy."""

    starts: NDArray[np.int32]
    cells: NDArray[np.int32]
    heights: NDArray[np.float32]
    log_prior: Floats
    unit: Floats  # Σh²b/Σhb: in this unit, a soft count has the variance of a Poisson number
    weight: Floats  # Σw²/Σw of the reference
    variance_left: Floats  # the share that the fit of the nuisance parameters doesn't absorb


def log_ratio(n: Floats, b: Floats, weight: Floats) -> Floats:
    """z²/2 for `n` data events, where simulated events of the given weight add up to `b`.

    This is the binomial likelihood ratio of n data and b/weight simulated events, both Poisson.
    """
    b = np.maximum(b, 0.0)
    common = np.maximum((weight * n + b) / (1 + weight), 1e-300)
    in_data = n * np.log(np.maximum(n / common, 1e-300))
    return np.maximum(in_data + b / weight * np.log(np.maximum(b / common, 1e-300)), 0.0)


_log_ratio = helper(log_ratio)


@kernel
def average_ratio(table: Table, counts: Counts, deficits: bool, out: Floats, terms: Floats) -> None:
    """Put T of each toy into `out`, and the log of each sphere's term in toy 0 into `terms`."""
    starts, cells, heights = table.starts, table.cells, table.heights
    sums, loud = np.empty(2 * BATCH, np.float32), np.empty(BATCH, np.bool_)
    # The sum of toy t is exp(out[t]) × rest[t], which can't overflow.
    rest = np.ones(BATCH)
    for toy in range(BATCH):
        out[toy] = 0.0
    for sphere in range(len(terms)):
        terms[sphere] = -np.inf
        weighted_sum(counts, cells, heights, starts[sphere], starts[sphere + 1], sums)
        unit, weight, left = table.unit[sphere], table.weight[sphere], table.variance_left[sphere]
        quiet = _QUIET**2 * unit * left
        for toy in range(len(loud)):
            n, b = sums[toy], max(sums[BATCH + toy], 0.0)
            loud[toy] = ((n - b) ** 2 > quiet * (weight * n + b)) & ((n > b) | deficits)
        for toy in range(BATCH):
            if loud[toy]:
                ratio = _log_ratio(sums[toy] / unit, sums[BATCH + toy] / unit, weight)
                term = table.log_prior[sphere] + ratio / left
                if term > out[toy]:
                    rest[toy] = rest[toy] * np.exp(out[toy] - term) + 1
                    out[toy] = term
                else:
                    rest[toy] += np.exp(term - out[toy])
                if toy == 0:
                    terms[sphere] = term
    for toy in range(BATCH):
        out[toy] += np.log(rest[toy])
