"""lsl.score against cKDTree.query with searchsorted.

    python benchmarks/lsl_score.py [--full]

lsl.score is timed on every centre. The baseline is timed on a random subset of the centres, in
the full trees, and scaled up; on that subset the two must agree. Each case runs in a new process,
so that its peak memory is its own.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.spatial import cKDTree

from etmiss import lsl


def baseline(data, reference, weight, rows, n_min=21, max_fraction=0.05):
    """ρ_max of the chosen rows, and the CPU seconds that all rows would take."""
    start = time.process_time()
    data, reference = data / reference.std(axis=0), reference / reference.std(axis=0)
    data_tree, reference_tree = cKDTree(data), cKDTree(reference)
    built = time.process_time()
    n_max = int(max_fraction * len(reference))
    radii = reference_tree.query(data[rows], k=n_max)[0][:, n_min - 1 :]
    b = weight * np.arange(n_min, n_max + 1)
    k = min(len(data), int(b[-1] + 6 * np.sqrt(b[-1] * (1 + weight))) + 2)
    to_data = data_tree.query(data[rows], k=k)[0]
    counts = [np.searchsorted(d, r, "right") - 1 for d, r in zip(to_data, radii, strict=True)]
    rho = np.max((np.array(counts) - b) / np.sqrt(b), axis=1)
    return rho, built - start + (time.process_time() - built) * len(data) / len(rows)


def measure(n_data, n_reference, features, two_cores):
    rng = np.random.default_rng([71, n_reference, features])
    data, reference = rng.normal(size=(n_data, features)), rng.normal(size=(n_reference, features))
    weight = n_data / n_reference
    lsl.score(data[:100], reference[:1000])
    cpu, wall = time.process_time(), time.perf_counter()
    scores = lsl.score(data, reference, weight, workers=1)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    rows = rng.choice(n_data, min(n_data, max(60, 30_000_000 // n_reference)), replace=False)
    rho, slow = baseline(data, reference, weight, rows)
    np.testing.assert_allclose(scores.rho_max[rows], rho, atol=1e-9)
    line = (
        f"{n_data:>7,} + {n_reference:>9,} in {features:>2}D: {cpu:6.2f} s, {memory:4.0f} MB; "
        f"cKDTree {slow:7.1f} s (from {len(rows)} centres); {slow / cpu:4.0f} times faster"
    )
    if two_cores:
        start = time.perf_counter()
        lsl.score(data, reference, weight, workers=2)
        line += f"; two cores {wall / (time.perf_counter() - start):.2f} times one"
    return line


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="also small samples, 1D and 10D")
    cases = [(100_000, 100_000, d, d == 4) for d in (4, 2, 8)] + [(100_000, 1_000_000, 4, False)]
    if parser.parse_args().full:
        cases += [(100, 1000, 4, False), (1000, 10_000, 4, False), (20_000, 20_000, 4, False)]
        cases += [(100_000, 100_000, d, False) for d in (1, 10)]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for case in cases:
            print(pool.submit(measure, *case).result(), flush=True)
