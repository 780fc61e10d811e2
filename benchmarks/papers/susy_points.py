"""LSL at single signal points, and without a signal: the paper's Figures 1, 2 and 9."""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from susy_events import PAPER_LUMINOSITY, Events, backgrounds, joined, selected
from susy_methods import (
    Study,
    above_each_cut,
    best,
    expected,
    s_over_root_b,
    s_over_root_total,
    study,
)

from etmiss import lsl
from etmiss.plot._style import COLOURS

GMSB_POINT = "gmsb/M_1000TeV_Lambda_170TeV"
MSUGRA_POINT = "msugra/m0_1000_m12_900"
_GMSB_TITLE = "GMSB, Λ = 170 TeV, M = 1000 TeV; inclusive channel, 10 fb⁻¹"
_BLUE, _ORANGE, _RED = COLOURS[:3]
_EXPERIMENTS = 100
_REFERENCE_SHARE = 2 / 3  # of the tail slices but that of dijets


def rho_figure() -> Figure:
    """Figure 1: ρ against N_B in one experiment, and ρ_max over many."""
    point = study(GMSB_POINT, "inclusive", PAPER_LUMINOSITY)
    figure = Figure(figsize=(12, 4.8))
    left, right = figure.subplots(1, 2)
    random = np.random.default_rng(1)
    signal, null = point.signal.draw(random), point.null.draw(random)
    for label, data, centres, colour in (
        ("Signal events", np.vstack([signal, null]), len(signal), _RED),
        ("Background events, no signal present", null, len(null), _BLUE),
    ):
        rows = random.permutation(centres)[:100]
        curves = lsl.rho_curves(data, point.reference.points, point.reference.weights, rows=rows)
        low, median, high = np.quantile(curves.rho, [0.16, 0.5, 0.84], axis=0)
        left.fill_between(curves.n_b, low, high, color=colour, alpha=0.25, linewidth=0)
        left.plot(curves.n_b, median, color=colour, label=label)
    left.set(xlabel="$N_B$", ylabel="ρ", title="(a) Median and middle 68% of the events")
    left.set_ylim(top=1.25 * left.get_ylim()[1])
    left.legend(loc="upper right")

    with_signal = np.concatenate(point.rho(_EXPERIMENTS))
    without = replace(point, signal=point.signal.times(0)).rho(_EXPERIMENTS)[1]
    edges = np.arange(np.floor(without.min()), with_signal.max() + 1)
    for label, rho, style in (
        ("Background alone", without, {"color": _BLUE, "fill": True, "alpha": 0.6}),
        ("Background and signal", with_signal, {"color": _RED, "linewidth": 1.6}),
    ):
        right.stairs(np.histogram(rho, edges)[0] / _EXPERIMENTS, edges, label=label, **style)
    right.set(xlabel=r"$\rho_\mathrm{max}$", ylabel="Events / unit of ρ", yscale="log")
    right.set_title(f"(b) Mean of {_EXPERIMENTS} experiments")
    right.legend(loc="upper right")
    figure.suptitle(_GMSB_TITLE)
    return figure


