import awkward as ak
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etmiss import stats
from etmiss.errors import InputError, LimitError


@pytest.mark.parametrize("values", [[1.0, np.nan], ak.Array([1.0, None]), [1.0, None]])
def test_missing_values_never_land_in_a_bin(values):
    with pytest.raises(InputError, match="1 NaN or missing"):
        stats.histogram(values, [0, 1, 2])


def test_chunks_add_up_and_an_empty_one_is_allowed():
    values, weights, edges = [-np.inf, 0.5, 2, np.inf], [1, 2, -3, 4], [0, 1, 2]
    parts = [stats.histogram(values[a:b], edges, weights[a:b]) for a, b in ((0, 0), (0, 1), (1, 4))]
    assert sum(parts) == stats.histogram(values, edges, weights)
    assert sum(parts).variances(flow=True).tolist() == [1, 4, 25, 0]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.integers(200, 3000), st.integers(1, 60), st.booleans())
def test_automatic_bins_have_enough_background_in_any_event_order(seed, size, bins, tied):
    rng = np.random.default_rng(seed)
    signal, background = rng.normal(4, 1, size), rng.normal(0, 1, size)
    if tied:
        signal, background = signal.round(), background.round()
    signal[:5], background[:20] = np.inf, -np.inf
    weights = rng.choice([1.0, 2.0, -1.0], size, p=[0.5, 0.35, 0.15])
    edges = stats.auto_edges(signal, background, None, weights, bins=bins)
    filled = stats.histogram(background, edges, weights)
    assert len(edges) <= bins + 1
    assert (filled.values() >= np.sqrt(10 * filled.variances())).all()
    assert (filled.values() > 0).all()
    flipped = stats.auto_edges(signal[::-1], background[::-1], None, weights[::-1], bins=bins)
    assert np.array_equal(edges, flipped)


def test_a_discriminant_that_is_only_infinite():
    signal, background = [np.inf] * 30, [-np.inf] * 70 + [np.inf] * 30
    edges = stats.auto_edges(signal, background)
    model = stats.model(stats.histogram(signal, edges), {"b": stats.histogram(background, edges)})
    assert stats.yields(model)["main"].backgrounds["b"].tolist() == [70, 30]


def test_bad_bins():
    with pytest.raises(InputError, match="rise"):
        stats.histogram([1], [0, 2, 1])
    with pytest.raises(LimitError, match="2,000"):
        stats.auto_edges([1], [1], bins=10**9)


def test_a_control_region_without_signal_is_binned_by_its_background():
    assert stats.auto_edges([], np.arange(101.0), bins=4).tolist() == [0, 25, 50, 75, 100]
