"""Momentum components in float64, from whichever coordinates an array stores."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
import vector

from etmiss.errors import InputError
from etmiss.kinematics._columns import elementwise

# Registered globally, because an array that carries vector's behaviours itself can't be pickled.
vector.register_awkward()

# The names under which vector, coffea and the experiments store each coordinate.
_AZIMUTHAL = {
    ("pt", "phi"): "polar",
    ("rho", "phi"): "polar",
    ("r", "phi"): "polar",
    ("px", "py"): "cartesian",
    ("x", "y"): "cartesian",
}
_LONGITUDINAL = {"eta": "eta", "pz": "pz", "z": "pz", "theta": "theta"}
_TEMPORAL = dict.fromkeys(("mass", "m", "M", "tau"), "mass") | dict.fromkeys(
    ("energy", "E", "e", "t"), "energy"
)
_FIELD_NAMES = {"polar": ("pt", "phi"), "cartesian": ("px", "py")}


class Stored(NamedTuple):
    """The momentum columns of an array, and the coordinate that each one is."""

    coordinates: tuple[str, ...]
    columns: tuple[Any, ...]


def stored(objects: Any, dimensions: int | None = None) -> Stored:
    """Pick the 2 or 4 momentum columns, or with ``None`` as many as there are. Nothing is read."""
    if isinstance(objects, np.ndarray | list):
        objects = ak.Array(objects)
    fields = _fields(objects)
    pair = next((pair for pair in _AZIMUTHAL if fields.issuperset(pair)), None)
    if pair is None:
        found = ", ".join(sorted(fields)) or type(objects).__name__
        raise InputError(f"expected momenta with pt and phi, or px and py; got {found}")
    names = dict(zip(_FIELD_NAMES[_AZIMUTHAL[pair]], pair, strict=True))
    if dimensions == 4 or (dimensions is None and not fields.isdisjoint(_LONGITUDINAL)):
        for table, wanted in ((_LONGITUDINAL, "eta or pz"), (_TEMPORAL, "mass or energy")):
            name = next((name for name in table if name in fields), None)
            if name is None:
                raise InputError(f"a four-momentum is needed here, but there is no {wanted}")
            names[table[name]] = name
    pick = getattr if isinstance(objects, vector.VectorObject) else _field
    return Stored(tuple(names), tuple(pick(objects, name) for name in names.values()))


def _fields(objects: Any) -> set[str]:
    if isinstance(objects, vector.VectorObject):
        parts = (getattr(objects, part, ()) for part in ("azimuthal", "longitudinal", "temporal"))
        return {name for part in parts for name in getattr(part, "_fields", ())}
    return set(getattr(objects, "fields", ()))


def _field(objects: Any, name: str) -> Any:
    return objects[name]


def _to_cartesian(coordinates: Sequence[str], columns: Sequence[Any]) -> tuple[Any, ...]:
    given = dict(zip(coordinates, columns, strict=True))
    if "pt" in given:
        pt = given["pt"]
        px, py = pt * np.cos(given["phi"]), pt * np.sin(given["phi"])
    else:
        px, py = given["px"], given["py"]
    if len(given) == 2:
        return px, py
    if "pt" not in given:
        pt = np.sqrt(px * px + py * py)
    if "pz" in given:
        pz = given["pz"]
    else:
        pz = pt * np.sinh(given["eta"]) if "eta" in given else pt / np.tan(given["theta"])
    if "energy" in given:
        return given["energy"], px, py, pz
    # ROOT's and vector's convention: a negative mass stands for a negative m².
    mass = given["mass"]
    return np.sqrt(np.maximum(pt * pt + pz * pz + mass * np.abs(mass), 0)), px, py, pz


def compute(
    formula: Callable[..., tuple[Any, ...]], *vectors: Stored, none_as_nan: bool = False
) -> tuple[Any, ...]:
    """Call ``formula`` with one tuple (E, px, py, pz) or (px, py) of NumPy arrays a vector."""
    task = functools.partial(_on_cartesian, formula, [each.coordinates for each in vectors])
    columns = [column for each in vectors for column in each.columns]
    return elementwise(task, columns, none_as_nan=none_as_nan)


def _on_cartesian(formula: Any, systems: list[tuple[str, ...]], *columns: Any) -> Any:
    remaining = iter(columns)
    return formula(*(_to_cartesian(names, [next(remaining) for _ in names]) for names in systems))


def as_vectors(**columns: Any) -> Any:
    """Zip two or four columns into vector's momenta."""
    if all(np.isscalar(column) or column.ndim == 0 for column in columns.values()):
        return vector.obj(**{name: float(column) for name, column in columns.items()})
    return ak.zip(columns, with_name=f"Momentum{len(columns)}D", optiontype_outside_record=True)


def cartesian(objects: Any) -> tuple[Any, ...]:
    """The float64 columns (E, px, py, pz), or (px, py) of a transverse vector such as the MET.

    A missing object gives NaN, so the columns of one object an event convert to plain NumPy.

    Examples
    --------
    >>> px, py = cartesian(ak.Array([{"pt": 40.0, "phi": 0.0}, None]))
    >>> px.tolist()
    [40.0, nan]
    """
    return compute(tuple, stored(objects), none_as_nan=True)


def transverse(objects: Any) -> tuple[Any, ...]:
    """The float64 columns (px, py) of any momenta. A missing object gives NaN."""
    return compute(tuple, stored(objects, 2), none_as_nan=True)


def momenta(objects: Any) -> Any:
    """Only the momenta of the objects, as a float64 ``Momentum4D`` or ``Momentum2D`` array.

    vector computes in the precision that it is given, so pass float32 objects through this before
    adding them.
    """
    coordinates, columns = stored(objects)
    return as_vectors(**dict(zip(coordinates, elementwise(_unchanged, columns), strict=True)))


def _unchanged(*columns: Any) -> tuple[Any, ...]:
    return columns
