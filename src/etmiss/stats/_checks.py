"""Size limits, and the checks of arguments that several functions share."""

import numbers
from collections.abc import Collection
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from etmiss._names import name_hint
from etmiss.errors import InputError, LimitError

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

MAX_BINS = 2_000
MAX_SAMPLES = 100
MAX_SYSTEMATICS = 500
MAX_TOYS = 1_000_000
MAX_TOY_VALUES = 50_000_000
MAX_BOOTSTRAP = 10_000
MAX_FOLDS = 20


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise LimitError(f"{size:,} {what} is more than the limit of {limit:,}")


def check_count(name: str, value: object, least: int, limit: int) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}")
    if int(value) > limit:
        raise LimitError(f"{name} = {value:,} is more than the limit of {limit:,}")


def check_cl(cl: float) -> None:
    if not (isinstance(cl, numbers.Real) and 0 < cl < 1):
        raise InputError(f"cl must lie between 0 and 1, such as 0.95; got {cl!r}")


def check_known(what: str, name: object, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(f"unknown {what} {name!r}; {name_hint(str(name), known)}")


def floats(what: str, values: Any) -> Floats:
    """A flat float64 array, with NaN for whatever is missing."""
    try:
        if isinstance(values, ak.Array):
            values = ak.to_numpy(values)
        array: Floats = np.ma.filled(np.ma.asarray(values, dtype=np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be a flat array of numbers") from error
    if array.ndim > 1:
        raise InputError(f"{what} must be a flat array of numbers; got shape {array.shape}")
    return np.atleast_1d(array)


def weighted_values(what: str, values: Any, weights: Any) -> tuple[Floats, Floats]:
    """One value and one weight for each event. Values may be infinite."""
    values = floats(what, values)
    if missing := np.isnan(values).sum():
        raise InputError(
            f"{what} has {missing:,} NaN or missing values; remove those events with a cut first"
        )
    one_for_all = weights is None or np.isscalar(weights)
    weights = floats(f"the weights of {what}", 1.0 if weights is None else weights)
    if not one_for_all and len(weights) != len(values):
        raise InputError(f"{what} has {len(values):,} events but {len(weights):,} weights")
    if not np.isfinite(weights).all():
        raise InputError(f"the weights of {what} must be finite")
    return values, np.broadcast_to(weights, values.shape)


def sample(what: str, values: Any, weights: Any) -> tuple[Floats, Floats]:
    """`ordered` events with a positive yield."""
    values, weights = ordered(what, values, weights)
    if not weights.sum() > 0:
        raise InputError(f"{what} has no events, or weights that don't add up to a positive yield")
    return values, weights


def ordered(what: str, values: Any, weights: Any) -> tuple[Floats, Floats]:
    """Events that are sorted, so that the order in which they came has no effect."""
    values, weights = weighted_values(what, values, weights)
    order = np.lexsort((weights, values))
    return values[order], weights[order]
