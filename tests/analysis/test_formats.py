"""One selection on every format, from the config to the per-event output."""

import json

import awkward as ak
import numpy as np
import pytest
import uproot

from etmiss import analysis
from etmiss.errors import ReadError

ATLAS_2025 = (
    "ODEO_FEB2025_v0_2J2LMET30_mc_410081.MadGraphPythia8EvtGen_A14NNPDF23_ttbarWW.2J2LMET30.root"
)
DIMUON = {
    "selection": {
        "objects": {"muons": "pt > 10 and abs(eta) < 2.5"},
        "cuts": ["count(muons) == 2", "sum(muons.charge) == 0"],
    },
    "output": {"columns": {"mass": "invariant_mass(muons)", "missing": "met.pt"}},
}


@pytest.mark.parametrize(
    "name",
    [
        "nano_dy.root",
        "nano_dy_rntuple.root",
        "nano_dy.parquet",
        "nano_dimuon.root",
        "data_D.4lep.root",
        ATLAS_2025,
        "uproot-HZZ.root",
        "pylhe-testfile-madgraph-2.2.1-Z-fxfx.lhe.gz",
    ],
)
def test_the_same_config_on_real_files(public_files, name, tmp_path):
    expected = json.loads((public_files / "expected.json").read_text(encoding="utf-8"))[name]
    sample = {"role": "data"}
    if expected["sum_gen_weights"]:
        sample = {"role": "background", "cross_section": 2.0, "sum_of_weights": "events"}
    samples = {"it": sample | {"files": str(public_files / name)}}
    results = analysis.run(DIMUON | {"luminosity": 3, "samples": samples}, tmp_path, workers=1)

    rows = uproot.open(tmp_path / "events/it.root")["etmiss"].arrays()
    assert (len(rows), ak.sum(rows.selected)) == (expected["entries"], expected["n_os_dimuon"])
    assert np.nanmean(rows.mass) == pytest.approx(expected["mean_dimuon_mass_gev"], rel=1e-4)
    assert np.nanmean(rows.missing) == pytest.approx(expected["mean_met_dimuon_gev"], abs=1e-3)
    if sample["role"] == "data":
        assert results.samples["it"].cutflow[0].weight == expected["entries"]
    elif name != ATLAS_2025:
        assert results.samples["it"].cutflow[0].weight == pytest.approx(6000)


def test_a_missing_sum_of_weights_is_an_error(public_files):
    sample = {"role": "signal", "files": str(public_files / "uproot-HZZ.root"), "cross_section": 1}
    with pytest.raises(ReadError, match=r"sample 'it'.*set sum_of_weights"):
        analysis.run({"luminosity": 1, "samples": {"it": sample}})


def test_a_samples_branches_are_laid_over_the_shared_ones(config, columns):
    del config["limit"]
    config["read"] = {"branches": {"jets": {"pt": "Jet_ptUp"}, "soft": "MET_sumEt"}}
    config["samples"]["data"]["read"] = {"branches": {"soft": "MET_sumEt / 2"}}
    config["output"] = {"columns": {"ht": "sum(jets.pt)", "activity": "soft"}}
    found, data = analysis.run(config).samples["data"].events, columns["data"]
    assert found["ht"] == pytest.approx(ak.sum(data["Jet"].ptUp, axis=1)[found["row"]])
    assert found["activity"] == pytest.approx(data["MET_sumEt"][found["row"]] / 2)
