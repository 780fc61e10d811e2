import numpy as np
import pyhf
import pytest
from pyhf.infer.intervals.upper_limits import upper_limit as pyhf_upper_limit
from scipy.optimize import brentq
from scipy.stats import norm, poisson

from etmiss import stats
from etmiss.errors import FitError, InputError, LimitError


def one_bin(s, b):
    return stats.model([s], {"b": [b]})


def exact_limit(b, n):
    return brentq(lambda s: poisson.cdf(n, s + b) / poisson.cdf(n, b) - 0.05, 0, 100)


def test_equals_pyhf_upper_limit(template):
    model = stats.model([3, 10], {"b": template([80, 30], [20, 9])})
    observed, expected = pyhf_upper_limit([85, 27, *model.config.auxdata], model)
    limit = stats.upper_limit(model, [85, 27])
    assert limit.observed == pytest.approx(observed, rel=1e-3)
    assert limit.expected == pytest.approx(np.array(expected), rel=1e-3)


def test_pyhf_finds_the_level_at_each_limit_of_a_full_model(analysis, precise_pyhf):
    model, data = analysis
    full = [*data["control"], *data["e/μ"], *model.config.auxdata]
    limit = stats.upper_limit(model, data, cl=0.9)
    for curve, mu in enumerate([limit.observed, *limit.expected]):
        observed, band = precise_pyhf.infer.hypotest(mu, full, model, return_expected_set=True)
        assert [observed, *band][curve] == pytest.approx(0.1, rel=1e-3)


def test_takes_a_model_with_each_of_pyhfs_modifiers(precise_pyhf):
    def sample(name, data, **modifiers):
        listed = [{"name": kind, "type": kind, "data": x} for kind, x in modifiers.items()]
        return {"name": name, "data": data, "modifiers": listed}

    signal_region = [
        sample("s", [8, 14], normfactor=None, lumi=None),
        sample("a", [60, 30], shapesys=[6, 5], normsys={"lo": 0.9, "hi": 1.1}),
        sample(
            "b", [40, 20], staterror=[3, 0], histosys={"lo_data": [42, 17], "hi_data": [37, 22]}
        ),
        sample("c", [10, 5], shapefactor=None),
    ]
    control = [sample("c", [100, 70], shapefactor=None)]
    lumi = {"name": "lumi", "auxdata": [1], "sigmas": [0.04], "inits": [1], "bounds": [[0.5, 2]]}
    channels = [{"name": "cr", "samples": control}, {"name": "sr", "samples": signal_region}]
    model = pyhf.Model({"channels": channels, "parameters": [lumi]}, poi_name="normfactor")
    data = [110, 64, 115, 61, *model.config.auxdata]
    limit = stats.upper_limit(model, data)
    assert precise_pyhf.infer.hypotest(limit.observed, data, model) == pytest.approx(0.05, rel=1e-3)


def test_refuses_pyhf_models_that_it_would_get_wrong():
    spec = pyhf.simplemodels.correlated_background([5], [50], [60], [45]).spec
    linear = {"histosys": {"interpcode": "code0"}, "normsys": {"interpcode": "code4"}}
    with pytest.raises(InputError, match="interpolation codes"):
        stats.upper_limit(pyhf.Model(spec, poi_name="mu", modifier_settings=linear))
    with pytest.raises(InputError, match="batch_size"):
        stats.upper_limit(pyhf.Model(spec, poi_name="mu", batch_size=2))
    with pytest.raises(InputError, match="bin 1 of channel 'singlechannel'"):
        stats.upper_limit(pyhf.simplemodels.uncorrelated_background([5, 2], [50, 0], [5, 0]))


def test_finds_the_lower_of_two_minima(precise_pyhf):
    # Both variations raise the first bin, so the excess there can be fitted on either side.
    shape = stats.Shape("lopsided", up={"b": [1150, 510, 100]}, down={"b": [1100, 400, 100]})
    model = stats.model([0, 0, 20], {"b": [1000, 500, 100]}, systematics=[shape])
    data = [1140, 440, 110, 0]

    def best(mu):
        fit = precise_pyhf.infer.mle.fixed_poi_fit
        return min(
            fit(mu, data, model, init_pars=[alpha, mu], return_fitted_val=True)[1]
            for alpha in (-1.0, 1.0)
        )

    found = stats.interval(model, data)
    mu, t = found.scan.mu[-1], found.scan.observed[-1]
    assert t == pytest.approx(best(mu) - best(found.best), abs=1e-4)


