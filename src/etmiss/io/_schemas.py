"""One table for each format: how to recognise it, and which branches give which fields."""

from collections.abc import Mapping
from dataclasses import dataclass, field

# Read unless the user names the fields. Photons and taus are read on request.
DEFAULT_FIELDS = ("muons", "electrons", "jets", "met", "sum_et", "weight", "run", "lumi", "event")
STANDARD_FIELDS = (*DEFAULT_FIELDS, "photons", "taus")

# vector would take a field with one of these names for a coordinate.
OTHER_COORDINATES = frozenset(("E", "e", "m", "M", "x", "y", "z", "t", "rho", "tau", "theta"))

# For objects stored with neither a mass nor an energy, in GeV. All others are massless.
MASSES = {"muons": 0.1056583755, "electrons": 0.00051099895, "taus": 1.77693}


@dataclass(frozen=True)
class Schema:
    """A format. Branches are named directly, or combined in an expression.

    Attributes
    ----------
    signatures
        The file has this format if it has all the branches of any one signature.
    columns
        The source of each field. Those whose branches the file lacks are left out.
        ``muons.where`` picks the muons from a list that holds other objects too.
    mets
        The kinds of missing momentum, best first, and ``met_columns`` their branches.
    energies
        In a file in MeV, the pattern of the branches to convert to GeV.
    units_vary
        Files with these branch names exist in both units, so the values are checked.
    simulated
        The format only ever holds simulation.
    simulation_branches
        A file with none of these holds collision data.
    data_if
        A condition that holds for collision data, in files that have those branches anyway.
    bookkeeping
        The tree with sums of weights for this file. Without one, every event repeats the total
        of its whole sample.
    """

    title: str
    signatures: tuple[tuple[str, ...], ...] = ()
    tree: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    mets: tuple[str, ...] = ()
    met_columns: Mapping[str, str] = field(default_factory=dict)
    why_no_met: str = ""
    units: str = "GeV"
    energies: str | None = None
    units_vary: bool = False
    simulated: bool = False
    simulation_branches: tuple[str, ...] = ()
    data_if: str | None = None
    bookkeeping: str | None = None
    sums_of_weights: tuple[str, ...] = ()
    cross_section: str | None = None


def _objects(name: str, prefix: str, where: str | None = None, **suffixes: str) -> dict[str, str]:
    columns = {f"{name}.{part}": prefix + suffix for part, suffix in suffixes.items()}
    return columns | ({f"{name}.where": where} if where else {})


_POLAR = {"pt": "pt", "eta": "eta", "phi": "phi"}
_DELPHES = {"pt": "PT", "eta": "Eta", "phi": "Phi"}
_CARTESIAN = {"px": "Px", "py": "Py", "pz": "Pz", "energy": "E"}
_LHE = {"px": "px", "py": "py", "pz": "pz", "energy": "e"}


def _atlas_open_data(energy: str) -> dict[str, str]:
    parts = _POLAR | {"energy": energy}
    return {
        **_objects("muons", "lep_", "abs(lep_type) == 13", **parts, charge="charge"),
        **_objects("electrons", "lep_", "abs(lep_type) == 11", **parts, charge="charge"),
        **_objects("taus", "tau_", **parts, charge="charge"),
        **_objects("jets", "jet_", **parts),
        **_objects("photons", "photon_", **parts),
        "weight": "mcWeight",
        "run": "runNumber",
        "event": "eventNumber",
    }


def _lhe_leptons(name: str, pdg_id: int) -> dict[str, str]:
    columns = _objects(name, "particle_", f"abs(particle_id) == {pdg_id}", **_LHE)
    return columns | {f"{name}.charge": "-sign(particle_id)"}


def _lhco_leptons(name: str, kind: int) -> dict[str, str]:
    columns = _objects(name, "object_", f"object_typ == {kind}", **_POLAR)
    return columns | {f"{name}.charge": "sign(object_ntrk)"}


