"""The functions that an expression may call."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import awkward as ak
import numpy as np

from etmiss import kinematics
from etmiss.errors import InputError
from etmiss.selection._operations import dtype_kind, lists, number, over_each_list
from etmiss.selection._plain import apply


def _count(values: Any) -> Any:
    """The number of objects, or of true conditions, in each event."""
    kind = dtype_kind(lists(values))
    if kind in "iu":
        raise InputError(
            "count of whole numbers could mean the flags that are set, or all objects; "
            "write count(jets.btag != 0) or count(jets)"
        )
    return ak.sum(values, axis=-1) if kind == "b" else ak.num(values, axis=1)


def _extreme(of_list: Any, of_pair: Any, first: Any, *others: Any) -> Any:
    if others:
        return reduce(of_pair, map(number, (first, *others)))
    values = number(lists(first))
    # awkward's reducers skip NaN, which would hide a broken object.
    return ak.mask(of_list(values, axis=-1), ~ak.any(np.isnan(values), axis=-1))


def _fill(values: Any, replacement: Any) -> Any:
    filled = ak.fill_none(values, replacement, axis=-1)
    return ak.where(np.isnan(filled), replacement, filled) if dtype_kind(filled) == "f" else filled


def _merge(*collections: Any) -> Any:
    """One pT-ordered list, with the fields that all the collections share."""
    shared = [
        name for name in collections[0].fields if all(name in each.fields for each in collections)
    ]
    if any(_coordinates(each) != _coordinates(collections[0]) for each in collections):
        collections = tuple(_in_cartesian(each, shared) for each in collections)
        shared = collections[0].fields
    merged = ak.concatenate([_as_lists(each[shared]) for each in collections], axis=1)
    merged = ak.with_name(merged, "Momentum4D")
    return merged[ak.argsort(merged.pt, axis=1, ascending=False)]


def _as_lists(objects: Any) -> Any:
    return objects if objects.ndim > 1 else ak.singletons(objects)


def _coordinates(objects: Any) -> Any:
    return kinematics.momenta(objects[:0]).fields


def _in_cartesian(objects: Any, fields: list[str]) -> Any:
    columns = dict(zip(("energy", "px", "py", "pz"), kinematics.cartesian(objects), strict=True))
    extras = {name: objects[name] for name in fields if name not in _coordinates(objects)}
    return ak.zip(columns | extras, optiontype_outside_record=True)


def _transverse_mass(*visible_then_met: Any) -> Any:
    *visible, met = visible_then_met
    return kinematics.transverse_mass(visible[0] if len(visible) == 1 else visible, met)


def _of_one_number(function: Any) -> Callable[[Any], Any]:
    return lambda value: apply(function, number(value))


_OF_ONE_NUMBER = "abs sqrt exp log log10 sin cos tan sinh cosh tanh arcsin arccos arctan sign"
_KINEMATICS = (
    "circularity delta_phi delta_r invariant_mass isolation min_delta_r missing_momentum "
    "smear_met sum_et"
)

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _of_one_number(getattr(np, name)) for name in _OF_ONE_NUMBER.split()},
    **{name: getattr(kinematics, name) for name in _KINEMATICS.split()},
    "transverse_mass": _transverse_mass,
    "arctan2": lambda y, x: np.arctan2(number(y), number(x)),
    "hypot": lambda x, y: np.hypot(number(x), number(y)),
    "isfinite": lambda value: ak.fill_none(np.isfinite(number(value)), False, axis=-1),
    "exists": lambda value: ~ak.is_none(value),
    "fill": _fill,
    "count": _count,
    "sum": lambda values: ak.sum(number(lists(values)), axis=-1),
    "prod": lambda values: ak.prod(number(lists(values)), axis=-1),
    "any": lambda values: over_each_list(ak.max, lists(values), empty=False),
    "all": lambda values: over_each_list(ak.min, lists(values), empty=True),
    "min": partial(_extreme, ak.min, np.minimum),
    "max": partial(_extreme, ak.max, np.maximum),
    "merge": _merge,
}
