"""Energy-scale variations of whole collections."""

from collections.abc import Mapping

import awkward as ak

from etmiss import kinematics
from etmiss.errors import InputError

_GLOBAL = ("met", "sum_et")
_DIMENSIONFUL = {"pt", "rho", "px", "py", "pz", "x", "y", "z", "mass", "tau", "energy", "E", "t"}


def scaled(events: ak.Array, factors: Mapping[str, float]) -> ak.Array:
    """The events with these fields multiplied by their factors.

    What a collection gains is taken from the MET and added to ΣE_T, unless they have a factor
    of their own.
    """
    follows = [name for name in _GLOBAL if name in events.fields and name not in factors]
    for name, factor in factors.items():
        before = events[name]
        if before.ndim > 1 and "met" in follows:
            recoil = kinematics.missing_momentum(before) * (factor - 1)
            events = ak.with_field(events, _moved(events.met, recoil), "met")
        if before.ndim > 1 and "sum_et" in follows:
            gain = kinematics.sum_et(before) * (factor - 1)
            events = ak.with_field(events, events.sum_et + gain, "sum_et")
        events = ak.with_field(events, _times(before, factor, name), name)
    return events


def _moved(met: ak.Array, change: ak.Array) -> ak.Array:
    """The MET with its other fields, such as its covariance, kept."""
    moved = kinematics.momenta(met) + change
    others = {name: met[name] for name in met.fields if name not in (*_DIMENSIONFUL, "phi")}
    return ak.zip({"px": moved.px, "py": moved.py} | others, with_name="Momentum2D")


def _times(value: ak.Array, factor: float, name: str) -> ak.Array:
    if not value.fields:
        return value * factor
    momenta = [field for field in value.fields if field in _DIMENSIONFUL]
    if not momenta:
        raise InputError(f"{name!r} has no momentum to scale")
    for field in momenta:
        value = ak.with_field(value, value[field] * factor, field)
    return value
