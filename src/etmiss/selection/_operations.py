"""The operators of expressions, on arrays that may hold lists, objects and missing values.

Logic has three values. A comparison with None or NaN is None, and so is its negation, while
``True or None`` is True and ``False and None`` is False.
"""

import ast
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import awkward as ak
import numpy as np

from etmiss import kinematics
from etmiss.errors import InputError
from etmiss.selection._plain import apply

ARITHMETIC: dict[type[ast.AST], Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.true_divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.float_power,
}
COMPARISONS: dict[type[ast.AST], Any] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
# What every momentum has, whichever coordinates are stored.
MOMENTUM_PROPERTIES = frozenset(
    ("pt", "eta", "phi", "mass", "energy", "px", "py", "pz", "p", "Et", "theta", "rapidity")
)

# With false as 0, "and" is the minimum and "or" the maximum.
_UNDEFINED, _TRUE = np.int8(1), np.int8(2)


def dtype_kind(value: Any) -> str:
    """NumPy's letter for the innermost type, such as "b", "i" or "f"; "O" for objects."""
    if not isinstance(value, ak.Array):
        return "O" if isinstance(value, list) else np.asarray(value).dtype.kind
    leaf = _leaf(value)
    return "b" if leaf.is_unknown else str(leaf.dtype.kind) if leaf.is_numpy else "O"


def _leaf(array: Any) -> Any:
    layout = array.layout
    while layout.is_list or layout.is_option or layout.is_indexed:
        layout = layout.content
    return layout


def _has_missing_leaves(value: Any) -> bool:
    return isinstance(value, ak.Array) and "?" in str(value.type)


def number(value: Any) -> Any:
    """The value in a type in which arithmetic neither wraps round nor loses precision."""
    kind = dtype_kind(value)
    if kind not in "biuf":
        raise InputError("a number is needed, such as the .pt of an object")
    dtype = np.float64 if kind == "f" else np.int64
    if not isinstance(value, ak.Array):
        return dtype(value)
    return (
        value if getattr(_leaf(value), "dtype", None) == dtype else ak.values_astype(value, dtype)
    )


def truth(value: Any) -> Any:
    """The value as booleans. Integer flags are true unless they are 0."""
    kind = dtype_kind(value)
    if kind not in "biu":
        raise InputError("true or false is needed; compare the value with something")
    return value if kind == "b" else value != 0


def arithmetic(operator: type[ast.AST], left: Any, right: Any) -> Any:
    kinds = dtype_kind(left) + dtype_kind(right)
    if kinds == "OO" and operator in (ast.Add, ast.Sub):
        a, b = kinematics.momenta(left), kinematics.momenta(right)
        return ARITHMETIC[operator](*((a, b) if len(a.fields) == len(b.fields) else _planar(a, b)))
    if operator in (ast.BitAnd, ast.BitOr):
        if "b" in kinds:
            return (all_of if operator is ast.BitAnd else any_of)([left, right])
        bitwise = np.bitwise_and if operator is ast.BitAnd else np.bitwise_or
        return apply(bitwise, number(left), number(right))
    return apply(ARITHMETIC[operator], number(left), number(right))


def _planar(*vectors: Any) -> list[Any]:
    return [each.to_Vector2D() for each in vectors]


def compare(operator: type[ast.AST], left: Any, right: Any) -> Any:
    if operator in (ast.In, ast.NotIn):
        if not isinstance(right, list) or not right:
            raise InputError("'in' needs a list of values, as in (11, 13)")
        found = any_of([compare(ast.Eq, left, option) for option in right])
        return found if operator is ast.In else np.logical_not(found)
    return apply(COMPARISONS[operator], _comparable(left), _comparable(right))


def _comparable(value: Any) -> Any:
    kind = dtype_kind(value)
    if kind == "O":
        raise InputError("only numbers can be compared, such as the .pt of an object")
    if kind != "f" or not isinstance(value, ak.Array):
        return value
    value = number(value)  # NumPy would round the other side to float32
    return ak.nan_to_none(value) if np.isnan(_leaf(value).to_backend_array()).any() else value


def all_of(values: Sequence[Any]) -> Any:
    return _combined(np.minimum, values)


def any_of(values: Sequence[Any]) -> Any:
    return _combined(np.maximum, values)


def _combined(extreme: Any, values: Sequence[Any]) -> Any:
    truths = [truth(value) for value in values]
    if len(truths) == 1 or not any(map(_has_missing_leaves, truths)):
        return reduce(extreme, truths)
    return _from_levels(reduce(extreme, map(_levels, truths)))


def over_each_list(reducer: Callable[..., Any], value: Any, empty: bool) -> Any:
    """``any`` (with ak.max) or ``all`` (with ak.min) of each list."""
    levels = reducer(_levels(truth(value)), axis=-1, initial=_TRUE * empty, mask_identity=False)
    return _from_levels(levels) if _has_missing_leaves(value) else levels == _TRUE


def _levels(value: Any) -> Any:
    levels = value * _TRUE
    return ak.fill_none(levels, _UNDEFINED, axis=-1) if _has_missing_leaves(value) else levels


def _from_levels(levels: Any) -> Any:
    return ak.mask(levels == _TRUE, levels != _UNDEFINED)


def lists(value: Any) -> Any:
    """The value, which must hold a list for each event."""
    if getattr(value, "ndim", 0) < 2:
        raise InputError("a list in each event is needed, such as jets or jets.pt")
    return value


def item(values: Any, index: int) -> Any:
    """That item of each event's list, or None where the list is too short."""
    return ak.firsts(lists(values)[:, index : index + 1 or None])


def keep(objects: Any, mask: Any) -> Any:
    """The objects for which the mask is true."""
    if dtype_kind(mask) != "b":
        raise InputError("objects are picked by a whole number or a condition, such as id != 0")
    # Broadcasting refuses lists of other lengths, which slicing would let through.
    mask = ak.broadcast_arrays(ak.local_index(lists(objects), axis=1), mask)[1]
    return objects[ak.fill_none(mask, False, axis=-1) if _has_missing_leaves(mask) else mask]


def choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    """``if_true if condition else if_false``, row by row."""
    if not isinstance(condition, ak.Array):
        return if_true if truth(condition) else if_false
    if dtype_kind(if_true) + dtype_kind(if_false) != "OO":
        return ak.where(truth(condition), if_true, if_false)
    # Objects are picked whole, since ak.where would give a record of missing fields for None.
    rows = np.arange(len(condition))
    both = ak.concatenate([if_true, if_false])
    if condition.ndim > 1:
        raise InputError("a choice between objects needs one condition for each event")
    return both[ak.where(truth(condition), rows, rows + len(rows))]
