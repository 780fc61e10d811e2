import json
from xml.etree import ElementTree

import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter

from etmiss import stats

NAME = "<b>W & Z</b>"
EVENTS = np.r_[np.arange(50.0) + 20, np.inf], np.r_[np.arange(50.0), -np.inf]


def model():
    return stats.model([0.5, 1], {NAME: [100, 90]})


@pytest.mark.parametrize(
    "make",
    [
        lambda: stats.upper_limit(model(), [100, 95], scaling="width"),
        lambda: stats.upper_limit(model(), scaling=None),
        lambda: stats.interval(model(), [100, 95]),
        lambda: stats.significance(model(), [100, 95]),
        lambda: stats.yields(model(), [100, 95], blind=True)["main"],
        lambda: stats.roc(*EVENTS),
        lambda: stats.separation(*EVENTS, bootstrap=0),
        lambda: stats.expected_interval(*EVENTS, bootstrap=5),
    ],
)
def test_jupyter_shows_the_words_of_the_text_and_json_is_strict(make):
    result = make()
    shown, _ = DisplayFormatter().format(result)
    table = ElementTree.fromstring(shown["text/html"])
    assert " ".join(table.itertext()).split() == shown["text/plain"].split()
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()


def test_an_estimate_is_rounded_by_its_error():
    assert str(stats.Estimate(1.22456, 0.00238)) == "1.2246 ± 0.0024"
    assert f"{stats.Estimate(0.165, 0.003):.1%}" == "16.5% ± 0.3%"
    assert str(stats.Estimate(6.03, np.nan)) == "6.03"
