import math
import pickle

import awkward as ak
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etmiss.errors import InputError, LimitError
from etmiss.selection import Expression

T, F, N = True, False, None


def objects(*events):
    rows = [
        [{"pt": float(pt), "eta": 0.0, "phi": float(phi), "mass": 0.0} for pt, phi in event]
        for event in events
    ]
    return ak.Array(rows, with_name="Momentum4D")


EVENTS = ak.Array(
    {
        "muons": objects([(40, 0), (40, math.pi)], [(25, 0)], []),
        "jets": objects([(80, 1), (20, 0.1)], [], [(math.nan, 2)]),
        "met": ak.zip(
            {"pt": [10.0, 25.0, math.nan], "phi": [0, math.pi, 0]}, with_name="Momentum2D"
        ),
        "flags": np.uint8([5, 2, 0]),
        "single": np.float32([0.1, 0.2, 0.3]),
        "trigger": [True, False, True],
        "tags": [[0, 1], [], [0]],
    }
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("met.pt > 20", [F, T, N]),
        ("not met.pt > 20", [T, F, N]),
        ("met.pt != 10", [F, T, N]),
        ("5 < met.pt < 20", [T, F, N]),
        ("trigger or met.pt > 20", [T, T, T]),
        ("!trigger && met.pt > 20", [F, T, F]),
        ("(met.pt > 20) | ~trigger", [F, T, N]),
        ("met.pt > 20  # GeV\n  and true", [F, T, N]),
        ("muons[1].pt > 30 or jets[0].pt > 30", [T, N, N]),
        ("muons[-1].pt", [40, 25, N]),
        ("muons[-2].pt", [40, N, N]),
        ("count(muons[1:])", [1, 0, 0]),
        ("count(jets[jets.pt > 30])", [1, 0, 0]),
        ("count(muons) in (0, 2)", [T, F, T]),
        ("flags not in [2]", [T, F, T]),
        ("any(jets.pt > 30)", [T, F, N]),
        ("all(jets.pt > 30)", [F, T, N]),
        ("all(muons.pt > 30)", [T, F, T]),
        ("max(jets.pt)", [80, N, N]),
        ("min(flags, 3)", [3, 2, 0]),
        ("prod(muons.pt)", [1600, 25, 1]),
        ("sum(muons.pt > 30)", [2, 0, 0]),
        ("fill(muons[1].pt, -1) + fill(met.pt, 0)", [50, 24, -1]),
        ("exists(muons[1])", [T, F, F]),
        ("isfinite(met.pt)", [T, T, F]),
        ("muons[1].pt if count(muons) > 1 else 0", [40, 0, 0]),
        ("1 if met.pt > 20 else 2", [2, 1, N]),
        ("(jets[0] if trigger else muons[0]).phi", [1, 0, 2]),
        ("(flags & 4) != 0", [T, F, F]),
        ("flags - 3", [2, -1, -3]),
        ("flags * 100", [500, 200, 0]),
        ("flags ** -1", [0.2, 0.5, math.inf]),
        ("single > 0.1", [T, T, T]),
        ("2 * pi", [2 * math.pi] * 3),
        ("9 ** 9 ** 9 ** 9", [math.inf] * 3),
        ("invariant_mass(muons[0], muons[1])", [80, N, N]),
        ("(muons[0] + muons[1]).mass", [80, N, N]),
        ("(muons[0] + met).pt", [50, 0, N]),
        ("transverse_mass(muons[0], met)", [0, 50, N]),
        ("transverse_mass(muons[0], muons[1], met)", [math.sqrt(8000), N, N]),
        ("merge(muons, jets)[1].pt", [40, N, N]),
        ("count(merge(muons[0], jets))", [3, 1, 1]),
        ("count(jets[min_delta_r(jets, muons) > 0.4])", [1, 0, 1]),
        ("missing_momentum(muons).pt", [0, 25, 0]),
        ("smear_met(met, 0, seed=3).pt > 20", [F, T, N]),
    ],
)
def test_values(text, expected):
    expression = pickle.loads(pickle.dumps(Expression(text)))
    assert expression(EVENTS).tolist() == pytest.approx(expected, abs=1e-9)
    assert len(expression(EVENTS[:0])) == 0
    alone = [expression(EVENTS[row : row + 1]).tolist()[0] for row in range(3)]
    assert alone == pytest.approx(expected, abs=1e-9)


def test_merging_other_coordinates_keeps_the_momenta():
    events = {"a": EVENTS.muons, "b": EVENTS.muons.to_xyzt()}
    assert Expression("invariant_mass(merge(a, b))")(events)[0] == pytest.approx(160)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "open('file')",
        "met.__class__",
        "met.layout",
        "muons.tolist()",
        "(1).real",
        "(lambda: 1)()",
        "[x for x in muons]",
        "(x := 1)",
        "f'{met}'",
        "abs(*muons)",
        "abs(**met)",
        "abs",
        "abs(met.pt, met.pt)",
        "[1] * 10",
        "met.pt; 1",
        "1 << 99",
        "9" * 400,
        "",
    ],
)
def test_only_arithmetic_is_accepted(text):
    with pytest.raises(InputError):
        Expression(text)(EVENTS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("met.pt > 20 & trigger", "bind tighter"),
        ("(met.pt > 20) & flags == 2", "bind tighter"),
        ("(flags & ~4) != 0", "doesn't flip bits"),
        ("met.pt ^ 2", r"\*\*"),
        ("muon[0].pt", "did you mean 'muons'"),
        ("muons[0].mt", "transverse_mass"),
        ("invariant_mas(muons)", "did you mean 'invariant_mass'"),
        ("muons.pt + jets.pt", "different lengths"),
        ("jets[muons.pt > 30]", "different lengths"),
        ("jets[flags]", "whole number or a condition"),
        ("muons > 2", "only numbers"),
        ("met.pt and trigger", "true or false"),
        ("met[0]", "list in each event"),
        ("count(tags) == 0", "flags that are set"),
    ],
)
def test_mistakes_are_explained(text, message):
    with pytest.raises(InputError, match=message):
        Expression(text)(EVENTS)


@pytest.mark.parametrize("text", ["1+" * 20_000 + "1", "1+" * 300 + "1"], ids=["long", "deep"])
def test_oversized_expressions_are_refused(text):
    with pytest.raises(LimitError):
        Expression(text)


def test_the_deepest_allowed_expression_is_evaluated():
    assert Expression("abs(" * 190 + "flags" + ")" * 190)(EVENTS).tolist() == [5, 2, 0]


def combined(parts):
    return st.tuples(parts, st.sampled_from(["and", "or", "and not", "or not"]), parts).map(
        lambda words: f"({' '.join(words)})"
    )


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.recursive(st.sampled_from(["a > 0", "b <= 0", "a * b + 1 == 0"]), combined, max_leaves=5))
def test_logic_agrees_with_python_wherever_it_is_defined(text):
    rows = [{"a": a, "b": b} for a in (-1.0, 1.0, None) for b in (-1.0, 0.0, 1.0)]
    for row, found in zip(rows, Expression(text)(ak.Array(rows)).tolist(), strict=True):
        stand_ins = (-1.0, 0.0, 1.0) if row["a"] is None else (row["a"],)
        possible = {eval(text, row | {"a": a}) for a in stand_ins}
        assert possible == {found} or (found is None and row["a"] is None)
