"""The nine steps of the paper (Duchovni, Prosso and Renkel, 2004), with its uncalibrated σ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np

from etmiss.errors import InputError
from etmiss.lsl._inputs import Columns, Floats, Sample, whole_number
from etmiss.lsl._rates import rates
from etmiss.lsl._repeats import check_repeats
from etmiss.lsl._score import Scorer

_MOST_NULL_SPACES = 100


@dataclass(frozen=True, eq=False, repr=False)
class PaperScan:
    """Step 9: σ = (N_data − N_null)/√N_null, for the events with ρ above a cut.

    Attributes
    ----------
    uncalibrated_sigma
        The largest σ. Spheres overlap and the cut is tuned, so it is no significance, and often
        passes 5 without a signal. `search` gives a significance.
    cut, n_data, n_null
        The best cut, and the events above it. N_null is the mean over the null spaces.
    cuts, sigma
        The whole scan, over the cuts that leave some null event.
    scores
        Of the data, as from `score`.
    null_rho, null_spaces
        ρ of the events of all null spaces, and the number of spaces.
    """

    uncalibrated_sigma: float
    cut: float
    n_data: int
    n_null: float
    cuts: Floats
    sigma: Floats
    scores: ak.Array
    null_rho: Floats
    null_spaces: int

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        names = ("uncalibrated_sigma", "cut", "n_data", "n_null", "null_spaces")
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return (
            f"The paper's uncalibrated σ (not a significance): {self.uncalibrated_sigma:.1f}, from "
            f"{self.n_data:,} data and {self.n_null:.3g} null events with ρ > {self.cut:.2f}"
        )


def paper_scan(
    data: Any,
    reference: Any,
    weights: Any = 1.0,
    *,
    null: Any,
    null_weights: Any = None,
    n_min: int = 21,
    max_fraction: float = 0.05,
    n_b: int | None = None,
    scaling: str | None = "standard",
    seed: int = 0,
    repeats: str = "refuse",
    features: Sequence[str] | None = None,
    workers: int | None = None,
) -> PaperScan:
    """Steps 3 to 9 of the paper. `preset` has steps 1 and 2, its features and its cuts.

    Parameters
    ----------
    null, null_weights
        Background events that are independent of the reference, and the data events expected for
        each, at most 1. By default they are equal, and add up to the reference's yield. The events
        are dealt into as many null spaces of the data's luminosity as they fill, up to 100.
    seed
        Of that deal.

    The other parameters are as in `score` and `search`.
    """
    whole_number(seed, "seed", 0)
    columns = Columns(data, reference, features)
    observed = columns.sample(data, 1.0, "data")
    simulated = columns.sample(reference, weights, "the reference")
    if null_weights is None:
        null_weights = simulated.weights.sum() / len(columns.points(null, "the null sample"))
    pool = columns.sample(null, null_weights, "the null sample")
    check_repeats({"data": observed, "the reference": simulated, "the null sample": pool}, repeats)
    spaces = _null_spaces(pool[pool.canonical_order()], seed)

    scorer = Scorer(simulated, columns.names, scaling, n_min, max_fraction, n_b)
    scores, *null_scores = scorer.score([observed.points, *filter(len, spaces)], workers)
    rho = np.sort(ak.to_numpy(scores.rho_max))
    null_rho = np.sort(np.concatenate([[], *(ak.to_numpy(each.rho_max) for each in null_scores)]))
    cuts = np.unique(np.r_[rho, null_rho])
    cuts = cuts[np.isfinite(cuts) & (cuts < null_rho.max(initial=-np.inf))]
    if not len(cuts):
        raise InputError("the null spaces have too few events for a scan: add null events")
    n_data = len(rho) - np.searchsorted(rho, cuts, "right")
    n_null = (len(null_rho) - np.searchsorted(null_rho, cuts, "right")) / len(spaces)
    sigma = (n_data - n_null) / np.sqrt(n_null)
    best = np.argmax(sigma)
    return PaperScan(
        float(sigma[best]),
        float(cuts[best]),
        int(n_data[best]),
        float(n_null[best]),
        cuts,
        sigma,
        scores,
        null_rho,
        len(spaces),
    )


def _null_spaces(pool: Sample, seed: int) -> list[Floats]:
    """An event is in each space with its rate as the chance, and in as few spaces as can be."""
    chances = rates(pool)
    if chances.max() > 1 + 1e-9:
        raise InputError(
            f"null_weights reach {chances.max():.3g}, so the null sample can't fill one space of "
            "the data's luminosity without copies: simulate more null events"
        )
    count = min(int(chances.sum() / np.sum(chances**2) + 1e-6), _MOST_NULL_SPACES)
    phase = np.random.default_rng(seed).random(len(pool))
    return [pool.points[(phase + space * chances) % 1 < chances] for space in range(count)]
