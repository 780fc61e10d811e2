"""Variables of a whole event, summed over its objects."""

from collections.abc import Callable, Sequence
from typing import Any

import awkward as ak
import numpy as np

from etmiss.errors import InputError
from etmiss.kinematics._columns import elementwise
from etmiss.kinematics._components import as_vectors, compute, stored


def totals(
    formula: Callable[..., tuple[Any, ...]], collections: Sequence[Any], dimensions: int
) -> list[Any]:
    """Add up each result of ``formula`` over all objects of an event."""
    if not collections:
        raise InputError("at least one collection of objects is needed")
    parts = [
        [_event_total(column) for column in compute(formula, stored(objects, dimensions))]
        for objects in collections
    ]
    if len(parts) == 1:
        return parts[0]
    return [elementwise(_added, terms)[0] for terms in zip(*parts, strict=True)]


def _event_total(column: Any) -> Any:
    return ak.sum(column, axis=-1) if column.ndim > 1 else column


def _added(*terms: Any) -> tuple[Any]:
    return (sum(terms),)


def missing_momentum(*collections: Any) -> Any:
    """The missing transverse momentum: minus the vector sum of the given objects.

    Parameters
    ----------
    *collections
        Lists of objects in each event, or one object an event.

    Examples
    --------
    >>> jets = ak.Array([[{"px": 30.0, "py": 0.0}, {"px": 0.0, "py": 40.0}], []])
    >>> missing_momentum(jets).pt.tolist()
    [50.0, 0.0]
    """
    px, py = totals(_reversed, collections, 2)
    return as_vectors(px=px, py=py)


def _reversed(momentum: tuple[Any, ...]) -> tuple[Any, Any]:
    return -momentum[0], -momentum[1]


def sum_et(*collections: Any) -> Any:
    """The scalar sum of E_T = E sin θ over the given objects, which is ΣpT if they are massless."""
    return totals(_transverse_energy, collections, 4)[0]


def _transverse_energy(momentum: tuple[Any, ...]) -> tuple[Any]:
    energy, px, py, pz = momentum
    pt2 = px * px + py * py
    return (np.where(pt2 == 0, 0.0, energy * np.sqrt(pt2 / (pt2 + pz * pz))),)


def circularity(*collections: Any) -> Any:
    """2 λ_min / (λ₁ + λ₂) of the transverse tensor Σ p_i p_j over the given objects.

    It is 0 for objects along one line, or none, and 1 for an isotropic event.

    Examples
    --------
    >>> jets = ak.Array([[{"px": 30.0, "py": 0.0}, {"px": 0.0, "py": 30.0}], []])
    >>> circularity(jets).tolist()
    [1.0, 0.0]
    """
    return elementwise(_circularity, totals(_tensor, collections, 2))[0]


def _tensor(momentum: tuple[Any, ...]) -> tuple[Any, Any, Any]:
    px, py = momentum
    return px * px, py * py, px * py


def _circularity(xx: Any, yy: Any, xy: Any) -> tuple[Any]:
    trace = xx + yy
    splitting = np.sqrt((xx - yy) ** 2 + 4 * xy * xy)  # λ_max − λ_min
    return (np.where(trace == 0, 0.0, np.maximum(1 - splitting / trace, 0)),)