def _independent_experiment(
    signal: Events, null: Events, random: np.random.Generator
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Data, and the null sample's other events as arguments of `lsl.paper_scan`."""
    drawn = random.random(len(null)) < null.weights
    rest = null[~drawn]
    data = np.vstack([signal.draw(random), null.points[drawn]])
    return data, {"null": rest.points, "null_weights": rest.weights / (1 - rest.weights)}


def _without_dijets() -> Study:
    """Step 9 takes the data and several null spaces from one sample, and dijets can't fill them."""
    point = study(GMSB_POINT, "inclusive", PAPER_LUMINOSITY)
    return Study(point.signal, *(s[s.process != "dijets"] for s in (point.reference, point.null)))


def n_b_figure() -> Figure:
    """Figure 2: each measure of significance at a fixed N_B, and with ρ_max."""
    point = _without_dijets()
    reference = point.reference.points, point.reference.weights
    sizes = [3, 5, 10, 21, 40, 60, 100, 200, 400, 800]

    def step_9(signal: Events, n_b: int | None) -> float:
        random = np.random.default_rng(1)
        drawn = (_independent_experiment(signal, point.null, random) for _ in range(15))
        scans = (lsl.paper_scan(data, *reference, n_b=n_b, **null) for data, null in drawn)
        return float(np.median([scan.uncalibrated_sigma for scan in scans]))

    def measures(n_b: int | None) -> list[float]:
        counts = above_each_cut(*point.rho(_EXPERIMENTS, n_b), _EXPERIMENTS)
        criteria = [each([best(counts, each)]) for each in (s_over_root_b, s_over_root_total)]
        return [step_9(point.signal, n_b), *criteria, step_9(point.signal.times(0), n_b)]

    labels = "Step-9 σ", "S/√B, at most S/2", "S/√(S+B)", "Step-9 σ without a signal"
    curves = np.transpose([measures(n_b) for n_b in sizes])
    figure = Figure(figsize=(10, 5))
    ax = figure.subplots()
    colours = _RED, _BLUE, _ORANGE, "0.45"
    for label, curve, with_max, colour in zip(labels, curves, measures(None), colours, strict=True):
        ax.plot(sizes, curve, "o-", color=colour, label=label, markersize=4)
        ax.axhline(with_max, color=colour, linestyle=":")
    ax.plot([], [], "k:", label=r"Each with $\rho_\mathrm{max}$")
    calibrated = expected(point, "fixed").significance
    ax.axhline(calibrated, color="k", linestyle="--", label="Calibrated, all spheres")
    ax.set(xlabel="$N_B$", ylabel="Significance, by each measure", xscale="log", yscale="log")
    ax.set_title(f"{_GMSB_TITLE}, without dijets")
    ax.set_yticks(ticks := [1, 2, 5, 10, 20, 50, 100, 200, 500], map(str, ticks))
    ax.xaxis.set_major_formatter("{x:g}")
    figure.legend(loc="outside right center")
    return figure


def false_alarms(experiments: int = 400) -> str:
    """How often background alone passes step 9's σ > 5, and the calibrated p ≤ 0.05.

    Each experiment deals all events anew into data, reference and null sample. With fixed samples,
    the rates would be those of one chance difference between them.
    """
    point = _without_dijets()
    pool = joined([point.reference.times(_REFERENCE_SHARE), point.null.times(1 - _REFERENCE_SHARE)])
    random = np.random.default_rng(2)
    step_9 = calibrated = 0
    for seed in range(experiments):
        is_reference = random.random(len(pool)) < _REFERENCE_SHARE
        reference = pool.points[is_reference], pool.weights[is_reference] / _REFERENCE_SHARE
        others = pool[~is_reference].times(1 / (1 - _REFERENCE_SHARE))
        data, null = _independent_experiment(point.signal.times(0), others, random)
        step_9 += lsl.paper_scan(data, *reference, **null).uncalibrated_sigma > 5
        result = lsl.search(data, *reference, normalisation="fixed", toys=99, seed=seed)
        calibrated += result.p_value <= 0.05
    return (
        f"Of {experiments} experiments without a signal, {step_9} have a step-9 σ above 5, and "
        f"{calibrated} a calibrated p of at most 0.05."
    )


def distortion_figure() -> Figure:
    """Figure 9: efficiency against purity of a cut on ρ_max, with a wrong simulation."""
    nominal = study(MSUGRA_POINT, "inclusive", PAPER_LUMINOSITY)
    lower = Study(
        selected(MSUGRA_POINT, "inclusive", 0.95).times(PAPER_LUMINOSITY),
        nominal.reference,
        backgrounds("inclusive", PAPER_LUMINOSITY, 0.95)[1],
    )
    less_top = np.where(nominal.reference.process == "ttbar", 0.9, 1.0)
    distortions = {
        "(a) Energies in the data lowered by 5%": lower,
        r"(b) $t\bar{t}$ in the reference lowered by 10%": replace(
            nominal, reference=nominal.reference.times(less_top)
        ),
    }
    figure = Figure(figsize=(12, 4.8))
    for ax, (title, distorted) in zip(figure.subplots(1, 2), distortions.items(), strict=True):
        for label, point, style in (("Nominal", nominal, "k-"), ("Distorted", distorted, "C2--")):
            s, b, _ = above_each_cut(*point.rho(_EXPERIMENTS), _EXPERIMENTS)
            shown = np.searchsorted(-s, -s[0] * np.linspace(1, 0.05, 39))
            label += f": {s[0]:.0f} signal and {b[0]:.0f} background events"
            ax.plot((s / (s + b))[shown], s[shown] / s[0], style, label=label)
        ax.set(xlabel="Purity", ylabel="Efficiency after the preselection", title=title)
        ax.set(xlim=(0, 1), ylim=(0, 1.25))
        ax.legend(loc="upper right")
    figure.suptitle("mSUGRA, $m_0$ = 1000 GeV, $m_{1/2}$ = 900 GeV; inclusive, 10 fb$^{-1}$")
    return figure
