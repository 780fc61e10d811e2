import awkward as ak
import numpy as np
import pytest
import uproot

import etmiss
from etmiss import io
from etmiss.errors import ReadError

MAP = {
    "muons": {"pt": "mu_pt", "eta": "mu_eta", "phi": "mu_phi", "charge": "mu_q"},
    "met.px": "metx",
    "met.py": "mety",
    "weight": "w",
}


def private(scale=1.0, weights=(0.5, 2.0)):
    n = len(weights)
    pt = ak.Array([[20.0, 45.0]] * n)
    return {
        "mu_pt": pt * scale,
        "mu_eta": pt / 100,
        "mu_phi": pt / 50,
        "mu_q": ak.Array([[1, -1]] * n),
        "mu_id": ak.Array([[0, 1]] * n),
        "metx": np.full(n, 30 * scale),
        "mety": np.full(n, 40 * scale),
        "w": np.array(weights),
    }


def atlas_2020(weight=1.5, total=1000.0):
    pt = ak.Array([[20e3, 45e3, 30e3]] * 2)
    return {
        "lep_pt": pt,
        "lep_eta": 0 * pt,
        "lep_phi": pt / 1e5,
        "lep_E": pt,
        "lep_ptcone30": pt / 10,
        "lep_type": ak.values_astype([[13, 13, 11]] * 2, np.uint32),
        "lep_charge": [[1, -1, 1]] * 2,
        "met_et": [50e3] * 2,
        "met_phi": [0.0] * 2,
        "mcWeight": [weight] * 2,
        "SumWeights": [total] * 2,
        "XSection": [2.0] * 2,
    }


def test_nanoaod_v15_uses_puppi_met_and_says_so(write, nano_columns):
    columns = nano_columns(5)
    pt, phi = columns.pop("MET_pt"), columns.pop("MET_phi")
    path = write(
        columns | {"PuppiMET_pt": pt, "PuppiMET_phi": phi, "PFMET_pt": 2 * pt, "PFMET_phi": phi}
    )
    text = str(io.inspect(path))
    assert "PuppiMET_pt" in text
    assert "met='PFMET'" in text
    assert etmiss.read(path).met.pt.tolist() == pt.tolist()
    assert etmiss.read(path, met="PFMET").met.pt.tolist() == (2 * pt).tolist()
    with pytest.raises(ReadError, match="choose one with met="):
        etmiss.read([path, write(nano_columns(5), "old.root")])


def test_simulation_that_lost_its_weights_is_not_data(write, nano_columns):
    columns = nano_columns(5)
    del columns["genWeight"]
    assert io.inspect(write(columns)).is_data
    skim = write(columns, "skim.root", Runs={"genEventSumw": [9.0]})
    assert io.inspect(skim).is_data is False
    with pytest.raises(ReadError, match="genWeight"):
        _ = etmiss.read(skim).weight
    with pytest.raises(ReadError, match="read them separately"):
        etmiss.read([skim, write(columns)])


def test_atlas_2020_simulation(write):
    paths = [write(atlas_2020(), name, tree="mini") for name in ("a.root", "b.root")]
    event = etmiss.read(paths, fields=["muons.ptcone30", "electrons", "met", "weight"])[0]
    assert event.muons[["pt", "ptcone30", "charge"]].tolist() == [
        {"pt": 45, "ptcone30": 4.5, "charge": -1},
        {"pt": 20, "ptcone30": 2.0, "charge": 1},
    ]
    assert (event.electrons.energy.tolist(), event.met.pt, event.weight) == ([30], 50, 1.5)
    infos = io.inspect_all(paths)
    assert (io.sum_of_weights(infos), io.cross_section(infos)) == (1000, 2)
    other = write(atlas_2020(total=7.0), "c.root", tree="mini")
    with pytest.raises(ReadError, match="different samples"):
        io.sum_of_weights(io.inspect_all([*paths, other]))


def test_a_branch_is_not_converted_to_gev_twice(write):
    with pytest.raises(ReadError, match="median of met_et / 1000"):
        etmiss.read(write(atlas_2020(), tree="mini"), branches={"met.pt": "met_et / 1000"})


@pytest.mark.parametrize(("scale", "units"), [(1, None), (1000, "MeV")])
def test_branch_map(write, scale, units):
    path = write(private(scale), tree="folder/nominal")
    event = etmiss.read(path, branches=MAP, units=units, fields=["muons.id", "met", "weight"])[0]
    assert event.muons.tolist()[0] == pytest.approx(
        {"pt": 45, "eta": 0.45, "phi": 0.9, "charge": -1, "mass": 0.1056583755, "id": 1}
    )
    assert (event.met.pt, event.weight) == (50, 0.5)


def test_mev_is_not_taken_for_gev(write, nano_columns):
    with pytest.raises(ReadError, match="units='MeV'"):
        etmiss.read(write(private(1000)), branches=MAP)
    with pytest.raises(ReadError, match="median of metx"):
        etmiss.read(write(private() | {"metx": [3e4] * 2}), branches=MAP)
    columns = nano_columns()
    with pytest.raises(ReadError, match="units='MeV'"):
        etmiss.read(write(columns | {"Muon_pt": columns["Muon_pt"] * 1000}))


def test_weights_are_replaced_only_if_all_are_zero(write):
    assert etmiss.read(write(private(weights=[0.0] * 3)), branches=MAP).weight.tolist() == [1] * 3
    late = [0.0] * 1500 + [2.0]
    assert etmiss.read(write(private(weights=late)), branches=MAP).weight.tolist() == late


@pytest.mark.parametrize(
    ("branches", "message"),
    [
        (None, "not a known one.*mu_pt"),
        (MAP | {"weight": "ww"}, "no branch 'ww'"),
        ({"muons.pt": "mu_pt", "muons.phi": "mu_phi"}, "eta or pz"),
        (MAP | {"muons.E": "mu_pt"}, "rename muons.E"),
        (MAP | {"muons.iso": "mu_id[:1]"}, "other lengths"),
        (MAP | {"extra": "__import__('os')"}, "no function"),
    ],
)
def test_wrong_maps_are_explained(write, branches, message):
    with pytest.raises(ReadError, match=message):
        etmiss.read(write(private()), branches=branches)


def test_the_latest_cycle_is_read_once_and_a_second_tree_is_not_guessed(tmp_path):
    path = tmp_path / "f.root"
    with uproot.recreate(path) as file:
        for n in (2, 3):
            file.mktree("nominal", {"MET_pt": np.full(n, 10.0 * n), "MET_phi": np.zeros(n)})
        assert file.keys() == ["nominal;1", "nominal;2"]
    assert etmiss.read(path).met.pt.tolist() == [30] * 3
    with uproot.update(path) as file:
        file.mktree("shifted", {"MET_pt": np.ones(1), "MET_phi": np.zeros(1)})
    with pytest.raises(ReadError, match=r"tree=.*nominal, shifted"):
        etmiss.read(path)
    assert len(etmiss.read(path, tree="shifted")) == 1
