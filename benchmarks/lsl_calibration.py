"""How often lsl.search raises a false alarm, and how well it extrapolates.

    python benchmarks/lsl_calibration.py {null,systematics,tail,paper}

Every experiment has its own data, its own reference and 199 toys. Each part takes up to 9
CPU-minutes.
"""

import argparse
import dataclasses
import itertools
import warnings
from functools import partial

import lsl_experiments as make
import numpy as np
from _measure import print_table
from scipy.special import ndtri

from etmiss import lsl
from etmiss.errors import EtmissWarning

FIXED = {"normalisation": "fixed"}
NULL = [
    ("Unweighted, L = 1", partial(make.unweighted, ratio=1), {}, 4000),
    ("Unweighted, L = 1, fixed", partial(make.unweighted, ratio=1), FIXED, 4000),
    ("Unweighted, L = 10", partial(make.unweighted, ratio=10), {}, 2000),
    ("Unweighted, L = 10, fixed", partial(make.unweighted, ratio=10), FIXED, 2000),
    ("Weights that span 100, 15% negative", make.weighted, {}, 2000),
    ("The same, fixed", make.weighted, FIXED, 2000),
    ("The same, with a tail at 30 times the luminosity", make.sliced, {}, 1000),
    ("Weights that fall smoothly", make.flattened, {}, 1000),
    ("Weights of 0.1, and a few of 2", make.rare_heavy, {}, 1000),
    ("Normalisation known to 10%", make.uncertain_rate, {}, 1000),
    ("A null sample, with deficits", make.with_null_sample, {"deficits": True}, 1000),
]

PEAK, NARROW_PEAK = (0.3, 3), (0.05, 1)
SYSTEMATICS = [
    ("Energies ±5%, 1D", partial(make.energy_scale, features=1), 20, 2000),
    ("Energies ±5%, 4D, L = 1", partial(make.energy_scale, features=4, ratio=1), 20, 2000),
    ("Energies ±5%, 1D, peak", partial(make.energy_scale, features=1, peak=PEAK), 20, 2000),
    ("Energies ±5%, 4D, peak", partial(make.energy_scale, features=4, peak=PEAK), 20, 1000),
    (
        "Energies ±5%, 1D, narrow peak",
        partial(make.energy_scale, features=1, peak=NARROW_PEAK, events=2000),
        35,
        1000,
    ),
    ("tt̄ ±10%, a peaked process", make.top_rate, 100, 1000),
    (
        "Energies ±10% where 5% is declared, 1D, peak",
        partial(make.energy_scale, features=1, peak=PEAK, error=0.1),
        20,
        500,
    ),
]


def p_values(experiment, count, **options):
    found = []
    for number in range(count):
        arguments = experiment(np.random.default_rng([4, number])) | options
        result = lsl.search(**arguments, toys=199, seed=number, max_regions=0, workers=1)
        found.append(result.p_value)
    return np.array(found)


def share(p, level):
    rate = np.mean(p <= level)
    return f"{100 * rate:.1f} ± {100 * np.sqrt(rate * (1 - rate) / len(p)):.1f}%"


def null():
    def rows():
        for name, experiment, options, count in NULL:
            p = p_values(experiment, count, **options)
            yield name, f"{count:,}", share(p, 0.05), share(p, 0.01)

    print_table(["Reference", "Experiments", "p ≤ 5%", "p ≤ 1%"], rows())


def systematics():
    def rows():
        for name, experiment, bump, count in SYSTEMATICS:
            p = p_values(experiment, count)
            undeclared = p_values(experiment, 100, systematics={})
            with_bump = p_values(partial(experiment, bump=bump), 100)
            found = f"{np.mean(with_bump <= 0.01):.0%} ({bump} events)"
            yield name, f"{count:,}", share(p, 0.05), f"{np.mean(undeclared <= 0.05):.0%}", found

    warnings.simplefilter("ignore", EtmissWarning)
    header = ["Data", "Experiments", "p ≤ 5%", "If not declared", "Bump found at p ≤ 1%"]
    print_table(header, rows())


def with_toys(result, rows, statistic):
    """The result as it would be with these of its toys, and another statistic."""
    changes = {"toys": result.toys[rows], "statistic": statistic}
    if isinstance(result, lsl.Combination):
        changes["channels"] = {
            name: with_toys(channel, rows, 0.0) for name, channel in result.channels.items()
        }
    return dataclasses.replace(result, **changes)


def tail():
    def rows():
        random = np.random.default_rng(4)
        samples = {
            "Unweighted, L = 1": make.unweighted(random, 1),
            "Unweighted, L = 10": make.unweighted(random, 10),
            "Weighted, 15% negative": make.weighted(random),
        }
        results = {name: lsl.search(**each, toys=1_000_000) for name, each in samples.items()}
        results["The three combined"] = lsl.combine(results)
        for (name, result), p in itertools.product(results.items(), (1e-4, 1e-5)):
            statistic = np.quantile(result.toys, 1 - p)
            sets = np.arange(200_000).reshape(-1, 1000)
            tails = [with_toys(result, rows, statistic).extrapolation for rows in sets]
            z, error = np.transpose([(each.significance, each.error) for each in tails])
            yield name, *(f"{x:.2f}" for x in (-ndtri(p), z.mean(), z.std(), error.mean()))

    header = ["Reference", "Z from 10⁶ toys", "Extrapolated from 1,000", "Spread", "Stated error"]
    print_table(header, rows())


def paper():
    sigmas = []
    for number in range(200):
        random = np.random.default_rng([4, number])
        data, reference, null = (make.falling(random, n, 4) for n in (1000, 10_000, 10_000))
        scan = lsl.paper_scan(data, reference, 0.1, null=null, null_weights=0.1, workers=1)
        sigmas.append(scan.uncalibrated_sigma)
    print(f"Without a signal, the paper's σ passes 5 in {np.mean(np.array(sigmas) > 5):.0%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (null, systematics, tail, paper)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
