"""Simulated experiments for the calibration of lsl.search. Each gives the arguments of a search."""

import numpy as np

from etmiss import lsl


def falling(random, mean_events, features=2):
    return random.exponential(size=(random.poisson(mean_events), features))


def unweighted(random, ratio, events=150):
    """The reference has `ratio` times the luminosity of the data."""
    data, reference = falling(random, events), falling(random, ratio * events)
    return {"data": data, "reference": reference, "weights": 1 / ratio}


def with_null_sample(random):
    return unweighted(random, 3) | {"null": falling(random, 750), "null_weights": 0.2}


def signed(random, mean_events, yields):
    """Weights that span a factor of 100, 15% of them negative, which add up to about `yields`."""
    reference = falling(random, mean_events)
    size = 10 ** random.uniform(-2, 0, len(reference)) / (0.99 / np.log(100))
    sign = np.where(random.random(len(reference)) < 0.15, -1, 1) / 0.7
    return reference, size * sign * yields / mean_events


def weighted(random, events=150):
    reference, weights = signed(random, 10 * events, events)
    return {"data": falling(random, events), "reference": reference, "weights": weights}


def sliced(random, events=150):
    """The tail of one feature is simulated with 30 times the luminosity of the rest."""
    bulk, bulk_weights = signed(random, 5 * events, events)
    tail, tail_weights = signed(random, 150 * events, events)
    low, high = bulk[:, 0] < 3, tail[:, 0] >= 3
    return {
        "data": falling(random, events),
        "reference": np.vstack([bulk[low], tail[high]]),
        "weights": np.r_[bulk_weights[low], tail_weights[high]],
    }


def rare_heavy(random, events=150):
    """A fifth of the background is a process whose simulated events each stand for two."""
    usual, heavy = falling(random, 8 * events), falling(random, 0.1 * events)
    return {
        "data": falling(random, events),
        "reference": np.vstack([usual, heavy]),
        "weights": np.r_[np.full(len(usual), 0.1), np.full(len(heavy), 2.0)],
    }


def flattened(random, events=150):
    """Events are simulated far into the tails, with weights that fall smoothly."""
    reference = 3 * falling(random, 10 * events)
    weights = 0.9 * np.exp(-2 / 3 * reference.sum(axis=1))
    return {"data": falling(random, events), "reference": reference, "weights": weights}


def uncertain_rate(random):
    """The true rate is drawn from the 10% prior."""
    arguments = unweighted(random, 10)
    return arguments | {"data": falling(random, 150 * 1.1 ** random.normal()), "normalisation": 0.1}


def spectrum(random, mean_events, features, peak):
    """Energies in GeV that share an event's hardness. `peak` is a share and a width at 160 GeV."""
    events = random.poisson(mean_events)
    energies = 80 + 30 * (
        random.gamma(1, size=(events, 1)) + random.gamma(1, size=(events, features))
    )
    share, width = peak
    in_peak = random.random(events) < share
    energies[in_peak, -1] = random.normal(160, width, in_peak.sum())
    return energies


def selected(energies):
    return energies[energies[:, 0] > 100]


def energy_scale(random, features, peak=(0, 1), events=600, ratio=5, error=0.05, bump=0):
    """The data's energies are too high or too low, before a cut. 5% is declared."""
    data = spectrum(random, events, features, peak) * (1 + random.choice([-error, error]))
    data = np.vstack([data, random.normal(260, 8, (random.poisson(bump), features))])
    simulated = spectrum(random, ratio * events, features, peak)
    variation = lsl.Variation(up=selected(1.05 * simulated), down=selected(0.95 * simulated))
    return {
        "data": selected(data),
        "reference": selected(simulated),
        "weights": 1 / ratio,
        "systematics": {"energy": variation},
    }


def top_rate(random, events=12_000, bump=0):
    """The data have 10% more or less of a peaked process, which is a third of the background."""

    def processes(mean_events, factor):
        top = spectrum(random, factor * mean_events / 3, 1, (1, 8))
        return top, spectrum(random, 2 * mean_events / 3, 1, (0, 1))

    signal = random.normal(260, 8, (random.poisson(bump), 1))
    top, rest = processes(5 * events, 1)
    return {
        "data": np.vstack([*processes(events, random.choice([0.9, 1.1])), signal]),
        "reference": np.vstack([top, rest]),
        "weights": 0.2,
        "processes": np.repeat(["ttbar", "other"], [len(top), len(rest)]),
        "systematics": {"top": lsl.Variation(rate=0.1, process="ttbar")},
    }
