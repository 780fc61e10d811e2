"""Simple detector responses: final-state particles in, leptons, jets and MET out.

``docs/simulation.md`` tabulates each of them.
"""

from collections.abc import Callable
from typing import Any

import awkward as ak
import numpy as np

from etmiss.simulate._particles import has_id, momenta

Detector = Callable[[ak.Array, np.random.Generator], ak.Array]

TRACKER_ETA = 2.5
CALORIMETER_ETA = 5.0
FORWARD_ETA = 3.2
LEPTON_PT = 10.0
JET_RADIUS = 0.4


def ideal(particles: ak.Array, rng: np.random.Generator) -> ak.Array:
    """True momenta: all leptons in the tracker, jets above 30 GeV, and the invisibles as MET."""
    seen = _in_calorimeter(particles)
    is_lepton = _is_lepton(seen)
    leptons = _with_track_isolation(seen[is_lepton], seen)
    jets = _cluster(seen[~is_lepton], min_pt=30.0)
    return _event(leptons, jets, _total(particles[~particles.visible]), _sum_et(seen))


def lhc(particles: ak.Array, rng: np.random.Generator) -> ak.Array:
    """Gaussian resolutions like those of ATLAS and CMS, isolated leptons, jets above 50 GeV."""
    seen = _in_calorimeter(particles)
    seen["index"] = ak.local_index(seen)
    candidates = seen[_is_lepton(seen)]
    true_leptons = candidates[_cone_pt(candidates, seen, radius=0.2) < 10.0]
    is_lepton = ak.any(seen["index"][:, :, None] == true_leptons["index"][:, None, :], axis=2)
    true_jets = _cluster(seen[~is_lepton], min_pt=10.0)

    true_leptons = _with_track_isolation(true_leptons, seen)
    leptons = _smeared(true_leptons, _lepton_resolution(true_leptons), rng)
    jets = _smeared(true_jets, _jet_resolution(true_jets), rng)

    soft = _total(seen) - _total(true_leptons) - _total(true_jets)
    soft_et = np.maximum(_sum_et(seen) - _sum_et(true_leptons) - _sum_et(true_jets), 0.0)
    soft += rng.normal(0.0, 0.5 * np.sqrt(soft_et), size=soft.shape)
    met = -(_total(leptons) + _total(jets) + soft)
    sum_et = _sum_et(leptons) + _sum_et(jets) + soft_et
    return _event(leptons[leptons.pt > LEPTON_PT], jets[jets.pt > 50.0], met, sum_et)


def partons(particles: ak.Array, rng: np.random.Generator) -> ak.Array:
    """Unshowered partons as jets: energies smeared by 10%, and those of leptons by 5%."""
    true_leptons = particles[has_id(particles, 11, 13)]
    true_jets = particles[has_id(particles, 1, 2, 3, 4, 5, 21)]
    true_jets["btag"] = has_id(true_jets, 5)
    leptons = _smeared(true_leptons, 0.05, rng)
    jets = _smeared(true_jets, 0.10, rng)
    met = -(_total(leptons) + _total(jets))
    sum_et = _sum_et(leptons) + _sum_et(jets)
    jets = jets[(jets.pt > 20.0) & (abs(jets.eta) < TRACKER_ETA)]
    return _event(leptons[_is_lepton(leptons)], jets, met, sum_et)


DETECTORS: dict[str, Detector] = {"ideal": ideal, "lhc": lhc, "partons": partons}


def _in_calorimeter(particles: ak.Array) -> ak.Array:
    forward = abs(particles.pz) >= particles.pt * np.sinh(CALORIMETER_ETA)
    return ak.to_packed(particles[particles.visible & ~forward])


def _is_lepton(particles: ak.Array) -> ak.Array:
    in_tracker = (particles.pt > LEPTON_PT) & (abs(particles.eta) < TRACKER_ETA)
    return has_id(particles, 11, 13) & in_tracker


def _cone_pt(leptons: ak.Array, particles: ak.Array, radius: Any) -> ak.Array:
    """The pT around each lepton, which is itself one of the particles and is not counted."""
    lepton, particle = ak.unzip(ak.cartesian([leptons, particles], nested=True))
    distance = lepton.deltaR(particle)
    return ak.sum(particle.pt[(distance < radius) & (distance > 0)], axis=2)


