import awkward as ak
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etmiss import lsl


def brute_force(data, reference, weights, n_min, max_fraction):
    """The definition, sphere by sphere."""
    weights = np.broadcast_to(weights, len(reference))
    rows = []
    for centre in data:
        to_reference = np.sum((reference - centre) ** 2, axis=1)
        to_data = np.sum((data - centre) ** 2, axis=1)
        n_b = np.arange(n_min, int(max_fraction * len(reference)) + 1)
        radii = np.sort(to_reference)[n_b - 1, None]
        b = (to_reference <= radii) @ weights
        n_data = np.sum(to_data <= radii, axis=1) - 1
        rho = np.where(b > 1e-12, (n_data - b) / np.sqrt(np.abs(b) + 1e-300), -np.inf)
        best = np.argmax(rho >= rho.max() - 1e-11)
        valid = np.isfinite(rho[best])
        rows.append((rho[best], n_b[best] * valid, np.sqrt(radii[best, 0]) if valid else np.nan))
    return np.array(rows).T


def assert_scores(scores, expected):
    for name, values in zip(("rho_max", "n_b", "radius"), expected, strict=True):
        np.testing.assert_allclose(scores[name].to_numpy(), values, rtol=1e-9, atol=1e-9)


SHAPES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "grid": lambda rng, shape: rng.integers(0, 6, shape).astype(float),
    "outliers": lambda rng, shape: rng.standard_cauchy(shape) ** 3,
    "atom": lambda rng, shape: rng.normal(size=shape) * (rng.random((shape[0], 1)) < 0.4),
}
WEIGHTS = {
    "equal": lambda rng, n: 0.1,
    "spread": lambda rng, n: 10 ** rng.uniform(-2, 0, n) * rng.choice([-1, 1], n, p=[0.15, 0.85]),
    "cancelling": lambda rng, n: np.r_[
        np.full(60, 0.1), rng.choice([-0.1, 0.1], n - 60, p=[0.45, 0.55])
    ],
}


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from(sorted(SHAPES)),
    weighting=st.sampled_from(sorted(WEIGHTS)),
    features=st.integers(1, 9),
    n_data=st.integers(1, 90),
    n_reference=st.integers(420, 900),
    n_min=st.sampled_from([1, 5, 21]),
    max_fraction=st.sampled_from([0.05, 0.3, 1.0]),
)
def test_equals_brute_force(
    seed, shape, weighting, features, n_data, n_reference, n_min, max_fraction
):
    rng = np.random.default_rng(seed)
    data, reference = (SHAPES[shape](rng, (n, features)) for n in (n_data, n_reference))
    weights = WEIGHTS[weighting](rng, n_reference)
    scores = lsl.score(
        data, reference, weights, n_min=n_min, max_fraction=max_fraction, scaling=None
    )
    assert_scores(scores, brute_force(data, reference, weights, n_min, max_fraction))


@pytest.mark.parametrize("scaling", ["standard", "minmax"])
def test_scaling_is_fitted_on_the_reference_and_does_not_clip(scaling):
    rng = np.random.default_rng(1)
    reference = rng.exponential([1, 100, 0.01], (3000, 3))
    data = rng.exponential([4, 100, 0.01], (150, 3))
    unit = reference.std(axis=0) if scaling == "standard" else np.ptp(reference, axis=0)
    expected = brute_force(data / unit, reference / unit, 0.05, 21, 0.05)
    assert_scores(lsl.score(data, reference, 0.05, scaling=scaling), expected)


def test_quantile_scaling_keeps_events_beyond_the_reference_apart():
    reference = np.linspace(0, 1, 500) ** 3
    radii = lsl.score([2.0, 3.0], reference, scaling="quantile", n_b=1).radius
    assert radii.tolist() == pytest.approx([1, 2])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from(["normal", "grid"]),
    scaling=st.sampled_from(["standard", "minmax", "quantile"]),
    unit=st.floats(1e-6, 1e6),
)
def test_units_order_and_workers_change_nothing(seed, shape, scaling, unit):
    rng = np.random.default_rng(seed)
    data, reference = (SHAPES[shape](rng, (n, 2)) for n in (600, 2000))
    weights = WEIGHTS["spread"](rng, 2000)
    first = lsl.score(data, reference, weights, scaling=scaling, workers=1)
    rows, others = rng.permutation(600), rng.permutation(2000)
    second = lsl.score(
        data[rows] * [unit, 1],
        reference[others] * [unit, 1],
        weights[others],
        scaling=scaling,
        workers=3,
    )
    assert_scores(second, [first[name].to_numpy()[rows] for name in first.fields[:3]])


def test_fixed_n_b_and_curves_agree_with_the_maximum():
    rng = np.random.default_rng(2)
    data, reference = rng.normal(size=(200, 2)), rng.normal(size=(2000, 2))
    curves = lsl.rho_curves(data, reference, 0.1, rows=[3, 7])
    best, fixed = lsl.score(data, reference, 0.1), lsl.score(data, reference, 0.1, n_b=60)
    np.testing.assert_allclose(curves.rho.max(axis=1), best.rho_max[[3, 7]])
    np.testing.assert_allclose(curves.rho[:, curves.n_b == 60][:, 0], fixed.rho_max[[3, 7]])
    assert ak.all(fixed.n_b == 60)
    np.testing.assert_allclose(best.rho_max, (best.n_data - best.expected) / best.expected**0.5)


@pytest.mark.parametrize("weighting", ["equal", "spread"])
def test_large_spheres_equal_a_full_sort(weighting):
    rng = np.random.default_rng(4)
    data, reference = rng.exponential(size=(600, 3)), rng.exponential(size=(60_000, 3))
    arguments = (data, reference, WEIGHTS[weighting](rng, 60_000) / 10)
    curves = lsl.rho_curves(*arguments, rows=np.arange(30), max_fraction=0.6)
    scores = lsl.score(*arguments, max_fraction=0.6)
    np.testing.assert_allclose(scores.rho_max[:30], np.nanmax(curves.rho, axis=1), atol=1e-9)


def test_named_columns_are_matched_by_name():
    rng = np.random.default_rng(3)
    data, reference = rng.normal(size=(50, 2)), rng.normal(size=(500, 2))
    named = lsl.score(
        ak.zip({"b": data[:, 1], "a": data[:, 0], "run": np.ones(50)}),
        {"a": reference[:, 0], "b": reference[:, 1]},
        features=["a", "b"],
    )
    assert named.tolist() == lsl.score(data, reference).tolist()
