import awkward as ak
import pytest

from etmiss import kinematics

nanoevents = pytest.importorskip("coffea.nanoevents")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:coffea")

NEEDED = {f"{kind}_{part}" for kind in ("Muon", "Jet") for part in ("pt", "eta", "phi", "mass")}
NEEDED |= {"MET_pt", "MET_phi", "nMuon", "nJet"}


def load(public_files, mode, **options):
    source = {str(public_files / "nano_dy.root"): "Events"}
    return nanoevents.NanoEventsFactory.from_root(source, mode=mode, **options).events()


def variables(events):
    lead = ak.firsts(events.Muon)
    return [
        *kinematics.cartesian(lead),
        *kinematics.cartesian(events.MET),
        kinematics.transverse_mass(lead, events.MET),
        kinematics.invariant_mass(events.Muon),
        kinematics.circularity(events.Jet, events.Muon),
        kinematics.sum_et(events.Jet),
        kinematics.missing_momentum(events.Jet, lead).pt,
        kinematics.isolation(events.Muon, events.Jet),
        kinematics.smear_met(events.MET, seed=3).pt,
        kinematics.momenta(lead).pz,
        kinematics.invariant_mass(lead, ak.firsts(events.Jet)),
        kinematics.delta_phi(lead, events.MET),
        kinematics.delta_r(lead, events.Jet),
        kinematics.min_delta_r(events.Jet, events.Muon),
    ]


@pytest.fixture(scope="module")
def expected(public_files):
    import etmiss

    events = etmiss.read(public_files / "nano_dy.root")
    return variables(ak.zip({"Muon": events.muons, "Jet": events.jets, "MET": events.met}, 1))


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert "float64" in str(ours.type)
        assert ak.almost_equal(ak.nan_to_num(ours), ak.nan_to_num(theirs), rtol=1e-12)


def test_eager_arrays(public_files, expected):
    events = load(public_files, "virtual")[["Muon", "Jet", "MET"]]
    assert_same(variables(ak.materialize(events)), expected)


def test_virtual_arrays_read_only_momenta(public_files, expected):
    log = []
    assert_same(variables(load(public_files, "virtual", access_log=log)), expected)
    assert {access.branch for access in log} == NEEDED


def test_dask_arrays_read_only_momenta(public_files, expected):
    dak = pytest.importorskip("dask_awkward")
    lazy = ak.zip(
        dict(zip("abcdefghijklmnopqr", variables(load(public_files, "dask")), strict=True)), 1
    )
    (branches,) = dak.report_necessary_columns(lazy).values()
    assert branches == NEEDED
    assert_same(ak.unzip(lazy.compute(scheduler="sync")), expected)
