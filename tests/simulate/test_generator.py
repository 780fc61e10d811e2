import dataclasses
import gzip
import re

import awkward as ak
import numpy as np
import pytest
import vector

from etmiss.errors import InputError, ReadError


def momenta(objects):
    return vector.zip({name: objects[name] for name in ("pt", "eta", "phi", "mass")})


@pytest.fixture(scope="module")
def higgs(simulate):
    return simulate.generate(simulate.BUILT_IN["higgs_ww"], 300, detector="ideal", workers=1)


def test_partons_add_up_to_the_higgs(higgs):
    partons = momenta(ak.values_astype(higgs.events.Parton, np.float64))
    total = partons[:, 0] + partons[:, 1] + partons[:, 2] + partons[:, 3]
    assert np.quantile(abs(total.mass - 125), 0.9) < 0.02  # The width is 4 MeV.
    assert ak.sort(higgs.events.Parton.pdgId).tolist() == [[-14, -13, 13, 14]] * 300


def test_ideal_met_is_the_neutrinos(higgs):
    neutrinos = momenta(higgs.events.GenNeutrino)
    matches = np.isclose((neutrinos[:, 0] + neutrinos[:, 1]).pt, higgs.events.MET_pt, atol=1e-3)
    assert np.mean(matches) > 0.85  # The rest have neutrinos from hadron decays too.


def test_a_skim_leaves_the_normalisation_alone(simulate, higgs):
    process = simulate.BUILT_IN["higgs_ww"]
    skimmed = simulate.generate(process, 300, detector="ideal", skim=simulate.skims.dimuon)
    assert len(skimmed.events) == ak.sum(ak.num(higgs.events.Muon) >= 2) < 300
    assert (skimmed.sum_of_weights, skimmed.cross_section) == (300, higgs.cross_section)


def test_events_depend_on_the_seed_and_not_on_the_workers(simulate, monkeypatch):
    monkeypatch.setattr("etmiss.simulate.generator.PIECE_SIZE", 20)

    def met(**options):
        sample = simulate.generate(simulate.BUILT_IN["ww"], 40, detector="partons", **options)
        return sample.events.MET_pt.tolist()

    alone = met(workers=1)
    assert alone == met(workers=2)
    assert len(set(alone + met(workers=1, seed=2))) == 80


def test_a_veto_takes_its_share_of_the_cross_section(simulate):
    process = simulate.BUILT_IN["w_jets"].with_settings("24:onMode = off", "24:onIfAny = 13")

    def run(**cuts):
        veto = simulate.Veto(pt_hat=200, **cuts)
        return simulate.generate(dataclasses.replace(process, veto=veto), 800, workers=1)

    everything, vetoed = run(), run(hard_met=80, met=120, jet3=20)
    events = everything.events
    share = np.mean(
        (events.Preview_hard_met >= 80) & (events.Preview_met >= 120) & (events.Preview_jet3 >= 20)
    )
    assert 0.1 < share < 0.5
    assert vetoed.cross_section == pytest.approx(share * everything.cross_section, rel=0.2)
    assert ak.min(vetoed.events.Preview_met) >= 120
    # The preview foretells the finished event.
    assert np.median(abs(events.Preview_met - events.MET_pt)) < 15


def test_vetoes_combine(simulate):
    tail = simulate.Veto(met=400)
    bulk = simulate.Veto(
        met=100, any_of=(simulate.Veto(mt=80), simulate.Veto(jet4=50)), unless=tail
    )
    empty = simulate.Preview(*[0.0] * 8)
    assert bulk.keeps(empty._replace(met=200, mt=90))
    assert not bulk.keeps(empty._replace(met=200))
    assert not bulk.keeps(empty._replace(met=500, jet4=60))


@pytest.mark.parametrize("name", ["my events=1.lhe", "events.lhe.gz"])
def test_lhe_is_read_to_its_end_with_its_weights(simulate, lhe_text, tmp_path, name):
    path, text = tmp_path / name, lhe_text([4, 4, -4, 4]).encode()
    path.write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    sample = simulate.generate(simulate.from_lhe(path), detector="ideal")
    assert sample.events.genWeight.tolist() == [4, 4, -4, 4]
    assert sample.weights(luminosity=1).sum() == pytest.approx(2000)


def test_lhe_that_was_cut_short_is_refused(simulate, lhe_text, tmp_path):
    path = tmp_path / "cut.lhe"
    path.write_text(lhe_text([4, 4, 4])[:-90])
    with pytest.raises(ReadError, match="cut short"):
        simulate.generate(simulate.from_lhe(path))


def test_lhe_for_jet_merging_is_refused(simulate, public_files):
    with pytest.raises(ReadError, match="merging"):
        simulate.from_lhe(public_files / "pylhe-testfile-madgraph-2.2.1-Z-fxfx.lhe.gz")


def test_gmsb_ends_in_photons_and_gravitinos(simulate, project_root):
    process = simulate.from_slha(project_root / "data/spectra/gmsb/M_1000TeV_Lambda_170TeV.slha")
    events = simulate.generate(process, 50).events
    assert ak.all(ak.sum(events.Parton.pdgId == 1000039, axis=1) == 2)
    assert np.median(events.MET_pt) > 150


def test_a_stable_charged_sparticle_is_refused(simulate, project_root, tmp_path):
    spectrum = (project_root / "data/spectra/amsb/m0_1000_m32_50TeV.slha").read_text()
    path = tmp_path / "stable chargino.slha"
    path.write_text(re.sub(r"(?s)DECAY 1000024 .*?(?=DECAY)", "DECAY 1000024 0.0\n", spectrum))
    with pytest.raises(InputError, match="stable and charged"):
        simulate.generate(simulate.from_slha(path), 20)


def test_slha_without_decays_is_refused(simulate, tmp_path):
    path = tmp_path / "masses.slha"
    path.write_text("BLOCK MASS\n 1000021 800.0\nDECAY 6 1.4\n")
    with pytest.raises(ReadError, match="DECAY"):
        simulate.from_slha(path)


def test_dijets_are_hard_by_default(simulate):
    sample = simulate.generate(simulate.BUILT_IN["dijets"], 50, detector="partons")
    assert ak.min(sample.events.Parton.pt) > 200


def test_an_amsb_chargino_decays_and_leaves_missing_momentum(simulate, project_root):
    process = simulate.from_slha(project_root / "data/spectra/amsb/m0_1000_m32_75TeV.slha")
    assert ak.mean(simulate.generate(process, 30).events.MET_pt) > 400
