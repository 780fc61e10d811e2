import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from etmiss import lsl
from etmiss.errors import EtmissWarning

RNG = np.random.default_rng(0)
REFERENCE, SIGNAL = RNG.exponential(size=3000), RNG.normal(3, 0.2, 2000)


def expected(events, weights=0.1, **options):
    return lsl.expected_significance(
        SIGNAL, REFERENCE, weights, signal_weights=events / 2000, **options
    )


def test_injection_agrees_with_independent_experiments():
    def significance(seed):
        rng = np.random.default_rng([1, seed])
        data = np.r_[rng.exponential(size=rng.poisson(300)), rng.normal(3, 0.2, rng.poisson(24))]
        result = lsl.search(data, rng.exponential(size=3000), toys=320, max_regions=0)
        return (result.extrapolation or result).significance

    result = expected(24, experiments=100)
    assert result.significance == pytest.approx(
        np.median(list(map(significance, range(100)))), abs=0.5
    )
    assert result.band[0] < result.significance < result.band[1]
    assert json.loads(json.dumps(result.to_dict()))["experiments"] == 100


@pytest.mark.parametrize("weights", [0.1, 2.0, RNG.choice([-0.15, 0.15], 3000, p=[0.15, 0.85])])
def test_no_signal_gives_no_significance(weights):
    significances = expected(1e-6, weights, experiments=100).significances
    assert 0.1 < np.mean(significances > 0.674) < 0.4


def test_the_discovery_luminosity_gives_five_sigma():
    factor = lsl.discovery_luminosity(SIGNAL, REFERENCE, 0.1, signal_weights=0.008, experiments=20)
    assert 2 < factor < 20
    result = expected(16, luminosity=factor, experiments=20)
    assert result.significance == pytest.approx(5, abs=0.5)
    assert result.is_extrapolated


def test_a_signal_sample_that_is_used_up_says_so():
    few = {"signal": SIGNAL[:4], "reference": REFERENCE, "weights": 0.1, "experiments": 5}
    with pytest.warns(EtmissWarning, match="lower bound"):
        result = lsl.expected_significance(**few, signal_weights=10)
    assert "at least" in repr(result)
    assert result.significance < 2
    with pytest.warns(EtmissWarning, match="as far as these simulated samples reach"):
        assert lsl.discovery_luminosity(**few, signal_weights=0.5) == np.inf


def test_executors_change_nothing_and_channels_combine():
    alone = expected(24, experiments=20, workers=1)
    with ThreadPoolExecutor(3) as pool:
        assert expected(24, experiments=20, executor=pool).significances.tolist() == list(
            alone.significances
        )
    other = lsl.expected_significance(
        SIGNAL, RNG.exponential(size=3000), 0.1, signal_weights=0.012, experiments=20
    )
    both = lsl.combine({"a": alone, "b": other})
    assert both.significance > max(alone.significance, other.significance)
    assert not np.array_equal(alone.statistics, other.statistics)
