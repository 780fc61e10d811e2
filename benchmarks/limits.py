"""Limits against pyhf's own, and figures against a bare histogram plot.

python benchmarks/limits.py              speed and agreement
python benchmarks/limits.py --coverage   coverage, in pseudo-experiments that pyhf draws
"""

import io
import sys
from functools import partial

import hist
import numpy as np
import pyhf
from _measure import duration, in_new_process, peak_megabytes, print_table, timed
from matplotlib.figure import Figure
from pyhf.infer.calculators import ToyCalculator
from pyhf.infer.intervals.upper_limits import upper_limit as pyhf_upper_limit
from sklearn.metrics import roc_curve

from etmiss import plot, stats


def events(size, seed):
    """Something like log χ of signal and background."""
    rng = np.random.default_rng(seed)
    return rng.normal(2, 1.5, size), rng.normal(0, 1.5, size)


def counting_model(bins, shapes=0, *, signal=100, background=5000, signal_staterror=False):
    """A model with staterror in each bin, and data drawn from its background."""
    rng = np.random.default_rng(bins)
    x = (np.arange(bins) + 0.5) / bins

    def template(shape, total):
        values = total * shape / shape.sum()
        filled = hist.Hist(hist.axis.Regular(bins, 0, 1), storage=hist.storage.Weight())
        filled[...] = np.c_[values, values * total / 20_000]
        return filled

    s, b = template(np.exp(2 * x), signal), template(np.exp(-3 * x), background)
    systematics = [stats.Normalisation("rate", 0.05, ["WW"])] if shapes else []
    for k in range(1, shapes + 1):
        varied = b.values() * (1 + 0.03 / k * np.cos(np.pi * k * x))
        systematics.append(stats.Shape(f"shape {k}", up={"WW": varied}))
    model = stats.model(s if signal_staterror else s.values(), {"WW": b}, systematics=systematics)
    return model, rng.poisson(b.values()).astype(float)


def limit_row(name, arguments, whole_scan):
    model, data = counting_model(**arguments)
    ours, limit = timed(partial(stats.upper_limit, model, data, toys=0), repeats=2)
    memory = f"{peak_megabytes():.0f} MB"
    start = name, model.config.npars, duration(ours)
    full = [*data, *model.config.auxdata]
    if whole_scan:
        theirs, (observed, expected) = timed(partial(pyhf_upper_limit, full, model))
        difference = np.abs(np.r_[limit.observed, limit.expected] / np.r_[observed, expected] - 1)
        note = f"{difference.max():.3%}"
        return *start, duration(theirs), f"{theirs / ours:.0f}", note, memory
    # pyhf's whole scan would take many minutes. It tests dozens of μ; this is one of them.
    theirs, cls = timed(partial(pyhf.infer.hypotest, limit.observed, full, model))
    note = f"{abs(cls / 0.05 - 1):.3%} in CLs"
    return *start, f"{duration(theirs)} for one μ", f"> {theirs / ours:.0f}", note, memory


def call_row(name, ours, baseline, theirs, times):
    """``theirs`` is one of the ``times`` equal parts of the baseline's work."""
    our_time, _ = timed(ours)
    memory = f"{peak_megabytes():.0f} MB"
    their_time = times * timed(theirs)[0]
    ratio = f"{their_time / our_time:.3g}"
    return name, duration(our_time), baseline, duration(their_time), ratio, memory


def minos_interval(data, model):
    pyhf.set_backend("numpy", "minuit")
    _, found = pyhf.infer.mle.fit(data, model, return_result_obj=True)
    found.minuit.minos("mu", cl=0.95)


def resampled_rocs(signal, background, count):
    values = np.r_[signal, background]
    labels = np.arange(len(values)) < len(signal)
    for drawn in np.random.default_rng(0).integers(len(values), size=(count, len(values))):
        roc_curve(labels[drawn], values[drawn])


