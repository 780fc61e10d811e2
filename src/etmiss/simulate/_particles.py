"""Pythia's event records as collections of particles."""

from typing import Any

import awkward as ak
import numpy as np
import vector

from etmiss.errors import InputError

NEUTRINOS = (12, 14, 16)
_OUTGOING_FROM_HARD_PROCESS = 23
_FIRST_NEW_PARTICLE = 1_000_000
_FIRST_EXCITED_HADRON = 9_000_000


def momenta(px: Any, py: Any, pz: Any, energy: Any, **fields: Any) -> ak.Array:
    """Four-vectors with further fields."""
    return ak.zip(
        {"px": px, "py": py, "pz": pz, "E": energy, **fields},
        with_name="Momentum4D",
        behavior=vector.backends.awkward.behavior,
    )


def has_id(particles: ak.Array, *ids: int) -> ak.Array:
    """Which particles are one of these, or an antiparticle of one."""
    flat = np.isin(np.abs(ak.to_numpy(ak.flatten(particles.pdgId))), ids)
    return ak.unflatten(flat, ak.num(particles))


def hard_process(record: ak.Array) -> ak.Array:
    """What leaves the hard process and its resonances, before it radiates."""
    outgoing = record[abs(record.status) == _OUTGOING_FROM_HARD_PROCESS]
    return _from_record(outgoing)


def prompt_neutrinos(record: ak.Array) -> ak.Array:
    """The neutrinos of the hard process, after they took the recoil of any radiation."""
    # Hadron and τ decays have status codes from 91.
    particles = _from_record(record[(record.status > 0) & (record.status < 91)])
    return particles[has_id(particles, *NEUTRINOS)]


def final_state(record: ak.Array, particle_data: Any) -> ak.Array:
    """The particles that reach the detector, with their ``charge`` and whether ``visible``."""
    final = record[record.status > 0]
    ids, index = np.unique(ak.to_numpy(ak.flatten(final.id)), return_inverse=True)
    charge = np.array([particle_data.charge(pdg) for pdg in ids])
    visible = np.array([particle_data.isVisible(pdg) for pdg in ids], dtype=bool)
    is_new = (abs(ids) >= _FIRST_NEW_PARTICLE) & (abs(ids) < _FIRST_EXCITED_HADRON)
    if (is_new & visible).any():
        name = particle_data.name(ids[is_new & visible][0])
        raise InputError(
            f"{name} is stable and charged or coloured, and the detector has no response for "
            "such a particle; give it a decay table"
        )
    counts = ak.num(final)
    return _from_record(
        final,
        charge=ak.unflatten(charge[index], counts),
        visible=ak.unflatten(visible[index], counts),
    )


def _from_record(record: ak.Array, **fields: Any) -> ak.Array:
    p = record.p
    return momenta(p["px"], p["py"], p["pz"], p["e"], pdgId=record.id, **fields)
