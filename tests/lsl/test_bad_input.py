import numpy as np
import pytest

from etmiss import lsl
from etmiss.errors import InputError, LimitError

RNG = np.random.default_rng(0)
DATA, REFERENCE, NULL = (RNG.normal(size=(n, 2)) for n in (100, 1000, 1000))


def changed(sample, where, value):
    sample = sample.copy()
    sample[where] = value
    return sample


def named(sample, *names):
    return dict(zip(names, sample.T, strict=True))


def paper_scan(data, reference, weights=0.1, **options):
    return lsl.paper_scan(data, reference, weights, null=NULL, **options)


@pytest.mark.parametrize("function", [lsl.score, lsl.search, paper_scan])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reference": changed(REFERENCE, np.s_[:, 1], 3)}, "'x1' is constant"),
        ({"data": changed(DATA, (7, 0), np.nan)}, "'x0' of data is NaN.*row 7"),
        ({"reference": changed(REFERENCE, (2, 1), -np.inf)}, "'x1' of the reference.*infinite"),
        ({"data": np.ma.masked_greater(DATA, 1)}, "of data is NaN, missing"),
        ({"data": DATA[:, :1]}, "columns don't match"),
        ({"data": named(DATA, "a", "b"), "reference": named(REFERENCE, "a", "c")}, "don't match"),
        ({"data": DATA[:0]}, "data is empty"),
        ({"reference": REFERENCE[:0]}, "reference is empty"),
        ({"n_min": 1001}, "too small for n_min=1001"),
        ({"weights": np.ones(5)}, "one for each of its 1,000 events"),
        ({"weights": -1}, "no yield"),
        ({"weights": np.nan}, "weights of the reference hold NaN"),
        ({"scaling": "robust"}, "scaling must be"),
        ({"data": np.ones((5, 40)), "reference": np.ones((5, 40))}, "limit of 32"),
        ({"workers": 0}, "workers must be"),
    ],
)
def test_bad_samples_are_named(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(**{"data": DATA, "reference": REFERENCE} | arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"toys": 0}, "toys must be"),
        ({"seed": None}, "seed must be"),
        ({"normalisation": "floating"}, "normalisation must be"),
        ({"normalisation": -0.1}, "normalisation must be"),
        ({"repeats": True}, "repeats must be"),
        ({"processes": ["a"]}, "processes must label"),
        ({"null_weights": 0.1}, "without a null sample"),
        ({"null": NULL, "normalisation": "fixed"}, "needs null_weights"),
        ({"systematics": {"top": lsl.Variation(rate=0.1, process="tt")}}, "unknown process 'tt'"),
        ({"systematics": {"jes": lsl.Variation(down=REFERENCE)}}, "'jes' needs"),
        ({"systematics": {"jes": lsl.Variation(up=DATA[:, 0])}}, "'jes' .up. has 1"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        lsl.search(DATA, REFERENCE, **options)


def test_too_many_toys_are_refused():
    with pytest.raises(LimitError, match="limit of 10,000,000"):
        lsl.search(DATA, REFERENCE, toys=10**9)


COUNTS = RNG.poisson(5, (300, 2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": np.vstack([DATA, DATA])}, "every event of data is duplicated 2 times"),
        ({"data": np.vstack([DATA, DATA[:5]])}, "data has 5 duplicated"),
        ({"data": np.vstack([DATA, DATA[[0] * 5]])}, "data has 5 duplicated"),
        ({"reference": np.vstack([REFERENCE, REFERENCE[:400]])}, "reference has 400 duplicated"),
        ({"data": np.vstack([DATA, REFERENCE[:30]])}, "data and the reference overlap in 30"),
        ({"null": REFERENCE[:500]}, "reference and the null sample overlap"),
        ({"data": np.vstack([COUNTS] * 2), "reference": RNG.poisson(5, (3000, 2))}, "duplicated"),
    ],
)
def test_copies_are_refused_unless_allowed(arguments, message):
    arguments = {"data": DATA, "reference": REFERENCE, "toys": 1} | arguments
    with pytest.raises(InputError, match=message):
        lsl.search(**arguments)
    assert lsl.search(**arguments, repeats="allow").p_value in (0.5, 1)


@pytest.mark.parametrize("decimals", range(5))
@pytest.mark.parametrize("features", [1, 2])
def test_rounded_features_are_no_copies(decimals, features):
    rng = np.random.default_rng([decimals, features])
    data, reference = (rng.exponential(size=(n, features)).round(decimals) for n in (400, 4000))
    assert lsl.search(data, reference, toys=199).p_value > 0.005


@pytest.mark.parametrize("events", [1, 2, 5])
def test_a_few_data_events_are_no_discovery(events):
    assert lsl.search(DATA[:events], REFERENCE, toys=99).p_value > 0.05
