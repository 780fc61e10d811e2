import numpy as np
import pytest
from scipy.stats import norm, poisson

from etmiss import stats


def test_equals_pyhf(analysis, precise_pyhf):
    model, data = analysis
    full = [*data["control"], *data["e/μ"], *model.config.auxdata]
    p, median = precise_pyhf.infer.hypotest(0, full, model, test_stat="q0", return_expected=True)
    found = stats.significance(model, data)
    assert found.p_value == pytest.approx(p, rel=1e-3)
    assert (found.observed, found.expected) == pytest.approx(norm.isf([p, median]), rel=1e-3)


@pytest.mark.parametrize("n", [3, 9])
def test_toys_reach_far_into_the_poisson_tail(n):
    found = stats.significance(stats.model([5], {"b": [0.5]}), [n])
    assert found.toys
    assert found.p_value == pytest.approx(poisson.sf(n - 1, 0.5), rel=0.1)


def test_a_p_value_that_underflows_keeps_its_significance():
    found = stats.significance(stats.model([1e4], {"b": [1e4]}), [2e4])
    assert found.observed == pytest.approx(np.sqrt(2 * (2e4 * np.log(2) - 1e4)))


def test_a_deficit_has_no_significance():
    assert stats.significance(stats.model([10], {"b": [100]}), [70]).observed == 0