SCHEMAS = {
    "nanoaod": Schema(
        "CMS NanoAOD",
        signatures=tuple(
            (f"{name}_pt", f"{name}_phi")
            for name in ("Muon", "Electron", "Jet", "MET", "PuppiMET", "PFMET")
        ),
        tree="Events",
        columns={
            **_objects("muons", "Muon_", **_POLAR, mass="mass", charge="charge", iso="iso"),
            **_objects("electrons", "Electron_", **_POLAR, mass="mass", charge="charge", iso="iso"),
            **_objects("taus", "Tau_", **_POLAR, mass="mass", charge="charge"),
            **_objects("jets", "Jet_", **_POLAR, mass="mass"),
            **_objects("photons", "Photon_", **_POLAR),
            "weight": "genWeight",
            "run": "run",
            "lumi": "luminosityBlock",
            "event": "event",
        },
        # Version 15 has no MET_pt. Its jets are PUPPI jets, so PuppiMET goes with them.
        mets=("MET", "PuppiMET", "PFMET"),
        met_columns={"met.pt": "{}_pt", "met.phi": "{}_phi", "sum_et": "{}_sumEt"},
        units_vary=True,  # private ntuples borrow these names
        simulation_branches=(
            "genWeight",
            "Generator_weight",
            "GenMET_pt",
            "GenPart_pt",
            "Pileup_nTrueInt",
        ),
        bookkeeping="Runs",
        sums_of_weights=("genEventSumw", "genEventSumw_"),
        cross_section="crossSection",
    ),
    "delphes": Schema(
        "Delphes",
        signatures=(("MissingET.MET",), ("Muon.PT",), ("Electron.PT",), ("Jet.PT",)),
        tree="Delphes",
        columns={
            **_objects("muons", "Muon.", **_DELPHES, charge="Charge"),
            **_objects("electrons", "Electron.", **_DELPHES, charge="Charge"),
            **_objects("jets", "Jet.", **_DELPHES, mass="Mass"),
            **_objects("photons", "Photon.", **_DELPHES),
            "sum_et": "ScalarHT.HT[0]",
            "weight": "Event.Weight[0]",
            "event": "Event.Number[0]",
        },
        mets=("MissingET", "PuppiMissingET"),
        met_columns={"met.pt": "{}.MET[0]", "met.phi": "{}.Phi[0]"},
        simulated=True,
    ),
    "atlas2020": Schema(
        "ATLAS Open Data 2020",
        signatures=(("lep_pt", "lep_E", "lep_type"),),
        tree="mini",
        columns=_atlas_open_data(energy="E"),
        mets=("met",),
        met_columns={"met.pt": "{}_et", "met.phi": "{}_phi"},
        units="MeV",
        energies=r".*_(pt|et|E|m|(pt|et)cone\d+)(_syst)?",
        units_vary=True,
        simulation_branches=("mcWeight",),
        data_if="mcWeight == 0",
        sums_of_weights=("SumWeights",),
        cross_section="XSection",
    ),
    "atlas2025": Schema(
        "ATLAS Open Data 2025",
        signatures=(("lep_pt", "lep_e", "lep_type"),),
        tree="analysis",
        columns=_atlas_open_data(energy="e"),
        mets=("met",),
        met_columns={"met.pt": "{}", "met.phi": "{}_phi"},
        units_vary=True,
        simulation_branches=("mcWeight",),
        data_if="mcWeight == 0 or channelNumber == 0 or channelNumber == runNumber",
        sums_of_weights=("sum_of_weights",),
        cross_section="xsec * kfac * filteff",
    ),
    "physlite": Schema(
        "ATLAS PHYSLITE",
        signatures=tuple((f"Analysis{name}AuxDyn.pt",) for name in ("Muons", "Electrons", "Jets")),
        tree="CollectionTree",
        columns={
            **_objects("muons", "AnalysisMuonsAuxDyn.", **_POLAR, charge="charge"),
            **_objects(
                "electrons", "AnalysisElectronsAuxDyn.", **_POLAR, mass="m", charge="charge"
            ),
            **_objects("taus", "AnalysisTauJetsAuxDyn.", **_POLAR, mass="m", charge="charge"),
            **_objects("jets", "AnalysisJetsAuxDyn.", **_POLAR, mass="m"),
            **_objects("photons", "AnalysisPhotonsAuxDyn.", **_POLAR),
            "weight": "EventInfoAuxDyn.mcEventWeights[0]",
            "run": "EventInfoAuxDyn.runNumber",
            "lumi": "EventInfoAuxDyn.lumiBlock",
            "event": "EventInfoAuxDyn.eventNumber",
        },
        why_no_met=(
            "PHYSLITE stores only the soft terms of the MET. Map a rebuilt one with branches=, "
            "or make one from objects with missing_momentum"
        ),
        units="MeV",
        energies=(
            r".*[._](pt|px|py|pz|m|e|mpx|mpy|sumet|ptFinalCalib|ptTauEnergyScale"
            r"|(pt|ptvar|topoet)cone\d+\w*|SumPtTrk\w*|SumPtChargedPFO\w*|EnergyPerSampling)"
        ),
        simulation_branches=("EventInfoAuxDyn.mcEventWeights",),
        data_if="(EventInfoAuxDyn.eventTypeBitmask & 1) == 0",
    ),
    "cartesian": Schema(
        "Cartesian ntuple",
        signatures=(("Muon_Px",), ("Electron_Px",), ("Jet_Px",)),
        tree="events",
        columns={
            **_objects("muons", "Muon_", **_CARTESIAN, charge="Charge"),
            **_objects("electrons", "Electron_", **_CARTESIAN, charge="Charge"),
            **_objects("jets", "Jet_", **_CARTESIAN),
            **_objects("photons", "Photon_", **_CARTESIAN),
            "weight": "EventWeight",
        },
        mets=("MET",),
        met_columns={"met.px": "{}_px", "met.py": "{}_py"},
        units_vary=True,
    ),
    "lhe": Schema(
        "Les Houches events",
        signatures=(("particle_id", "XWGTUP"),),
        columns={
            **_lhe_leptons("muons", 13),
            **_lhe_leptons("electrons", 11),
            **_lhe_leptons("taus", 15),
            **_objects("jets", "particle_", "abs(particle_id) <= 5 or particle_id == 21", **_LHE),
            **_objects("photons", "particle_", "particle_id == 22", **_LHE),
            "weight": "XWGTUP",
        },
        mets=("invisible",),
        met_columns={"met.px": "{}_px", "met.py": "{}_py"},
        simulated=True,
        bookkeeping="header",
        sums_of_weights=("sum_of_weights",),
        cross_section="cross_section",
    ),
    "lhco": Schema(
        "LHC Olympics",
        signatures=(("object_typ", "object_ntrk"),),
        columns={
            **_lhco_leptons("electrons", 1),
            **_lhco_leptons("muons", 2),
            **_lhco_leptons("taus", 3),
            **_objects("jets", "object_", "object_typ == 4", **_POLAR, mass="jmas"),
            **_objects("photons", "object_", "object_typ == 0", **_POLAR),
            "event": "event",
        },
        mets=("missing",),
        met_columns={"met.pt": "{}_pt", "met.phi": "{}_phi"},
    ),
    "custom": Schema("Branch map", units_vary=True),
}
