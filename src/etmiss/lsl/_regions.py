"""Where the data differ most from the background, in the user's units."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from etmiss.lsl._background import Simulation
from etmiss.lsl._experiment import Experiment
from etmiss.lsl._inputs import Floats, Integers
from etmiss.lsl._scaling import SearchSpace
from etmiss.lsl._statistic import log_ratio


@dataclass(frozen=True, eq=False)
class Region:
    """A sphere in the scaled features, with the expectation after the fit of the nuisances.

    Attributes
    ----------
    centre, low, high
        By feature: the middle of the sphere, and the range of the events in it.
    observed, members
        The number of data events in it, and their rows.
    expected, expected_error, by_process
        The reference's weight in it, its statistical error, and its parts if there are `processes`.
        Without any reference event, the error is the weight of one.
    local_significance
        Of these counts alone, and negative for a deficit. The region was chosen for them, so
        this is no evidence: only the search's p-value is.
    """

    centre: dict[str, float]
    low: dict[str, float]
    high: dict[str, float]
    observed: int
    expected: float
    expected_error: float
    by_process: dict[str, float]
    local_significance: float
    members: Integers = field(repr=False)
    _sphere: tuple[Floats, float] = field(repr=False)

    @property
    def is_excess(self) -> bool:
        return self.observed > self.expected

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        shown = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        return {**shown, "members": self.members.tolist()}

    def __str__(self) -> str:
        ranges = (f"{name} {self.low[name]:.4g} to {self.high[name]:.4g}" for name in self.centre)
        return (
            f"{self.observed:,} observed, {self.expected:.4g} ± {self.expected_error:.2g} expected "
            f"(local {self.local_significance:.1f}σ): {', '.join(ranges)}"
        )


@dataclass(frozen=True, eq=False)
class Projection:
    """One feature of the events that lie within a region's radius in all the other features."""

    feature: str
    edges: Floats
    observed: Floats
    expected: Floats
    expected_error: Floats


@dataclass(frozen=True, eq=False)
class Events:
    """The data in the user's order, and the fitted reference."""

    features: tuple[str, ...]
    space: SearchSpace
    data: Floats
    reference: Simulation

    def regions(self, experiment: Experiment, most: int) -> tuple[Region, ...]:
        """From the spheres that add most to the statistic, each clear of those before."""
        spheres, terms = experiment.spheres, experiment.terms.copy()
        scaled = self.space(np.vstack([self.data, self.reference.sample.points]))
        found: list[Region] = []
        while len(found) < most and np.isfinite(terms.max()):
            best = np.argmax(terms)
            centre, reach = spheres.centres[best], spheres.radii[best]
            distances = np.linalg.norm(scaled - centre, axis=1)
            found.append(region := self._region(centre, distances, reach, experiment.excess[best]))
            gaps = np.linalg.norm(spheres.centres - centre, axis=1) - spheres.radii
            terms[gaps <= region._sphere[1]] = -np.inf
        return tuple(found)

    def projection(self, region: Region | None, feature: int, bins: int) -> Projection:
        histograms = []
        samples = [(self.data, np.ones(len(self.data)))]
        samples.append((self.reference.sample.points, self.reference.sample.weights))
        if region is not None:
            centre, radius = region._sphere
            for i, (points, weights) in enumerate(samples):
                others = np.delete(self.space(points) - centre, feature, axis=1)
                near = np.linalg.norm(others, axis=1) <= radius * (1 + 1e-9)
                samples[i] = points[near], weights[near]
        values = np.concatenate([points[:, feature] for points, _ in samples])
        # A few far-out simulated events must not squeeze the rest.
        shown = np.r_[samples[0][0][:, feature], np.quantile(values, [0.001, 0.999])]
        edges = np.histogram_bin_edges(shown, bins)
        for (points, weights), power in zip([*samples, samples[1]], (1, 1, 2), strict=True):
            histograms.append(np.histogram(points[:, feature], edges, weights=weights**power)[0])
        observed, expected, variance = histograms
        return Projection(self.features[feature], edges, observed, expected, np.sqrt(variance))

    def _region(self, centre: Floats, distances: Floats, reach: float, excess: bool) -> Region:
        """The soft sphere of the search, with the hard edge that shows its difference best."""
        reference, n_data = self.reference.sample, len(self.data)
        rows = np.flatnonzero(distances <= reach)
        rows = rows[np.argsort(distances[rows])]
        is_data = rows < n_data
        weights = np.where(is_data, 0.0, reference.weights[np.maximum(rows - n_data, 0)])
        n, b, variance = np.cumsum([is_data, weights, weights**2], axis=1)
        typical = variance[-1] / b[-1] if b[-1] > 0 else np.abs(reference.weights).mean()
        z = np.sign(n - b) * np.sqrt(2 * log_ratio(n, b, typical))
        whole = np.diff(distances[rows], append=np.inf) > 0
        last = int(np.argmax(np.where(whole, z if excess else -z, -np.inf)))
        rows = rows[: last + 1]
        members, simulated = np.sort(rows[rows < n_data]), rows[rows >= n_data] - n_data
        points = np.vstack([self.data[members], reference.points[simulated]])
        by_process = {}
        if (labels := self.reference.processes) is not None:
            names, numbers = np.unique(labels[simulated], return_inverse=True)
            yields = np.bincount(numbers, reference.weights[simulated])
            by_process = dict(zip(names.tolist(), yields.tolist(), strict=True))
        return Region(
            self._named(self.space.undo(centre[None])[0]),
            self._named(points.min(axis=0)),
            self._named(points.max(axis=0)),
            len(members),
            float(b[last]),
            float(np.sqrt(variance[last]) or typical),
            by_process,
            float(z[last]),
            members,
            (centre, float(distances[rows[-1]])),
        )

    def _named(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.features, values.tolist(), strict=True))
