"""The search: one global p-value, and the regions behind it."""

import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from etmiss.errors import EtmissWarning, InputError
from etmiss.lsl._background import read_background
from etmiss.lsl._calibration import GlobalTest
from etmiss.lsl._experiment import MAX_TOYS, Experiment
from etmiss.lsl._inputs import Columns, Sample, whole_number
from etmiss.lsl._regions import Events, Projection, Region
from etmiss.lsl._repeats import check_repeats
from etmiss.lsl._variations import Variation

_LARGE_PULL = 2.0


@dataclass(frozen=True, eq=False, repr=False)
class SearchResult(GlobalTest):
    """What `search` found.

    Attributes
    ----------
    p_value, significance, is_bound, extrapolation
        The global result: see each property.
    regions
        Spheres that don't overlap, the most unusual first. Data without a signal have some too.
    normalisation
        The fitted factor on the weights.
    pulls
        The fitted value of each systematic, in its standard deviations.
    """

    regions: tuple[Region, ...]
    normalisation: float
    pulls: dict[str, float]
    _events: Events

    @property
    def features(self) -> tuple[str, ...]:
        return self._events.features

    def projection(self, feature: str, region: int | None = 0, bins: int = 30) -> Projection:
        """Data and background along a feature, through a region, or of all events for ``None``."""
        if feature not in self.features:
            raise InputError(f"unknown feature {feature!r}; the search has {self.features}")
        if region is not None and region not in range(len(self.regions)):
            raise InputError(f"there is no region {region!r}: the search has {len(self.regions)}")
        return self._events.projection(
            None if region is None else self.regions[region],
            self.features.index(feature),
            whole_number(bins, "bins", 1, 10_000),
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return {
            **super().to_dict(),
            "features": list(self.features),
            "normalisation": self.normalisation,
            "pulls": self.pulls,
            "regions": [region.to_dict() for region in self.regions],
        }

    def __repr__(self) -> str:
        fitted = [f"normalisation × {self.normalisation:.3g}"]
        fitted += [f"{name} {pull:+.2f}σ" for name, pull in self.pulls.items()]
        lines = [f"LSL search: {self._headline()}", f"  background: {', '.join(fitted)}"]
        lines += [f"  region {i}: {region}" for i, region in enumerate(self.regions, start=1)]
        return "\n".join(lines)


def search(
    data: Any,
    reference: Any,
    weights: Any = 1.0,
    *,
    toys: int = 1000,
    seed: int = 0,
    normalisation: str | float = "free",
    systematics: Mapping[str, Variation] | None = None,
    processes: Any = None,
    null: Any = None,
    null_weights: Any = None,
    deficits: bool = False,
    scaling: str | None = "standard",
    n_min: int = 3,
    max_fraction: float = 1.0,
    max_regions: int = 5,
    repeats: str = "refuse",
    features: Sequence[str] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
) -> SearchResult:
    """Search the data for a local excess over the reference, of any place and size.

    The statistic is the likelihood ratio of an excess, averaged over spheres. Each toy draws again
    which of the pooled events are data, and repeats the fit and the whole scan.

    Parameters
    ----------
    data, reference, weights, features
        As in `score`. Weights may be negative.
    toys, seed
        The smallest p-value is 1/(1 + toys). Results depend on the events and the seed alone.
    normalisation
        Of the reference: ``"free"``, ``"fixed"``, or its relative uncertainty.
    systematics
        A `Variation` for each nuisance parameter, by name.
    processes
        A label for each reference event, for `Variation` and for the regions' yields.
    null, null_weights
        A second, independent background sample. The toys then relabel it and the data, and leave
        the reference as it is.
    deficits
        Look for too few data events as well.
    scaling
        As in `score`, but fitted on the pooled events.
    n_min, max_fraction
        The fewest pooled events in a sphere, and the largest share of them.
    max_regions
        The most regions to report. The p-value doesn't depend on it.
    repeats
        ``"refuse"`` samples with copied events, or ``"allow"`` them.
    workers, executor
        The toys run on this many threads (``None``: every core), or on any
        ``concurrent.futures`` executor.

    Examples
    --------
    >>> random = np.random.default_rng(1)
    >>> data = np.r_[random.exponential(size=1000), random.normal(4, 0.05, size=25)]
    >>> result = search(data, random.exponential(size=10_000), toys=199)
    >>> result.p_value, round(result.regions[0].centre["x0"])
    (0.005, 4)
    """
    whole_number(toys, "toys", 1, MAX_TOYS)
    whole_number(seed, "seed", 0)
    whole_number(max_regions, "max_regions", 0)
    columns = Columns(data, reference, features)
    observed = columns.sample(data, 1.0, "data")
    background = read_background(
        columns,
        reference,
        weights,
        normalisation=normalisation,
        systematics=systematics,
        processes=processes,
        null=null,
        null_weights=null_weights,
        scaling=scaling,
        n_min=n_min,
        max_fraction=max_fraction,
        deficits=deficits,
    )
    samples: dict[str, Sample] = {"data": observed, "the reference": background.reference.sample}
    if background.null is not None:
        samples["the null sample"] = background.null.sample
    check_repeats(samples, repeats)

    experiment = Experiment(observed.points[observed.canonical_order()], background)
    events = Events(columns.names, experiment.space, observed.points, experiment.reference)
    pulls = dict(zip(background.systematics, experiment.fit.values[1:].tolist(), strict=True))
    for name, pull in pulls.items():
        if abs(pull) > _LARGE_PULL:
            message = f"systematic {name!r} is fitted at {pull:+.1f}σ, far past its varied samples"
            message += ": it may be too small, or be hiding a signal"
            warnings.warn(message, EtmissWarning, stacklevel=2)
    return SearchResult(
        experiment.statistic,
        experiment.toys.run(toys, int(seed), workers, executor),
        int(seed),
        events.regions(experiment, max_regions),
        float(np.exp(experiment.fit.values[0])),
        pulls,
        events,
    )
