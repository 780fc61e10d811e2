import awkward as ak
import numpy as np
import pytest
import uproot

from etmiss.errors import InputError, ReadError
from etmiss.simulate import Sample, concatenate, mix, pseudodata


def sample(stored=200, generated=400, cross_section=0.4, weight=1.0):
    """By default, 1 fb⁻¹."""
    events = ak.zip(
        {
            "Muon": ak.unflatten(ak.zip({"pt": np.arange(stored, dtype=np.float32)}), [1] * stored),
            "MET_pt": np.arange(stored, dtype=np.float32),
            "genWeight": np.full(stored, weight, dtype=np.float32),
        },
        depth_limit=1,
    )
    return Sample(events, generated, generated * weight, cross_section, 0.01)


def test_a_file_has_nanoaod_names_and_reads_back(tmp_path):
    path, original = tmp_path / "a:b.root", sample()
    original.write(path)
    with path.open("rb") as handle, uproot.open(handle) as file:
        assert file["Events"].keys() == ["nMuon", "Muon_pt", "MET_pt", "genWeight"]
        assert file["Runs/genEventSumw"].array().tolist() == [400]
    assert Sample.read(path).events.tolist() == original.events.tolist()
    assert list(tmp_path.iterdir()) == [path]


def test_another_file_is_refused(tmp_path):
    (tmp_path / "text.root").write_text("no ROOT file" * 100)
    for name in ("text.root", "missing.root"):
        with pytest.raises(ReadError, match=name):
            Sample.read(tmp_path / name)


def test_mixing_adds_yields_and_concatenating_does_not():
    assert mix([sample(), sample(cross_section=4, weight=3)]).weights(1).sum() == pytest.approx(
        2200
    )
    assert concatenate([sample(), sample()]).weights(1).sum() == pytest.approx(200)


def test_the_parts_of_a_split_are_disjoint_and_each_normalised():
    parts = sample(20_000, 40_000).split([3, 1], seed=1)
    assert sorted(x for part in parts for x in part.events.MET_pt.tolist()) == list(range(20_000))
    assert [part.weights(1).sum() for part in parts] == pytest.approx([200, 200], rel=0.04)


def test_pseudodata_is_poisson_without_repeats_or_weights():
    pool = sample(stored=400)
    draws = [pseudodata([pool], 0.5, seed) for seed in range(300)]
    counts = [len(draw) for draw in draws]
    assert np.mean(counts) == pytest.approx(200, abs=3)
    assert np.var(counts) == pytest.approx(200, rel=0.25)  # Plain thinning would give 100.
    assert len(set(draws[0].MET_pt.tolist())) == counts[0]
    assert "genWeight" not in draws[0].fields


def test_pseudodata_needs_enough_events():
    with pytest.raises(InputError, match="holds 1 fb"):
        pseudodata([sample()], 2, seed=1)
