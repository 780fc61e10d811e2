"""The background hypothesis and the options of a search, read from the user's arguments."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from etmiss.errors import InputError
from etmiss.lsl._inputs import Columns, Integers, Sample, largest_count, whole_number
from etmiss.lsl._scaling import Scaling
from etmiss.lsl._variations import Morph, read_variation

MAX_SYSTEMATICS = 50


@dataclass(frozen=True)
class Simulation:
    """A simulated sample, with what each systematic does to its events."""

    sample: Sample
    morphs: tuple[Morph, ...]
    processes: NDArray[np.str_] | None = None

    def __getitem__(self, rows: Integers) -> "Simulation":
        return Simulation(
            self.sample[rows],
            tuple((up[rows], down[rows]) for up, down in self.morphs),
            None if self.processes is None else self.processes[rows],
        )

    def times(self, factor: float) -> "Simulation":
        return replace(self, sample=Sample(self.sample.points, self.sample.weights * factor))


@dataclass(frozen=True)
class Background:
    """Everything about a search but its data. The samples are in their canonical order."""

    features: tuple[str, ...]
    reference: Simulation
    null: Simulation | None
    systematics: tuple[str, ...]
    normalisation: float  # the width of the prior on its logarithm: 0 if fixed, inf if free
    scaling: str | None
    n_min: int
    max_fraction: float
    deficits: bool


def read_background(
    columns: Columns,
    reference: Any,
    weights: Any,
    *,
    normalisation: str | float = "free",
    systematics: Mapping[str, Any] | None = None,
    processes: Any = None,
    null: Any = None,
    null_weights: Any = None,
    scaling: str | None = "standard",
    n_min: int = 3,
    max_fraction: float = 1.0,
    deficits: bool = False,
) -> Background:
    """Check the arguments, which `search` describes."""
    systematics = systematics or {}
    if not isinstance(systematics, Mapping):
        raise InputError("systematics must be a dict of names and lsl.Variation")
    whole_number(len(systematics), "len(systematics)", 0, MAX_SYSTEMATICS)
    width = _prior_width(normalisation)
    sample = columns.sample(reference, weights, "the reference")
    largest_count(n_min, max_fraction, int(np.count_nonzero(sample.weights)))
    scale = Scaling("standard", sample.points, columns.names, "the reference")
    if processes is not None:
        processes = np.asarray(list(processes), dtype=str)
        if processes.shape != (len(sample),):
            raise InputError(f"processes must label each of the {len(sample):,} reference events")
    morphs = tuple(
        read_variation(name, given, columns, sample, processes)
        for name, given in systematics.items()
    )
    simulation = Simulation(sample, morphs, processes)[_rows_in_use(sample)]
    separate = None
    if null is not None:
        if null_weights is None and width < np.inf:
            raise InputError("null needs null_weights: the data events expected per null event")
        sample = columns.sample(
            null, 1.0 if null_weights is None else null_weights, "the null sample"
        )
        sample = sample[_rows_in_use(sample)]
        separate = Simulation(sample, ())
        if morphs:
            # A null event changes as the nearest reference event does.
            nearest = cKDTree(scale(simulation.sample.points)).query(scale(sample.points))[1]
            separate = Simulation(sample, simulation[nearest].morphs)
    elif null_weights is not None:
        raise InputError("null_weights were given without a null sample")
    return Background(
        columns.names,
        simulation,
        separate,
        tuple(map(str, systematics)),
        width,
        scaling,
        n_min,
        max_fraction,
        bool(deficits),
    )


def _rows_in_use(sample: Sample) -> Integers:
    order = sample.canonical_order()
    return np.compress(sample.weights[order] != 0, order)


def _prior_width(normalisation: str | float) -> float:
    if normalisation in ("free", "fixed"):
        return np.inf if normalisation == "free" else 0.0
    if (
        isinstance(normalisation, bool)
        or not isinstance(normalisation, Real)
        or not float(normalisation) >= 0
    ):
        raise InputError(
            'normalisation must be "free", "fixed" or a relative uncertainty such as 0.1; '
            f"got {normalisation!r}"
        )
    return float(np.log1p(float(normalisation)))
