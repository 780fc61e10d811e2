import math
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import awkward as ak
import numpy as np
import pytest
import vector

from etmiss import kinematics, mem, stats
from etmiss.errors import InputError


@pytest.fixture(scope="module")
def chi(higgs, ww):
    return mem.Discriminant(signal=higgs, backgrounds=[ww])


def test_chi_separates_better_than_the_paper(chi, dimuons):
    signal, background = (
        chi(*dimuons(s, 4000), workers=1).log_chi for s in ("signal", "background")
    )
    found = stats.separation(signal, background, 327 / 4000, 11451 / 4000, bootstrap=0, folds=5)
    assert found.significance.value > 5.6
    assert found.background_kept.value < 0.19


def test_several_backgrounds_are_added_with_their_scales(higgs, ww, dimuons):
    backgrounds = [ww, mem.processes.z_tautau()]
    with pytest.raises(InputError, match="needs scales"):
        mem.Discriminant(signal=higgs, backgrounds=backgrounds)
    scales = {"z_tautau": 1e-20, "ww": 2.0}
    result = mem.Discriminant(signal=higgs, backgrounds=backgrounds, scales=scales)(
        *dimuons("signal", 9)
    )
    below = sum(
        scale * np.exp(result.backgrounds[name].log_weight) for name, scale in scales.items()
    )
    np.testing.assert_allclose(result.log_chi, result.signal.log_weight - np.log(below))


def test_zero_weights_are_defined_cases(higgs, ww):
    # M_T is 200 GeV, which only WW can make, and 400 GeV, which neither can.
    leptons = {
        name: vector.zip({"pt": [50.0, 100.0], "eta": 0.0, "phi": phi, "mass": 0.0})
        for name, phi in (("l+", 0.3), ("l-", -0.3))
    }
    met = vector.zip({"pt": [100.0, 200.0], "phi": math.pi})
    forward = mem.Discriminant(signal=higgs, backgrounds=[ww])(leptons, met)
    backward = mem.Discriminant(signal=ww, backgrounds=[higgs])(leptons, met)
    assert forward.log_chi.tolist() == [-math.inf, -math.inf]
    assert backward.log_chi.tolist() == [math.inf, -math.inf]
    assert ak.all(backward.status == mem.Status.NO_SOLUTION)


@pytest.mark.parametrize("method", ["maximum", "integral"])
def test_bad_events_get_a_status_and_leave_the_others_alone(higgs, ww, dimuons, method):
    chi = mem.Discriminant(signal=higgs, backgrounds=[ww], method=method)
    visible, met = dimuons("signal", 5)
    clean = chi(visible, met)
    plus = ak.mask(visible["l+"], np.arange(5) != 0)
    minus = ak.with_field(visible["l-"], visible["l-"].pt * [1, np.nan, 0, 1, 1], "pt")
    met = vector.zip({"pt": met.pt * [1, 1, 1, np.inf, 1], "phi": met.phi})
    result = chi({"l+": plus, "l-": minus}, met)
    assert result.status.tolist() == [mem.Status.INVALID_INPUT] * 4 + [mem.Status.OK]
    assert result.log_chi.tolist() == [-math.inf] * 4 + [clean.log_chi[4]]
    assert (
        chi({name: p[:0] for name, p in visible.items()}, met[:0]).type.content
        == clean.type.content
    )


def test_wrong_arrays_are_named(chi, dimuons):
    visible, met = dimuons("signal", 3)
    for message, arguments in {
        r"keys \['l\+', 'l-'\]": ({"mu+": visible["l+"], "l-": visible["l-"]}, met),
        "needs met=": (visible, None),
        "lengths are": (visible, met[:2]),
        "ak.firsts": ({**visible, "l+": ak.singletons(visible["l+"])}, met),
        "needs four-momenta": ({**visible, "l+": met}, met),
    }.items():
        with pytest.raises(InputError, match=message):
            chi(*arguments)


@pytest.mark.parametrize("method", ["maximum", "integral"])
def test_executors_give_the_same_bits(higgs, ww, dimuons, method, monkeypatch):
    monkeypatch.setattr(mem._batches, "_LARGEST_BATCH", 16)
    chi = mem.Discriminant(signal=higgs, backgrounds=[ww], method=method)
    events = dimuons("background", 150)
    alone = chi(*events, workers=1)
    with ThreadPoolExecutor(3) as threads, ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for executor in (threads, pool):
            assert ak.array_equal(chi(*events, executor=executor), alone, equal_nan=True)


@pytest.mark.filterwarnings("ignore:Missing cross-reference")
@pytest.mark.parametrize("mode", ["virtual", "dask"])
def test_coffea_arrays_read_only_the_momenta(chi, dimuons, project_root, mode):
    from coffea.nanoevents import NanoEventsFactory

    read = []
    source = {str(project_root / "data/hww_signal.root"): "Events"}
    options = {"entry_stop": 60, "access_log": read} if mode == "virtual" else {}
    events = NanoEventsFactory.from_root(source, mode=mode, **options).events()[:60]
    muons = events.Muon
    visible = {"l+": ak.firsts(muons[muons.charge > 0]), "l-": ak.firsts(muons[muons.charge < 0])}
    result = chi(visible, events.MET)
    if mode == "dask":
        import dask_awkward

        (read,) = dask_awkward.necessary_columns(result).values()
        result = result.compute(scheduler="sync")
    branches = {getattr(entry, "branch", entry) for entry in read}
    assert branches <= {"nMuon", "MET_pt", "MET_phi"} | {
        f"Muon_{field}" for field in ("pt", "eta", "phi", "mass", "charge")
    }
    assert set(chi(*dimuons("signal", 40)).log_chi.tolist()) <= set(result.log_chi.tolist())


def test_a_second_process_compiles_nothing(chi, dimuons):
    chi(*dimuons("signal", 1))
    script = """
import vector
from numba.core import event
from etmiss import mem
chi = mem.Discriminant(signal=mem.processes.higgs_ww(), backgrounds=[mem.processes.ww()])
leptons = {n: vector.obj(pt=30, eta=0, phi=phi, mass=0) for n, phi in (("l+", 0), ("l-", 1))}
with event.install_recorder("numba:compile") as recorder:
    assert chi(leptons, vector.obj(pt=50, phi=-2.6)).status[0] == 0
print(len(recorder.buffer))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.strip() == "0"


def test_a_hypothesis_that_ignores_the_met_is_not_compared_with_one_that_explains_it(higgs):
    amplitude = mem.amplitude(["l+", "l-"], vectorised=True)(lambda p, _: 1.0)
    drell_yan = mem.Process([mem.Visible("l+"), mem.Visible("l-")], amplitude)
    with pytest.raises(InputError, match="met_resolution"):
        mem.Discriminant(signal=higgs, backgrounds=[drell_yan])


@pytest.mark.parametrize("method", [mem.maximise, mem.integrate])
def test_a_process_with_nothing_free_has_its_amplitude_as_weight(dimuons, method):
    amplitude = mem.amplitude(["l+", "l-"], vectorised=True)(lambda p, _: (p[0] @ p[1]) ** 2)
    process = mem.Process([mem.Visible("l+"), mem.Visible("l-")], amplitude)
    visible, _ = dimuons("background", 5)
    log_mass = np.log(kinematics.invariant_mass(*visible.values()))
    result = method(process, visible)
    assert ak.all(result.status == mem.Status.OK)
    # The integral has the flux 1/ŝ too.
    assert np.ptp(result.log_weight - (4 if method is mem.maximise else 2) * log_mass) < 1e-3