def test_a_lower_level_gives_a_lower_limit():
    at_90, at_95 = (stats.upper_limit(one_bin(10, 50), [50], cl=cl).observed for cl in (0.9, 0.95))
    assert at_90 < at_95
    # For data equal to the background, CLs = 2 Φ(−√q).
    q = 2 * (10 * at_90 - 50 * np.log1p(10 * at_90 / 50))
    assert 2 * norm.sf(np.sqrt(q)) == pytest.approx(0.1, rel=1e-5)


@pytest.mark.parametrize("s", [0.5, 1e-9, 1e9])
def test_the_range_of_mu_widens_by_itself(s):
    limit = stats.upper_limit(one_bin(s, 100), [100])
    assert limit.observed * s == pytest.approx(41.8 * 0.5, rel=1e-3)


def test_an_excess_of_very_many_sigma():
    limit = stats.upper_limit(one_bin(1, 1e8), [2e9])
    assert limit.observed == pytest.approx(1.9e9 + 1.645 * np.sqrt(2e9), rel=1e-7)


@pytest.mark.parametrize(("b", "n"), [(0.5, 0), (3, 0), (3, 3), (1, 6)])
def test_low_counts_use_toys_and_match_the_poisson_sum(b, n):
    limit = stats.upper_limit(one_bin(1, b), [n])
    assert limit.toys == 10_000
    assert limit.observed == pytest.approx(exact_limit(b, n), rel=0.02)
    counts = poisson.ppf(norm.cdf([-2, -1, 0, 1, 2]), b)
    assert limit.expected == pytest.approx([exact_limit(b, k) for k in counts], rel=0.02)


def test_toys_agree_with_the_formulae_at_high_counts():
    systematics = [stats.Normalisation("rate", 0.03, ["b"])]
    model = stats.model([10, 40], {"b": [2000, 500]}, systematics=systematics)
    formulae, toys = (stats.upper_limit(model, [2030, 515], toys=n) for n in (None, 10_000))
    assert formulae.toys == 0
    assert toys.observed == pytest.approx(formulae.observed, rel=0.03)
    assert toys.expected == pytest.approx(formulae.expected, rel=0.05)


def test_toys_depend_on_the_seed_alone():
    first, again, other = (stats.upper_limit(one_bin(1, 3), [3], seed=x) for x in (1, 1, 2))
    assert first == again != other


def test_without_data_the_result_is_expected_and_says_so():
    limit = stats.upper_limit(one_bin(10, 50))
    assert (limit.kind, limit.observed, limit.coupling.observed) == ("expected", None, None)
    assert limit.expected == pytest.approx(stats.upper_limit(one_bin(10, 50), [50]).expected)
    assert "expected result" in repr(limit)


def test_nothing_blind_depends_on_the_signal_like_bins():
    model = stats.model([0, 1, 30], {"b": [1000, 300, 40]}, free=["b"])

    def everything(data):
        results = [
            function(model, data, blind=True)
            for function in (stats.upper_limit, stats.interval, stats.significance)
        ]
        results.append(stats.yields(model, data, blind=True)["main"])
        return [x.to_dict() for x in results], dict(stats.workspace(model, data, blind=True))

    assert everything([1100, 320, 40]) == everything([1100, 320, 400])
    assert everything([1100, 320, 40]) != everything([1500, 320, 40])


def test_a_signal_that_may_vanish_has_no_limit(template):
    with pytest.raises(FitError, match="let it vanish"):
        stats.upper_limit(stats.model(template([5], [25]), {"b": [50]}), [50])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"cl": 95}, InputError, "between 0 and 1"),
        ({"toys": 10**9}, LimitError, "limit of 1,000,000"),
        ({"toys": 5}, InputError, "at least 100"),
        ({"seed": -1}, InputError, "seed"),
        ({"scaling": "widht"}, InputError, "did you mean 'width'"),
        ({"data": [-1]}, InputError, "negative in bin 0"),
        ({"data": [np.nan]}, InputError, "nan in bin 0"),
        ({"data": [1, 2]}, InputError, "2 bins"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        stats.upper_limit(one_bin(10, 50), **arguments)


def test_too_many_toys_for_a_large_model_are_refused():
    with pytest.raises(LimitError, match="limit of 50,000,000"):
        stats.upper_limit(stats.model([1] * 100, {"b": [50] * 100}), toys=1_000_000)
