"""The median global significance of lsl.search for tails, bumps and broad excesses.

    python benchmarks/lsl_power.py [--others]

Every experiment has its own data and reference. The null distribution is shared: 32 toys from each
of 625 experiments without a signal. Nothing is extrapolated. About 4 CPU-minutes, as for the
other cases.
"""

import argparse

import numpy as np
from _measure import print_table
from lsl_cases import OTHERS, STANDARD
from scipy.special import ndtri

from etmiss import lsl

KERNEL_NPLM = {"tail": 2.43, "bulk": 2.82, "broad": 3.04}
NULL_TOYS = 20_000


def searches(case, signal, count, toys, normalisation):
    for number in range(count):
        random = np.random.default_rng([2027, number, *signal.encode()])
        data, reference = case.experiment(signal, random)
        options = {"toys": toys, "seed": number, "max_regions": 0, "workers": 1}
        yield lsl.search(data, reference, case.weight, normalisation=normalisation, **options)


def medians(case, normalisation, experiments, null_experiments):
    """For each signal, the median Z with its bootstrap error."""
    null = searches(case, "", null_experiments, NULL_TOYS // null_experiments, normalisation)
    toys = np.concatenate([result.toys for result in null])
    random = np.random.default_rng(0)

    def median_z(statistics, toys):
        return -ndtri((1 + np.sum(toys >= np.median(statistics))) / (1 + len(toys)))

    for signal in case.signals:
        found = [each.statistic for each in searches(case, signal, experiments, 1, normalisation)]
        resampled = [
            median_z(random.choice(found, len(found)), random.choice(toys, len(toys)))
            for _ in range(200)
        ]
        z = median_z(found, toys)
        yield (
            f"> {z:.2f}" if np.median(found) > toys.max() else f"{z:.2f} ± {np.std(resampled):.2f}"
        )


def ideal(case):
    return (f"{case.ideal_significance(signal):.1f}" for signal in case.signals)


def standard():
    yield "Ideal (Asimov, signal known)", *ideal(STANDARD)
    yield "Kernel NPLM (published)", *KERNEL_NPLM.values()
    yield "`lsl.search`, fixed", *medians(STANDARD, "fixed", 1000, 625)


def others():
    for name, case in OTHERS.items():
        yield f"{name}: ideal", *ideal(case)
        for normalisation in ("fixed", "free"):
            yield f"{name}: {normalisation}", *medians(case, normalisation, 100, 20)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--others", action="store_true", help="the cases that chose the prior")
    print_table(["Median Z", *KERNEL_NPLM], others() if parser.parse_args().others else standard())
