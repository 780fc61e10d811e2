import io
from xml.etree import ElementTree

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest

from etmiss import plot, stats
from etmiss.errors import InputError

# Broken mathtext, with the first character by which a legend would hide it.
NAME = r"_$\bad{$ <b>"
EDGES = [0, 1, 3, 10]


def fill(counts):
    return stats.histogram([-np.inf, 0, 1, 3], EDGES, counts, label=f"{NAME} [GeV]")


MODEL = stats.model(
    fill([0, 1, 5, 30]),
    {NAME: fill([900, 300, 80, 20]), "top": fill([50, 9, 3, 1])},
    staterror=False,
)
DATA = fill([940, 320, 85, 49])
FIGURES = {
    "chi": lambda **ax: plot.chi(stats.yields(MODEL, DATA), **ax),
    "roc": lambda **ax: plot.roc({NAME: stats.roc([1, np.inf], [-np.inf, 2])}, **ax),
    "cutflow": lambda **ax: plot.cutflow({NAME: {"all": 10, NAME: 0}}, **ax),
    "weights": lambda **ax: plot.weights({NAME: [1, 2, -np.inf]}, hypothesis=NAME, **ax),
    "cls_scan": lambda **ax: plot.cls_scan(stats.upper_limit(MODEL, DATA), **ax),
    "likelihood_scan": lambda **ax: plot.likelihood_scan(stats.interval(MODEL, DATA), **ax),
}


def drawn_text(ax):
    image = io.BytesIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(image, format="svg")
    texts = ElementTree.fromstring(image.getvalue()).findall(".//{*}text")
    return ["".join(text.itertext()).replace("\N{ZERO WIDTH SPACE}", "") for text in texts]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FIGURES)
def test_draws_inside_the_given_axes_figure_and_changes_nothing_else(name):
    settings, figures = dict(mpl.rcParams), plt.get_fignums()
    ax = plot.new_axes()
    assert FIGURES[name](ax=ax) is ax
    ax.figure.savefig(io.BytesIO(), format="png")
    for x, y in ax.figure.get_tightbbox().corners():
        assert ax.figure.bbox_inches.padded(0.02).contains(x, y)
    assert dict(mpl.rcParams) == settings
    assert plt.get_fignums() == figures


@pytest.mark.parametrize(
    ("name", "times"), [("chi", 2), ("roc", 1), ("cutflow", 2), ("weights", 2)]
)
def test_users_names_stay_text(name, times):
    assert sum(NAME in text for text in drawn_text(FIGURES[name](ax=plot.new_axes()))) == times


def test_without_axes_pyplot_gets_a_new_figure():
    ax = FIGURES["roc"]()
    assert ax.figure is plt.gcf()
    plt.close(ax.figure)


def test_chi_shows_the_stack_the_data_and_their_ratio():
    ax, ratio = FIGURES["chi"](ax=plot.new_axes()).figure.axes
    assert ax.patches[-1].get_data().values == pytest.approx([950, 310, 88, 51])
    assert ax.containers[0][0].get_ydata().tolist() == [940, 320, 85, 49]
    expected = [940 / 950, 320 / 309, 85 / 83, 49 / 21]
    assert ratio.containers[0][0].get_ydata().tolist() == pytest.approx(expected)
    assert [label.get_text() for label in ratio.get_xticklabels()] == ["0", "1", "3", "10"]


def test_blinded_data_leave_no_trace():
    def pixels(last):
        yields, image = stats.yields(MODEL, fill([940, 320, 85, last]), blind=True), io.BytesIO()
        plot.chi(yields, ax=plot.new_axes()).figure.savefig(image, format="raw")
        return image.getvalue()

    assert pixels(0) == pixels(50_000)


def test_chi_needs_one_channel_and_a_subplot():
    table = stats.yields(MODEL, DATA)["main"]
    with pytest.raises(InputError, match="choose one of the channels"):
        plot.chi({"ee": table, "μμ": table})
    with pytest.raises(InputError, match="ratio=False"):
        plot.chi(table, ax=mpl.figure.Figure().add_axes((0, 0, 1, 1)))


def test_expected_scans_claim_no_observation():
    for draw, infer in ((plot.cls_scan, stats.upper_limit), (plot.likelihood_scan, stats.interval)):
        text = " ".join(drawn_text(draw(infer(MODEL), ax=plot.new_axes()))).lower()
        assert "expected" in text
        assert "observed" not in text


def test_weights_count_unsolved_events_and_leave_out_invalid_ones():
    samples = {"WW": [1, 2, -np.inf, np.nan], "none": [-np.inf]}
    ax = plot.weights(samples, {"WW": [1, 2, 1, 50]}, ax=plot.new_axes())
    assert ax.patches[0].get_data().values.sum() == pytest.approx(0.75)
    assert "WW (25.0% without a solution)" in drawn_text(ax)
