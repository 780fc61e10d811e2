"""Toys: the pooled events stay where they are, and draw again which of them are data.

Where the simulated events have the mean weight w, a pooled event is data with the probability
w/(1 + w). Otherwise it takes the weight of a simulated neighbour, sign included. With equal
weights this is the exact distribution of the labels when there is no signal.
"""

import numpy as np
from numpy.typing import NDArray

from etmiss._jit import helper, kernel
from etmiss.lsl._inputs import Integers
from etmiss.lsl._local_weights import LocalWeights

# Toys are made and judged this many at a time, one in each vector lane.
BATCH = 32

Counts = NDArray[np.float32]
"""(cells, 2, BATCH): the data events, then the simulated weight, in each toy."""


@helper
def _random_bits(key: np.uint64, counter: int) -> np.uint64:
    """Number `counter` of the SplitMix64 sequence `key`. With no state, lanes don't wait."""
    z = key + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper
def _uniform(key: np.uint64, counter: int) -> float:
    return float(np.int64(_random_bits(key, counter) >> np.uint64(11)) * 2.0**-53)


@kernel
def relabel(sizes: Integers, local: LocalWeights, key: np.uint64, counts: Counts) -> None:
    """Fill `counts` with a batch of toys, for cells with `sizes` pooled events."""
    weights = local.weights
    n, b = np.empty(BATCH), np.empty(BATCH)
    counter = 0
    for cell in range(len(sizes)):
        mean, start = local.mean[cell], local.start[cell]
        p, neighbours = mean / (1 + mean), local.stop[cell] - start
        for toy in range(len(n)):
            n[toy] = b[toy] = 0.0
        for _ in range(sizes[cell]):
            for toy in range(len(n)):
                n[toy] += _uniform(key, counter + toy) < p
            counter += BATCH
        alike = local.mean_square[cell] < mean**2 * (1 + 1e-9)
        for toy in range(BATCH):
            simulated = sizes[cell] - int(n[toy])
            if alike:
                b[toy] = simulated * mean
            else:
                for i in range(simulated):
                    b[toy] += weights[start + int(_uniform(key, counter + i) * neighbours)]
                counter += simulated
            counts[cell, 0, toy], counts[cell, 1, toy] = n[toy], b[toy]


@kernel
def fix_total(
    sizes: Integers,
    cell_of: Integers,
    local: LocalWeights,
    total: int,
    key: np.uint64,
    counts: Counts,
) -> None:
    """Relabel random events until each toy has `total` data events.

    With equal weights, every choice of that many events is then equally likely.
    """
    surplus = np.full(BATCH, -float(total))
    least, most = 1.0, 0.0
    for cell in range(len(sizes)):
        p = local.mean[cell] / (1 + local.mean[cell])
        least, most = min(least, p), max(most, p)
        for toy in range(BATCH):
            surplus[toy] += counts[cell, 0, toy]
    counter = 0
    for toy in range(BATCH):
        while surplus[toy] != 0:
            counter += 3
            cell = cell_of[int(_uniform(key, counter) * len(cell_of))]
            n, size = counts[cell, 0, toy], sizes[cell]
            p, chance = local.mean[cell] / (1 + local.mean[cell]), _uniform(key, counter + 1) * size
            if surplus[toy] > 0 and chance * (1 - least) < n * (1 - p):
                neighbours = local.stop[cell] - local.start[cell]
                neighbour = local.start[cell] + int(_uniform(key, counter + 2) * neighbours)
                counts[cell, 0, toy] -= 1
                counts[cell, 1, toy] += local.weights[neighbour]
                surplus[toy] -= 1
            elif surplus[toy] < 0 and chance * most < (size - n) * p:
                counts[cell, 0, toy] += 1
                counts[cell, 1, toy] *= 1 - 1 / (size - n)
                surplus[toy] += 1
