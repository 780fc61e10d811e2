import math

import awkward as ak
import numpy as np
import pytest
import vector
from hypothesis import given, settings
from hypothesis import strategies as st

from etmiss import mem

seeded = settings(derandomize=True, deadline=None, max_examples=15, database=None)
PROCESSES = {name: factory() for name, factory in mem.processes.BUILT_IN.items()}


@seeded
@given(angle=st.floats(-math.pi, math.pi), flip=st.sampled_from([1, -1]))
def test_weights_ignore_rotations_about_the_beam_and_by_pi_about_x(higgs, ww, dimuons, angle, flip):
    visible, met = dimuons("signal", 10)
    turned = {
        name: vector.zip(
            {"pt": p.pt, "eta": flip * p.eta, "phi": flip * p.phi + angle, "mass": p.mass}
        )
        for name, p in visible.items()
    }
    turned_met = vector.zip({"pt": met.pt, "phi": flip * met.phi + angle})
    for process in (higgs, ww):
        for method, tolerance in ((mem.maximise, 0.01), (mem.integrate, 0.06)):
            before, after = method(process, visible, met), method(process, turned, turned_met)
            np.testing.assert_allclose(after.log_weight, before.log_weight, atol=tolerance)


@seeded
@given(order=st.permutations(range(24)), split=st.integers(0, 24))
def test_results_ignore_order_and_chunks(ww, dimuons, order, split):
    visible, met = dimuons("background", 24)
    for method in (mem.maximise, mem.integrate):
        chunks = [
            method(ww, {name: p[rows] for name, p in visible.items()}, met[rows])
            for rows in np.split(order, [split])
        ]
        assert ak.array_equal(
            ak.concatenate(chunks), method(ww, visible, met)[order], equal_nan=True
        )


# Few values for each, so that objects are often exactly collinear or back to back.
PT = st.sampled_from([1e-3, 1.0, 30.0, 40.0, 200.0, 1000.0, 6000.0, 1e5])
PHI = st.sampled_from([0.0, 1e-9, 1.0, math.pi / 2, math.pi])
OBJECT = st.fixed_dictionaries(
    {
        "pt": PT,
        "eta": st.sampled_from([0.0, 1e-9, 2.5, -2.5, 8.0]),
        "phi": PHI,
        "mass": st.sampled_from([0.0, 0.105, -1e-4, 10.0]),
    }
)
MET = st.fixed_dictionaries({"pt": st.just(0.0) | PT, "phi": PHI})


@pytest.mark.parametrize("name", PROCESSES)
@settings(seeded, max_examples=60)
@given(objects=st.lists(OBJECT, min_size=5, max_size=5), met=MET, collinear=st.booleans())
def test_extreme_events_get_a_status(name, objects, met, collinear):
    process = PROCESSES[name]
    objects = objects[:1] * 5 if collinear else objects
    visible = {key: ak.Array([p]) for key, p in zip(process.visible_names, objects, strict=False)}
    fit = mem.maximise(process, visible, ak.Array([met]))[0]
    for result in (fit, mem.integrate(process, visible, ak.Array([met]), rtol=0.5)[0]):
        if result.status == mem.Status.NO_SOLUTION:
            assert result.log_weight == -math.inf
        else:
            assert result.status in (mem.Status.OK, mem.Status.NOT_CONVERGED)
            assert math.isfinite(result.log_weight)
    if fit.status != mem.Status.NO_SOLUTION:
        assert np.isfinite(list(fit.mass.tolist().values())).all()
