import json
import math
from fractions import Fraction

import awkward as ak
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etmiss.errors import InputError
from etmiss.selection import Cutflow, Selection, exact_sum

EVENTS = ak.Array(
    {
        "muons": [[{"pt": 50.0}, {"pt": 5.0}], [{"pt": 8.0}], [{"pt": 30.0}], [{"pt": 40.0}], []],
        "met": [{"pt": pt} for pt in (40.0, 50.0, math.nan, 10.0, 60.0)],
        "weight": [0.1, 1e9, -0.3, 0.7, 1e-9],
    }
)
SELECTION = Selection(
    {"<b>muon": "lead.pt > 20", "MET": "met.pt > 30"},
    objects={"muons": "pt > 10"},
    define={"lead": "muons[0]"},
)


def test_missing_objects_and_nan_fail_and_are_counted():
    selected = SELECTION(EVENTS)
    assert selected.mask.tolist() == [True, False, False, False, False]
    assert selected.events.muons.tolist() == [[{"pt": 50}]]
    assert [(step.events, step.undefined) for step in selected.cutflow.steps] == [
        (5, 0),
        (3, 2),
        (1, 1),
    ]
    step = selected.cutflow["<b>muon"]
    assert (step.weight, step.error) == pytest.approx((0.5, math.sqrt(0.59)))


@settings(derandomize=True, max_examples=15, deadline=None)
@given(order=st.permutations(range(5)), split=st.integers(0, 5))
def test_cutflows_do_not_depend_on_order_or_chunks(order, split):
    events = EVENTS[order]
    parts = [SELECTION(part).cutflow for part in (events[:split], events[split:])]
    assert sum(parts) == SELECTION(EVENTS).cutflow


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_sums_are_exact(values):
    assert exact_sum(values) == sum(map(Fraction, values))


def test_a_cutflow_can_be_saved_scaled_and_shown():
    cutflow = SELECTION(EVENTS).cutflow
    assert Cutflow.from_dict(json.loads(json.dumps(cutflow.to_dict()))) == cutflow
    last = cutflow.scaled(20).to_hist()["MET"]
    assert (last.value, last.variance) == pytest.approx((2, 4))
    assert repr(cutflow).splitlines()[-1].split() == ["MET", "1", "0.1", "0.1", "20.0%", "1"]
    assert "&lt;b&gt;muon" in cutflow._repr_html_()
    with pytest.raises(InputError, match="different cuts"):
        cutflow + Selection()(EVENTS).cutflow


def test_fields_follow_definitions_to_their_collections():
    selection = Selection(
        "lead.tightId and HLT",
        objects={"jets": "pt > 30"},
        define={"leptons": "merge(muons, electrons)", "lead": "leptons[0]"},
    )
    assert set(selection.fields_for("lead.dz")) == {
        *(f"{name}{part}" for name in ("muons", "electrons") for part in ("", ".tightId", ".dz")),
        *("HLT", "jets", "jets.pt", "weight"),
    }


def test_rules_may_be_functions_and_weights_expressions():
    selection = Selection({"any": lambda e: ak.num(e.muons) > 0}, weight="2 * count(muons)")
    assert selection(EVENTS).events.weight.tolist() == [4, 2, 2, 2]
    assert Selection(weight=None)(EVENTS).cutflow[0].weight == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cuts": "muons.pt > 20"}, "one value for each event"),
        ({"cuts": "met.pt"}, "true or false"),
        ({"cuts": {"short": lambda e: np.ones(2, bool)}}, "one value for each event"),
        ({"weight": "muons[0].pt"}, "in 1 of 5 events"),
        ({"objects": {"muon": "pt > 1"}}, "did you mean 'muons'"),
        ({"objects": {"muons": "pt"}}, "true or false for each"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        Selection(**options)(EVENTS)
