import io

import numpy as np
import pytest

from etmiss import lsl, plot
from etmiss.errors import InputError

NAME = r"_$\bad{$ <b>"


@pytest.fixture(scope="module")
def samples():
    rng = np.random.default_rng(0)
    data, reference, null = (rng.normal(size=(n, 2)) for n in (200, 1000, 400))
    data[:40] = rng.normal(2.5, 0.1, (40, 2))
    return data, reference, null


def drawn(function, *arguments, **options):
    ax = plot.new_axes()
    assert function(*arguments, **options, ax=ax) is ax
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    return ax


def test_search_figures(samples):
    result = lsl.search(*samples[:2], toys=64, features=[NAME, "y"])
    legend = drawn(plot.toy_distribution, result).get_legend()
    assert "off scale" in legend.get_texts()[1].get_text()
    drawn(plot.projection, result, NAME)
    assert drawn(plot.projection, result, "y", region=None).lines[0].get_ydata().sum() == 200
    with pytest.raises(InputError, match="unknown feature"):
        plot.projection(result, "z")


def test_score_figures(samples):
    data, reference, null = samples
    scan = lsl.paper_scan(data, reference, 0.2, null=null)
    for scores in (scan, scan.scores):
        assert drawn(plot.rho_distribution, scores).lines[0].get_ydata().sum() == 200
    assert drawn(plot.sigma_scan, scan).lines[0].get_ydata().max() == scan.uncalibrated_sigma
    curves = lsl.rho_curves(data, reference, 0.2, rows=[0, 100])
    np.testing.assert_array_equal(
        drawn(plot.rho_curves, curves).lines[1].get_ydata(), curves.rho[1]
    )
