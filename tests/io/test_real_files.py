"""Files from the experiments and generators, against values computed without etmiss."""

import json
import shutil
from pathlib import Path

import awkward as ak
import numpy as np
import pytest

import etmiss
from etmiss import io, kinematics
from etmiss.errors import ReadError
from etmiss.selection import Selection

ATLAS_2025 = (
    "ODEO_FEB2025_v0_2J2LMET30_mc_410081.MadGraphPythia8EvtGen_A14NNPDF23_ttbarWW.2J2LMET30.root"
)
LHE = "pylhe-testfile-madgraph-2.2.1-Z-fxfx.lhe.gz"
DELPHES = Path(__file__).parent / "data" / "delphes.root"
DETECTED = {
    "nano_dy.root": "CMS NanoAOD (TTree), GeV, MET from MET_pt, simulation",
    "nano_dy_empty.root": "CMS NanoAOD (TTree), GeV, MET from MET_pt, simulation",
    "nano_dy_rntuple.root": "CMS NanoAOD (RNTuple), GeV, MET from MET_pt, simulation",
    "nano_dy.parquet": "CMS NanoAOD (Parquet), GeV, MET from MET_pt, simulation",
    "nano_dimuon.root": "CMS NanoAOD (TTree), GeV, MET from MET_pt, collision data",
    "data_D.4lep.root": "ATLAS Open Data 2020 (TTree), MeV, MET from met_et, collision data",
    ATLAS_2025: "ATLAS Open Data 2025 (TTree), GeV, MET from met, simulation",
    "PHYSLITE_example.root": "ATLAS PHYSLITE (TTree), MeV, no MET, simulation",
    "uproot-HZZ.root": "Cartesian ntuple (TTree), GeV, MET from MET_px, MET_py, simulation",
    LHE: "Les Houches events (LHE), GeV, MET from invisible_px, invisible_py, simulation",
    "mw_wa_prod.lhco": (
        "LHC Olympics (LHCO), GeV, MET from missing_pt, data or simulation (not stated)"
    ),
}
DIMUON = Selection(
    ["count(muons) == 2", "muons[0].charge != muons[1].charge"],
    objects={"muons": "pt > 10 and abs(eta) < 2.5"},
    define={"mass": "invariant_mass(muons)"},
)


@pytest.fixture(scope="module")
def expected(public_files):
    return json.loads((public_files / "expected.json").read_text())


def mean(values):
    return float(ak.mean(values)) if len(values) else None


def test_every_public_file_is_covered(expected):
    assert expected.keys() == DETECTED.keys()


@pytest.mark.parametrize("name", DETECTED)
def test_public_file(public_files, expected, name):
    info = io.inspect(public_files / name)
    assert info.summary == DETECTED[name]
    assert json.loads(json.dumps(info.to_dict()))["entries"] == expected[name]["entries"]
    events = io.chunks(info)[0].read()
    dimuons = DIMUON(events).events
    found = {
        "entries": len(events),
        "n_os_dimuon": len(dimuons),
        "mean_dimuon_mass_gev": mean(dimuons.mass),
        "mean_met_dimuon_gev": mean(dimuons.met.pt) if info.met else None,
        "mean_met_all_gev": mean(events.met.pt) if info.met else None,
    }
    if info.is_data is False:
        found["sum_gen_weights"] = ak.sum(events.weight)
        found["n_negative_weights"] = ak.sum(events.weight < 0)
    else:
        assert ak.all(events.weight == 1)
    for key, value in found.items():
        right = expected[name][key]
        assert value == (None if right is None else pytest.approx(right, rel=1e-9)), key
    assert "float32" not in str(events.type)
    for objects in (events.muons, events.electrons, events.jets):
        assert ak.all(objects.pt[:, 1:] <= objects.pt[:, :-1])
    for leptons in (events.muons, events.electrons):
        assert ak.all(abs(leptons.charge) == 1)