def calls():
    model, data = counting_model(20)
    full = [*data, *model.config.auxdata]
    minos = partial(minos_interval, full, model)
    yield "interval, 20 bins", partial(stats.interval, model, data), "pyhf with MINOS", minos, 1
    ours = partial(stats.significance, model, data)
    q0 = partial(pyhf.infer.hypotest, 0, full, model, test_stat="q0")
    yield "significance, 20 bins", ours, "pyhf's hypotest", q0, 1

    model, data = counting_model(3, signal=3, background=8)
    ours = partial(stats.upper_limit, model, data, toys=10_000)
    # The toys alone: the rest of pyhf 0.7.6's toy-based hypotest fails with NumPy 2.4.
    calculator = ToyCalculator([*data, *model.config.auxdata], model, ntoys=25)
    toys = partial(calculator.distributions, 2, track_progress=False)
    yield "upper_limit, 10,000 toys", ours, "pyhf at one μ, scaled from 50 toys", toys, 200

    for function in (stats.separation, stats.expected_interval):
        for size in (100, 20_000, 200_000):
            drawn = events(size, seed=1)
            name, ours = f"{function.__name__}, {size:,} events", partial(function, *drawn)
            baseline = "200 resampled ROC curves in scikit-learn, scaled from 5"
            yield name, ours, baseline, partial(resampled_rocs, *drawn, 5), 40


def figure_rows():
    model, data = counting_model(20)
    signal, background = events(100_000, seed=2)

    def render(draw, new_axes=plot.new_axes):
        ax = new_axes()
        draw(ax=ax)
        ax.figure.savefig(io.BytesIO(), format="png")

    def plain_axes():
        return Figure((7, 5), layout="constrained").add_subplot()

    bare = stats.histogram(background, np.linspace(-5, 5, 21)).plot
    baseline, _ = timed(partial(render, bare, plain_axes), repeats=3)
    flows = {name: {f"cut {i}": 1e4 / 2**i for i in range(6)} for name in ("Higgs", "WW")}
    for draw, shown in (
        (plot.chi, stats.yields(model, data)),
        (plot.roc, stats.roc(signal, background)),
        (plot.weights, {"Higgs": signal, "WW": background}),
        (plot.cutflow, flows),
        (plot.cls_scan, stats.upper_limit(model, data)),
        (plot.likelihood_scan, stats.interval(model, data)),
    ):
        ours, _ = timed(partial(render, partial(draw, shown)), repeats=2)
        memory = f"{peak_megabytes():.0f} MB"
        yield draw.__name__, duration(ours), duration(baseline), f"{baseline / ours:.2f}", memory


def speed():
    models = [
        ("1 bin", {"bins": 1}, True),
        ("20 bins", {"bins": 20}, True),
        ("20 bins, 5 systematics", {"bins": 20, "shapes": 4}, True),
        ("50 bins, 11 systematics", {"bins": 50, "shapes": 10, "signal_staterror": True}, False),
    ]
    print_table(
        ["Limit with bands", "Parameters", "etmiss", "pyhf", "Ratio", "Difference", "Peak memory"],
        (in_new_process(limit_row, *each) for each in models),
    )
    print_table(
        ["Call", "etmiss", "Baseline", "Its time", "Ratio", "Peak memory"],
        (in_new_process(call_row, *each) for each in calls()),
    )
    print_table(["Figure, as PNG", "etmiss", "Hist.plot", "Ratio", "Peak memory"], figure_rows())


def coverage_row(name, model, mu, size, toys):
    truth = model.config.suggested_init()
    truth[model.config.poi_index] = mu
    np.random.seed(1)  # noqa: NPY002  pyhf draws from NumPy's global state
    experiments = model.make_pdf(np.array(truth)).sample((size,))
    intervals = [
        stats.interval(model, data, cl=0.9, toys=toys, seed=seed)
        for seed, data in enumerate(experiments)
    ]
    share = np.mean([found.lower <= mu <= found.upper for found in intervals])
    error = np.sqrt(share * (1 - share) / size)
    return name, mu, toys, size, f"{share:.1%} ± {error:.1%}"


def coverage():
    def with_rate(signal, background, size):
        systematics = [stats.Normalisation("rate", size, ["WW"])]
        return stats.model(signal, {"WW": background}, systematics=systematics)

    cases = [
        ("20 bins with staterror", counting_model(20)[0], 1, 400, 0),
        ("3 bins, 5% on b", with_rate([1, 4, 9], [400, 90, 30], 0.05), 0.3, 400, 0),
        ("s = 2, b = 1 ± 20%", with_rate([2], [1], 0.2), 1, 150, 500),
    ]
    header = ["Model", "True μ", "Toys", "Pseudo-experiments", "Coverage of the 90% interval"]
    print_table(header, (coverage_row(*case) for case in cases))


if __name__ == "__main__":
    coverage() if "--coverage" in sys.argv[1:] else speed()
