"""The paper's statistic: the excess ρ of data in spheres round each data event."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np

from etmiss._parallel import thread_map
from etmiss.errors import InputError
from etmiss.lsl._blocks import make_blocks
from etmiss.lsl._inputs import Columns, Floats, Integers, Sample, largest_count, whole_number
from etmiss.lsl._rho_kernel import Scan, best_spheres, workspace
from etmiss.lsl._scaling import Scaling
from etmiss.lsl._vector import BLOCK

_CENTRES_PER_TASK = 512


class Scorer:
    """A reference space, in which any number of data spaces can be scored."""

    def __init__(
        self,
        reference: Sample,
        names: Sequence[str],
        scaling: str | None,
        n_min: int,
        max_fraction: float,
        n_b: int | None = None,
    ) -> None:
        if n_b is None:
            n_max = largest_count(n_min, max_fraction, len(reference))
        else:
            n_min = n_max = whole_number(n_b, "n_b", 1)
            if n_b > len(reference):
                raise InputError(
                    f"the reference is too small for n_b={n_b}: {len(reference)} events"
                )
        self.scale = Scaling(scaling, reference.points, names, "the reference")
        self.points, self.weights = self.scale(reference.points), reference.weights
        self.scan = Scan(
            int(n_min),
            n_max,
            weight=float(self.weights[0]),
            no_weight=1e-12 * max(-float(self.weights.min()), 0.0),
            # Scaling rounds, and would break ties between distances differently in other units.
            tie=1.0 if scaling is None else 1 + 1e-12,
            diameter=0.0,
        )

    def score(self, spaces: Sequence[Floats], workers: int | None) -> list[ak.Array]:
        """The best sphere of every event of each space."""
        scaled = [self.scale(points) for points in spaces]
        reference, *blocks = thread_map(make_blocks, [self.points, *scaled], workers)
        weighted = bool(np.ptp(self.weights) > 0)
        weights = self.weights[reference.rows] if weighted else np.empty((0, BLOCK))
        corners = np.hstack([side for b in (reference, *blocks) for side in (b.low, b.high)])
        scan = self.scan._replace(diameter=float(np.sum(np.ptp(corners, axis=1) ** 2)))
        if not 1e-200 < scan.diameter < 1e300:
            raise InputError("distances between the events overflow or underflow: use a scaling")
        results = [np.empty((len(points), 5)) for points in scaled]
        thread = threading.local()

        def run(task: tuple[int, int]) -> None:
            if not hasattr(thread, "room"):
                thread.room = (
                    workspace(max(map(len, scaled)), scan.n_max, False),
                    workspace(len(self.points), scan.n_max, weighted),
                )
            space, start = task
            # In the blocks' order, one centre's neighbours are in the cache for the next.
            rows = blocks[space].rows.ravel()[start : start + _CENTRES_PER_TASK]
            rows = rows[rows >= 0]
            out = np.empty((len(rows), 5))
            centres = np.ascontiguousarray(scaled[space][rows])
            near_data, near = thread.room
            best_spheres(centres, blocks[space], reference, weights, scan, near_data, near, out)
            results[space][rows] = out

        tasks = [
            (space, start)
            for space, block in enumerate(blocks)
            for start in range(0, block.rows.size, _CENTRES_PER_TASK)
        ]
        thread_map(run, tasks, workers)
        return [_as_record(result) for result in results]


def _as_record(result: Floats) -> ak.Array:
    rho, n_b, squared_radius, n_data, expected = np.ascontiguousarray(result.T)
    return ak.zip(
        {
            "rho_max": rho,
            "n_b": n_b.astype(np.int64),
            "radius": np.sqrt(squared_radius),
            "n_data": n_data.astype(np.int64),
            "expected": expected,
        }
    )


def score(
    data: Any,
    reference: Any,
    weights: Any = 1.0,
    *,
    n_min: int = 21,
    max_fraction: float = 0.05,
    n_b: int | None = None,
    scaling: str | None = "standard",
    features: Sequence[str] | None = None,
    workers: int | None = None,
) -> ak.Array:
    """Score each data event by the largest excess of data in the spheres round it.

    For every N_B from `n_min` to ``floor(max_fraction * len(reference))``, the sphere reaches to
    the N_B-th reference event. It holds N_D other data events and the reference weight b, its
    surface included, and ρ = (N_D − b)/√b. ρ is not a significance: `search` gives one.

    Parameters
    ----------
    data, reference
        Arrays of shape (events, features), or records, dicts or data frames of named columns.
    weights
        The data events expected for each reference event: one number, or one for each event.
    n_min, max_fraction
        The range of N_B.
    n_b
        One fixed N_B, instead of the range.
    scaling
        ``"standard"``, ``"minmax"``, ``"quantile"`` or ``None``. It is fitted on the reference,
        without weights, and never clips.
    features
        The columns to use, or names for the columns of plain arrays.
    workers
        The number of threads. ``None`` uses every core.

    Returns
    -------
    ak.Array
        For each data event ``rho_max`` and its sphere: ``n_b``, ``radius`` (in scaled units),
        ``n_data`` and ``expected`` (b). The smallest sphere wins a tie. Spheres with b ≤ 0 are
        skipped, and an event that has no other gets ``rho_max = -inf`` and ``n_b = 0``.

    Examples
    --------
    >>> scores = score([0.0, 0.1, 0.2, 3.0], [-1.0, 1.0, 2.0, 4.0], n_b=1, scaling=None)
    >>> scores.rho_max.tolist()
    [0.0, 1.0, 1.0, -1.414213562373095]
    """
    columns = Columns(data, reference, features)
    points = columns.points(data, "data")
    sample = columns.sample(reference, weights, "the reference")
    scorer = Scorer(sample, columns.names, scaling, n_min, max_fraction, n_b)
    return scorer.score([points], workers)[0]


@dataclass(frozen=True)
class RhoCurves:
    """ρ against N_B: ``rho[i, j]`` is that of data row ``rows[i]`` at ``n_b[j]``, NaN if b ≤ 0."""

    rows: Integers
    n_b: Integers
    rho: Floats


def rho_curves(
    data: Any,
    reference: Any,
    weights: Any = 1.0,
    *,
    rows: Any,
    n_min: int = 21,
    max_fraction: float = 0.05,
    scaling: str | None = "standard",
    features: Sequence[str] | None = None,
) -> RhoCurves:
    """ρ at every N_B for the data events in `rows`, at most 100. The rest is as in `score`."""
    columns = Columns(data, reference, features)
    sample = columns.sample(reference, weights, "the reference")
    scorer = Scorer(sample, columns.names, scaling, n_min, max_fraction)
    points, scan = scorer.scale(columns.points(data, "data")), scorer.scan
    rows = np.atleast_1d(np.asarray(rows))
    whole_number(len(rows), "len(rows)", 1, 100)
    if rows.dtype.kind not in "iu" or rows.min() < -len(points) or rows.max() >= len(points):
        raise InputError(f"rows must be row numbers of the {len(points):,} data events")
    n_b = np.arange(scan.n_min, scan.n_max + 1)
    curves = []
    for centre in points[rows]:
        distances = np.sum((scorer.points - centre) ** 2, axis=1)
        order = np.argsort(distances)
        radii = distances[order[n_b - 1]] * scan.tie
        b = np.cumsum(sample.weights[order])[np.searchsorted(distances[order], radii, "right") - 1]
        b[b <= scan.no_weight] = np.nan
        n_data = np.searchsorted(np.sort(np.sum((points - centre) ** 2, axis=1)), radii, "right")
        curves.append((n_data - 1 - b) / np.sqrt(b))
    return RhoCurves(rows, n_b, np.array(curves))