@pytest.mark.parametrize("name", ["nano_dy.root", "nano_dy_rntuple.root", "nano_dy.parquet"])
def test_cuts_and_misspellings_act_the_same_in_every_container(public_files, expected, name):
    (chunk,) = io.chunks(io.inspect(public_files / name, met="PuppiMET"))
    selection = Selection("MET_pt > 30")
    events = chunk.read([*selection.fields, "met"])
    assert len(selection(events).events) == 18
    other = expected[name]["other_met"]["PuppiMET_pt"]["mean_met_all_gev"]
    assert mean(events.met.pt) == pytest.approx(other)
    with pytest.raises(ReadError, match=r"'MET_ptt'; did you mean 'MET_pt'"):
        chunk.read(["MET_ptt"])


def test_physlite_has_no_met_and_is_converted_to_gev(public_files):
    fields = ["jets", "muons.ptvarcone30", "electrons"]
    events = etmiss.read(public_files / "PHYSLITE_example.root", fields=fields)
    with pytest.raises(ReadError, match="soft terms"):
        _ = events.met
    assert not hasattr(events, "met")
    assert 10 < np.median(ak.flatten(events.jets.pt)) < 100
    assert ak.flatten(events.electrons.mass).tolist()[0] == pytest.approx(0.000511, rel=1e-3)
    assert ak.max(events.muons.ptvarcone30) < 1000


def test_nanoaod_sums_are_added_and_atlas_totals_are_taken_once(public_files, tmp_path):
    def twice(name):
        return io.inspect_all([public_files / name, shutil.copy(public_files / name, tmp_path)])

    assert io.sum_of_weights(twice("nano_dy.root")) == pytest.approx(2 * 1.5167e10, rel=1e-4)
    assert io.sum_of_weights(twice(ATLAS_2025)) == 30000


def test_lhe_cross_section_is_the_headers(public_files):
    assert io.inspect(public_files / LHE).cross_section == pytest.approx(3418, abs=0.5)


def test_damage_inside_an_rntuple_page_is_found(public_files, tmp_path):
    import uproot

    original = public_files / "nano_dy_rntuple.root"
    with uproot.open(original) as file:
        events, used = file["Events"], []
        ak.materialize(events["MET_pt"].array(virtual=True, access_log=used))
        page = events.page_link_list[0][used[0].column_index].pages[0].locator
    content = bytearray(original.read_bytes())
    content[page.offset + page.num_bytes // 2] ^= 1
    (tmp_path / "bad.root").write_bytes(content)
    with pytest.raises(ReadError, match=r"bad\.root: damaged"):
        etmiss.read(tmp_path / "bad.root")


def test_delphes_agrees_with_root():
    """The sums are from TTree::Draw in ROOT 6.38."""
    summary = "Delphes (TTree), GeV, MET from MissingET.MET[0], simulation"
    assert io.inspect(DELPHES).summary == summary
    events = etmiss.read(DELPHES)
    muons, electrons, jets = events.muons, events.electrons, events.jets
    isolation = etmiss.read(DELPHES, fields="muons.IsolationVar").muons.IsolationVar
    for values, total in [
        (muons.pt, 1419.5060854),
        (muons.pt * muons.charge * muons.eta, 131.676527198),
        (electrons.pt * electrons.charge * electrons.phi, -954.67699128),
        (jets.pt * jets.mass, 26666.7304364),
        (kinematics.transverse(events.met)[0], 264.422390623),
        (events.sum_et, 4232.77824497),
        (events.weight, 40),
        (isolation, 0.182987784967),
    ]:
        assert ak.sum(values) == pytest.approx(total, rel=1e-10)
    assert ak.all(muons.mass == 0.1056583755)
    assert str(events.weight.type) == "40 * float64"


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("Muon", "group of branches"),
        ("muons.Particle", "must be a number"),
        ("photons.E", "use photons.energy"),
    ],
)
def test_delphes_branches_that_are_not_columns(field, message):
    with pytest.raises(ReadError, match=message):
        etmiss.read(DELPHES, fields=[field])