def _with_track_isolation(leptons: ak.Array, particles: ak.Array) -> ak.Array:
    radius = np.minimum(0.3, 10.0 / leptons.pt)
    cone = _cone_pt(leptons, particles[particles.charge != 0], radius)
    return ak.with_field(leptons, cone / leptons.pt, "iso")


def _cluster(particles: ak.Array, min_pt: float) -> ak.Array:
    import fastjet

    inputs = momenta(particles.px, particles.py, particles.pz, particles.E)
    definition = fastjet.JetDefinition(fastjet.antikt_algorithm, JET_RADIUS)
    jets = fastjet.ClusterSequence(ak.to_packed(inputs), definition).inclusive_jets(min_pt)
    return momenta(jets["px"], jets["py"], jets["pz"], jets["E"])


def _lepton_resolution(leptons: ak.Array) -> ak.Array:
    electron = np.hypot(0.12 / np.sqrt(leptons.E), 0.007)
    muon = np.hypot(0.02, 1e-4 * leptons.pt)
    return ak.where(has_id(leptons, 11), electron, muon)


def _jet_resolution(jets: ak.Array) -> ak.Array:
    central = np.hypot(0.5 / np.sqrt(jets.E), 0.03)
    forward = np.hypot(1.0 / np.sqrt(jets.E), 0.07)
    return ak.where(abs(jets.eta) < FORWARD_ETA, central, forward)


def _smeared(objects: ak.Array, resolution: Any, rng: np.random.Generator) -> ak.Array:
    """Energies times Gauss(1, resolution), at the same direction and mass."""
    counts = ak.num(objects)
    pull = ak.unflatten(rng.standard_normal(ak.sum(counts)), counts)
    mass2 = np.maximum(objects.mass2, 0.0)
    # A fluctuation can't take away more than the kinetic energy.
    energy = np.maximum(objects.E * (1 + resolution * pull), np.sqrt(mass2 + 1e-6))
    scale = np.sqrt(energy**2 - mass2) / objects.p
    others = {name: objects[name] for name in objects.fields[4:]}
    return momenta(objects.px * scale, objects.py * scale, objects.pz * scale, energy, **others)


def _total(objects: ak.Array) -> np.ndarray:
    return np.array([ak.to_numpy(ak.sum(p, axis=1)) for p in (objects.px, objects.py)])


def _sum_et(objects: ak.Array) -> np.ndarray:
    return np.asarray(ak.sum(objects.pt, axis=1))


def _event(leptons: ak.Array, jets: ak.Array, met: np.ndarray, sum_et: np.ndarray) -> ak.Array:
    return ak.zip(
        {
            "Muon": stored(leptons[has_id(leptons, 13)], "charge", "iso"),
            "Electron": stored(leptons[has_id(leptons, 11)], "charge", "iso"),
            "Jet": stored(jets, "btag"),
            "MET_pt": np.hypot(*met).astype(np.float32),
            "MET_phi": np.arctan2(met[1], met[0]).astype(np.float32),
            "MET_sumEt": sum_et.astype(np.float32),
        },
        depth_limit=1,
    )


def stored(objects: ak.Array, *extras: str) -> ak.Array:
    """A collection as NanoAOD has it: pT-ordered, in single precision."""
    objects = objects[ak.argsort(objects.pt, ascending=False)]
    # Rounded to 0.1 MeV, a lepton's mass is one number and not noise that would fill the file.
    mass = np.rint(np.sqrt(np.maximum(objects.mass2, 0.0)) * 1e4) / 1e4
    columns = {"pt": objects.pt, "eta": objects.eta, "phi": objects.phi, "mass": mass}
    columns |= {name: objects[name] for name in extras if name in objects.fields}
    types = {"charge": np.int32, "pdgId": np.int32, "btag": np.bool_}
    return ak.zip(
        {name: ak.values_astype(x, types.get(name, np.float32)) for name, x in columns.items()}
    )
