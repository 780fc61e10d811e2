"""Variables of a few objects: masses, angles and isolation."""

from typing import Any

import awkward as ak
import numpy as np

from etmiss.errors import InputError
from etmiss.kinematics._columns import elementwise
from etmiss.kinematics._components import compute, stored
from etmiss.kinematics._events import totals

# A particle this close to a lepton is the lepton itself, stored with other rounding.
_SAME_PARTICLE = 1e-4


def invariant_mass(*objects: Any) -> Any:
    """The mass of the sum of the objects, or of each event's list if only a list is given.

    An m² that rounding has made negative gives 0.

    Examples
    --------
    >>> a = ak.Array([{"pt": 40.0, "eta": 0.0, "phi": 0.0, "mass": 0.0}])
    >>> b = ak.Array([{"pt": 40.0, "eta": 0.0, "phi": np.pi, "mass": 0.0}])
    >>> invariant_mass(a, b).tolist()
    [80.0]
    """
    if len(objects) < 2:
        return elementwise(_mass, totals(tuple, objects, 4))[0]
    return compute(_mass_of_sum, *(stored(each, 4) for each in objects))[0]


def _mass(energy: Any, px: Any, py: Any, pz: Any) -> tuple[Any]:
    return (np.sqrt(np.maximum(energy * energy - px * px - py * py - pz * pz, 0)),)


def _mass_of_sum(*momenta: tuple[Any, ...]) -> tuple[Any]:
    return _mass(*map(sum, zip(*momenta, strict=True)))


def transverse_mass(lepton: Any, met: Any) -> Any:
    """M_T, from M_T² = (√(pT² + m²) + MET)² − |p⃗T + MET⃗|².

    This is not vector's ``mt``, which is √(E² − pz²).

    Parameters
    ----------
    lepton
        One object, or a tuple or list of objects that are added first, such as two leptons.
    met
        The missing transverse momentum.

    Examples
    --------
    >>> lepton = ak.Array([{"pt": 40.0, "eta": 1.0, "phi": 0.0, "mass": 0.0}])
    >>> met = ak.Array([{"pt": 40.0, "phi": np.pi}])
    >>> round(float(transverse_mass(lepton, met)[0]), 9)
    80.0
    """
    system = lepton if isinstance(lepton, list | tuple) else [lepton]
    if not system:
        raise InputError("transverse_mass needs at least one visible object")
    return compute(_transverse_mass, stored(met, 2), *(stored(each, 4) for each in system))[0]


def _transverse_mass(met: tuple[Any, ...], *visible: tuple[Any, ...]) -> tuple[Any]:
    energy, px, py, pz = map(sum, zip(*visible, strict=True))
    visible_et = np.sqrt(np.maximum(energy * energy - pz * pz, px * px + py * py))
    missing_et = np.sqrt(met[0] ** 2 + met[1] ** 2)
    return _mass(visible_et + missing_et, px + met[0], py + met[1], 0)


def delta_phi(a: Any, b: Any) -> Any:
    """φ_a − φ_b, between −π and π."""
    return compute(_azimuth_between, stored(a, 2), stored(b, 2))[0]


def _azimuth_between(a: tuple[Any, ...], b: tuple[Any, ...]) -> tuple[Any]:
    return (np.arctan2(a[1] * b[0] - a[0] * b[1], a[0] * b[0] + a[1] * b[1]),)


def delta_r(a: Any, b: Any) -> Any:
    """√(Δη² + Δφ²)."""
    return elementwise(_distance, [*_polar(a)[1:], *_polar(b)[1:]])[0]


def _polar(objects: Any) -> tuple[Any, ...]:
    """pT, η and φ."""
    vectors = stored(objects, 4)
    if vectors.coordinates[:3] == ("pt", "phi", "eta"):
        pt, phi, eta, _ = vectors.columns
        return pt, eta, phi
    return compute(_from_cartesian, vectors)


def _from_cartesian(momentum: tuple[Any, ...]) -> tuple[Any, Any, Any]:
    _, px, py, pz = momentum
    pt = np.sqrt(px * px + py * py)
    return pt, np.arcsinh(pz / pt), np.arctan2(py, px)


def _distance(eta_a: Any, phi_a: Any, eta_b: Any, phi_b: Any) -> tuple[Any]:
    azimuth = phi_a - phi_b
    azimuth = azimuth - 2 * np.pi * np.rint(azimuth / (2 * np.pi))
    return (np.sqrt((eta_a - eta_b) ** 2 + azimuth * azimuth),)


def _against_each(objects: Any, others: Any) -> list[Any]:
    """pT, η and φ of both, with a last axis that runs over the others."""
    ours, theirs = _polar(objects), _polar(others)
    if theirs[0].ndim != 2:
        raise InputError("the second argument must be a list of objects in each event")
    if ours[0].ndim == 1:
        return [*ours, *theirs]
    pairs = ak.cartesian({"ours": ours[0], "theirs": ak.zip(theirs)}, nested=True)
    return [*ours, *(pairs["theirs"][slot] for slot in "012")]


def min_delta_r(objects: Any, others: Any) -> Any:
    """ΔR from each object to the nearest of the event's ``others``; infinite if there are none."""
    _, eta, phi, _, other_eta, other_phi = _against_each(objects, others)
    (distance,) = elementwise(_distance, [eta, phi, other_eta, other_phi])
    return ak.min(distance, axis=-1, mask_identity=False)


def isolation(leptons: Any, particles: Any, max_radius: float = 0.3, scale: float = 10.0) -> Any:
    """Relative isolation: ΣpT of the particles in ΔR < min(max_radius, scale / pT), over pT.

    Parameters
    ----------
    leptons
        One lepton, or a list of them, in each event.
    particles
        The particles that count, usually the charged ones. The lepton itself may be among them.
    max_radius, scale
        The largest cone, and the pT × ΔR in GeV at which it shrinks. ``scale=math.inf`` gives a
        fixed cone.
    """
    if not (max_radius > 0 and scale > 0):
        raise InputError(f"max_radius and scale must be positive; got {max_radius} and {scale}")

    def share(pt: Any, eta: Any, phi: Any, other_pt: Any, *other: Any) -> tuple[Any]:
        (distance,) = _distance(eta, phi, *other)
        outside = (distance < _SAME_PARTICLE) | (distance >= np.minimum(max_radius, scale / pt))
        return (np.where(outside, 0.0, other_pt / pt + 0 * distance),)  # a NaN angle stays NaN

    return ak.sum(elementwise(share, _against_each(leptons, particles))[0], axis=-1)
