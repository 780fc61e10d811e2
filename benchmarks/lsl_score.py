"""lsl.score and lsl.search against cKDTree.query with searchsorted, on one core.

    python benchmarks/lsl_score.py

lsl.score is timed on every centre. The baseline is timed on a random subset of the centres, in
the full trees, and scaled up; on that subset the two must agree. Each case runs in a new process,
so that its peak memory is its own.
"""

import numpy as np
from _measure import duration, in_new_process, peak_megabytes, print_table, timed
from scipy.spatial import cKDTree

from etmiss import lsl

SCORES = [
    (100, 1000, 4),
    (1000, 10_000, 4),
    *((100_000, 100_000, features) for features in (1, 2, 4, 8, 10)),
    (100_000, 1_000_000, 4),
]
ALSO_ON_TWO_CORES = (100_000, 100_000, 4)
SEARCHES = [
    (100, 1000, 4),
    *((1000, 10_000, features) for features in (1, 2, 4, 8, 10)),
    (10_000, 100_000, 4),
    (100_000, 1_000_000, 4),
]


def samples(n_data, n_reference, features):
    random = np.random.default_rng([71, n_reference, features])
    data, reference = (random.normal(size=(n, features)) for n in (n_data, n_reference))
    return data, reference, n_data / n_reference


def baseline(data, reference, weight, n_min=21, max_fraction=0.05):
    """Some rows, their ρ_max, and the CPU seconds that all rows would take."""
    count = min(len(data), max(100, 50_000_000 // len(reference)))
    rows = np.random.default_rng(0).choice(len(data), count, replace=False)
    data, reference = data / reference.std(axis=0), reference / reference.std(axis=0)
    building, (data_tree, reference_tree) = timed(lambda: (cKDTree(data), cKDTree(reference)))
    n_max = int(max_fraction * len(reference))
    b = weight * np.arange(n_min, n_max + 1)
    k = min(len(data), int(b[-1] + 6 * np.sqrt(b[-1] * (1 + weight))) + 2)

    def scan():
        radii = reference_tree.query(data[rows], k=n_max)[0][:, n_min - 1 :]
        to_data = data_tree.query(data[rows], k=k)[0]
        counts = [np.searchsorted(d, r, "right") - 1 for d, r in zip(to_data, radii, strict=True)]
        return np.max((np.array(counts) - b) / np.sqrt(b), axis=1)

    scanning, rho = timed(scan)
    return rows, rho, building + scanning * len(data) / count


def label(n_data, n_reference, features):
    return f"{n_data:,} + {n_reference:,}, {features}D"


def score_row(case):
    data, reference, weight = samples(*case)
    lsl.score(data[:100], reference[:1000])

    def score(workers=1):
        return lsl.score(data, reference, weight, workers=workers)

    seconds, scores = timed(score, 5 if len(data) <= 1000 else 1)
    memory = peak_megabytes()
    rows, rho, slow = baseline(data, reference, weight)
    np.testing.assert_allclose(scores.rho_max[rows], rho, atol=1e-9)
    gain = ""
    if case == ALSO_ON_TWO_CORES:
        gain = f"{timed(score, 2, wall=True)[0] / timed(lambda: score(2), 2, wall=True)[0]:.2f}"
    against = f"{duration(slow)} ({len(rows):,})"
    return (
        label(*case),
        duration(seconds),
        against,
        f"{slow / seconds:.0f}",
        gain,
        f"{memory:.0f} MB",
    )


def search_row(case):
    data, reference, weight = samples(*case)
    lsl.search(data[:100], reference[:1000], toys=1)
    seconds, _ = timed(lambda: lsl.search(data, reference, weight, toys=1000, workers=1))
    memory = peak_megabytes()
    scan = baseline(data, reference, weight)[2]
    return (
        label(*case),
        duration(seconds),
        duration(scan),
        f"{seconds / scan:.2g}",
        f"{memory:.0f} MB",
    )


if __name__ == "__main__":
    events = "Data + reference"
    header = [
        events,
        "`lsl.score`",
        "cKDTree (centres timed)",
        "Times faster",
        "Two cores",
        "Memory",
    ]
    print_table(header, (in_new_process(score_row, case) for case in SCORES))
    header = [events, "`lsl.search`, 1,000 toys", "One cKDTree scan", "Cost in scans", "Memory"]
    print_table(header, (in_new_process(search_row, case) for case in SEARCHES))
