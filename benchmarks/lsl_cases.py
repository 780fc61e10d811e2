"""The backgrounds and signals of the LSL power study."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Case:
    """Densities with their expected events. A tuple of densities has independent features."""

    background: Any
    data_events: int
    reference_events: int
    signals: dict[str, tuple[Any, float]]

    @property
    def weight(self):
        return self.data_events / self.reference_events

    def experiment(self, signal, random):
        """Data with the named signal or none, and a new reference."""
        data = draw(self.background, random.poisson(self.data_events), random)
        if signal:
            density, events = self.signals[signal]
            data = np.vstack([data, draw(density, random.poisson(events), random)])
        return data, draw(self.background, random.poisson(self.reference_events), random)

    def ideal_significance(self, signal):
        """The Asimov Z of a test that knows both densities."""
        density, events = self.signals[signal]
        points = draw(density, 200_000, np.random.default_rng(0))
        ratio = events * pdf(density, points) / (self.data_events * pdf(self.background, points))
        return np.sqrt(2 * events * np.mean((1 + 1 / ratio) * np.log1p(ratio) - 1))


def draw(densities, events, random):
    return np.column_stack([each.rvs(events, random_state=random) for each in densities])


def pdf(densities, points):
    return np.prod([each.pdf(x) for each, x in zip(densities, points.T, strict=True)], axis=0)


def gauss(*means, width):
    return tuple(stats.norm(mean, width) for mean in means)


def positive_gauss(*means, width):
    return tuple(stats.truncnorm(-mean / width, np.inf, mean, width) for mean in means)


# arXiv:2204.02317, appendix C.
STANDARD = Case(
    (stats.expon(scale=1 / 8),),
    2000,
    200_000,
    {
        "tail": (gauss(0.8, width=0.02), 10),
        "bulk": (gauss(0.2, width=0.02), 90),
        "broad": ((stats.gamma(3, scale=1 / 8),), 90),
    },
)

# The prior of the statistic was chosen on these.
OTHERS = {
    "1D Gaussian": Case(
        gauss(0, width=1),
        1000,
        20_000,
        {
            "tail": (gauss(3.3, width=0.2), 13),
            "bulk": (gauss(0.5, width=0.05), 42),
            "broad": (gauss(1, width=1), 100),
        },
    ),
    "1D power law": Case(
        (stats.lomax(6),),
        3000,
        60_000,
        {
            "tail": (positive_gauss(2, width=0.2), 16),
            "bulk": (positive_gauss(0.4, width=0.05), 95),
            "broad": ((stats.gamma(2, scale=0.25),), 115),
        },
    ),
    "4D Gaussian": Case(
        gauss(0, 0, 0, 0, width=1),
        1000,
        10_000,
        {
            "tail": (gauss(2, 2, 2, 0, width=0.4), 9),
            "bulk": (gauss(0.5, 0.5, 0, 0, width=0.25), 23),
            "broad": (gauss(0.7, 0.7, 0.7, 0.7, width=1), 75),
        },
    ),
    "4D falling": Case(
        (stats.expon(),) * 4,
        1000,
        10_000,
        {
            "tail": (positive_gauss(4, 3, 3, 2, width=0.8), 8),
            "bulk": (positive_gauss(1, 1, 1, 1, width=0.3), 24),
            "broad": ((stats.gamma(2),) * 4, 55),
        },
    ),
}
