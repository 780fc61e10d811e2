import hist
import numpy as np
import pyhf
import pytest

from etmiss import stats


@pytest.fixture(scope="session")
def template():
    def make(values, variances=None, *, underflow=None, flow=True):
        axis = hist.axis.Regular(len(values), 0, 1, flow=flow)
        filled = hist.Hist(axis, storage=hist.storage.Weight())
        filled[...] = np.c_[values, np.zeros(len(values)) if variances is None else variances]
        if underflow is not None:
            filled[hist.underflow] = underflow, 0
        return filled

    return make


@pytest.fixture(scope="session")
def analysis(template):
    """A model with every feature, and its data."""
    model = stats.model(
        signal={"e/μ": template([4, 12, 25], [0.2, 0.5, 1])},
        backgrounds={
            "WW": {"e/μ": template([300, 120, 40], [60, 30, 12]), "control": template([200], [9])},
            "top": {"e/μ": template([90, 20, 5], [20, 6, 2]), "control": template([900], [80])},
        },
        systematics=[
            stats.Normalisation("luminosity", 0.03),
            stats.Normalisation("theory", (0.9, 1.15), samples=["WW"], channels=["e/μ"]),
            stats.Shape(
                "scale",
                up={"WW": {"e/μ": [295, 126, 45]}, "signal": {"e/μ": [3.5, 12, 27]}},
                down={"WW": {"e/μ": [308, 116, 37]}, "signal": {"e/μ": [4.4, 12, 24]}},
            ),
        ],
        free=["top"],
    )
    return model, {"e/μ": [402, 161, 63], "control": [1180]}


@pytest.fixture
def precise_pyhf():
    backend = pyhf.get_backend()
    pyhf.set_backend("numpy", pyhf.optimize.scipy_optimizer(tolerance=1e-10))
    yield pyhf
    pyhf.set_backend(*backend)
