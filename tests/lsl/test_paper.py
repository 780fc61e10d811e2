import json

import awkward as ak
import numpy as np
import pytest
import vector

from etmiss import lsl
from etmiss.errors import InputError

RNG = np.random.default_rng(0)
DATA, REFERENCE, NULL = (RNG.normal(size=(n, 2)) for n in (300, 3000, 1500))
DATA[:30] = RNG.normal(2.5, 0.2, (30, 2))


@pytest.mark.parametrize("spheres", [{}, {"n_b": 60}])
def test_step_nine_with_one_null_space(spheres):
    scan = lsl.paper_scan(DATA, REFERENCE, 0.1, null=NULL[:300], **spheres)
    data, null = (
        lsl.score(each, REFERENCE, 0.1, **spheres).rho_max.to_numpy() for each in (DATA, NULL[:300])
    )
    sigma = [
        (np.sum(data > cut) - np.sum(null > cut)) / np.sqrt(np.sum(null > cut))
        for cut in np.r_[data, null]
        if cut < null.max()
    ]
    assert scan.null_spaces == 1
    assert scan.uncalibrated_sigma == pytest.approx(max(sigma))
    assert scan.n_data == np.sum(data > scan.cut)
    assert "not a significance" in repr(scan)
    assert json.loads(json.dumps(scan.to_dict()))["cut"] == scan.cut


def test_a_larger_null_sample_is_dealt_into_spaces_that_use_each_event_once():
    scan = lsl.paper_scan(DATA, REFERENCE, 0.1, null=NULL, null_weights=0.2)
    assert (scan.null_spaces, len(scan.null_rho)) == (5, 1500)
    assert scan.n_null == np.sum(scan.null_rho > scan.cut) / 5
    shuffled = lsl.paper_scan(DATA, REFERENCE, 0.1, null=NULL[::-1], null_weights=0.2)
    np.testing.assert_array_equal(shuffled.null_rho, scan.null_rho)


def test_null_spaces_have_the_datas_size_with_signed_weights():
    weights = np.resize([0.4, 0.4, 0.4, -0.4], 1500)
    scan = lsl.paper_scan(DATA, REFERENCE, 0.1, null=NULL, null_weights=weights)
    assert len(scan.null_rho) / scan.null_spaces == pytest.approx(300, rel=0.05)


def test_a_null_sample_smaller_than_the_data_is_refused():
    with pytest.raises(InputError, match="simulate more null events"):
        lsl.paper_scan(DATA, REFERENCE, 0.1, null=NULL[:100])


def objects(rows):
    lists = [
        [{"pt": pt, "eta": eta, "phi": phi, "mass": 0.0} for pt, eta, phi in row] for row in rows
    ]
    return vector.Array(lists)


def test_presets_select_as_the_paper_does():
    jets = [(300.0, 0.0, 0.0), (250.0, 0.0, 1.6), (90.0, 0.0, 3.0), (60.0, 0.0, -1.5)]
    in_line = [(pt, 0.0, 0.0) for pt, _, _ in jets]
    lepton, soft, forward = (50.0, 0.0, np.pi), (8.0, 0.0, 1.0), (50.0, 2.7, 1.0)
    events = ak.zip(
        {
            "jets": objects([jets, jets[::-1], jets, jets[:3], in_line, jets, []]),
            "muons": objects([[soft], [lepton], [], [], [], [lepton], []]),
            "electrons": objects([[forward], [], [lepton], [], [], [lepton], []]),
            "met": vector.zip({"pt": [600.0, 800, 250, 600, 600, 600, 600], "phi": np.zeros(7)}),
            "sum_et": np.full(7, 1600.0),
        },
        depth_limit=1,
    )
    passing = {
        name: np.flatnonzero(p.select(events)[0]).tolist() for name, p in lsl.PRESETS.items()
    }
    assert passing == {"inclusive": [0, 1, 5], "zero_lepton": [0], "one_lepton": [1, 2]}
    features = lsl.preset("one_lepton").select(events)[1]
    assert features[0].tolist() == pytest.approx(
        {"met": 800, "jet1_pt": 300, "mt": 400, "sum_et": 1600}
    )
    assert lsl.preset_variables(events[["jets", "met", "sum_et"]]).mt.tolist() == [0] * 7
    with pytest.raises(InputError, match="zero_lepton"):
        lsl.preset("0l")
