"""Table 1, Figures 2–4 and the limit on g_HWW of arXiv:1712.03266, beside our other methods."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import matplotlib.pyplot as plt
import numpy as np
from _measure import ROOT, print_table
from _mem_events import dimuons
from hww_discriminants import FOLDS, OTHERS, boosted_trees, chi

import etmiss
from etmiss import kinematics, plot, stats

LUMINOSITY = 30_000  # pb⁻¹
SMEARINGS = {"true MET": 0.0, "10% smearing": 0.1}
CEILING = "Boosted trees that also see χ"
PAPER_YIELDS = 327, 11_451
# Signal and background after the veto of zero weights, χ > 10 and χ > 31.
PAPER_TABLE = {
    "true MET": [(299, 3724), (262, 2200), (118, 808)],
    "10% smearing": [(294, 3742), (256, 2204), (114, 811)],
}


def own_yield(sample, selected):
    files = etmiss.io.inspect_all(ROOT / "data" / f"hww_{sample}.root")
    return selected * LUMINOSITY * etmiss.io.cross_section(files) / etmiss.io.sum_of_weights(files)


def maxima(samples):
    """log χ and both log weights."""
    fits = [chi("maximum", events) for events in samples]
    columns = [(fit.log_chi, fit.signal.log_weight, fit.backgrounds.ww.log_weight) for fit in fits]
    return [np.column_stack([x.to_numpy() for x in each]) for each in columns]


def compute(samples, resolution, out, resume):
    """Arrays by name, each as a pair for the signal and the background sample."""
    samples = [(visible, kinematics.smear_met(met, resolution)) for visible, met in samples]
    scores = {}

    def trees_with_chi(samples):
        return boosted_trees(samples, [scores["Integral"], scores["Integral, analytic recoil"]])

    for name, method in {"Maximum": maxima, **OTHERS, CEILING: trees_with_chi}.items():
        file = out / f"{name}, {resolution}.npz"
        if not (resume and file.exists()):
            np.savez(file, *method(samples))
        scores[name] = list(np.load(file).values())
    columns = zip(*(fits.T for fits in scores["Maximum"]), strict=True)
    return scores | dict(zip(("Maximum", "higgs_ww", "ww"), columns, strict=True))


def table_1(results):
    """χ has no natural unit, so our cuts keep the same share of the signal as the paper's."""

    def cells(s, b):
        return f"{s:.0f}", f"{b:.0f}", f"{s / np.sqrt(b):.2f}"

    yield "Basic selection", *cells(*PAPER_YIELDS) * 2
    for smearing, rows in PAPER_TABLE.items():
        scores = results[smearing]["Maximum"]
        for label, paper in zip(("w ≠ 0", "χ > 10", "χ > 31"), rows, strict=True):
            if label == "w ≠ 0":
                kept = [np.isfinite(score).mean() for score in scores]
            else:
                cut = np.quantile(scores[0], 1 - paper[0] / PAPER_YIELDS[0], method="lower")
                kept = [(score > cut).mean() for score in scores]
            yield f"{label}, {smearing}", *cells(*paper), *cells(*np.multiply(kept, PAPER_YIELDS))


def comparison(results, yields):
    for smearing, scores in results.items():
        for name in ("Maximum", *OTHERS, CEILING):
            weights = [total / len(x) for total, x in zip(yields, scores[name], strict=True)]
            found = stats.separation(*scores[name], *weights, folds=FOLDS)
            bins = [-0.5, 0.5, 1.5] if name == "Cuts" else 20
            g = stats.expected_interval(*scores[name], *weights, bins=bins).coupling
            kept = "" if name == "Cuts" else f"{found.background_kept:.1%}"
            error = max(g.lower.error, g.upper.error)
            interval = f"{g.lower.value:.3f} to {g.upper.value:.3f} (± {error:.4f})"
            yield smearing, name, f"{found.significance:.2f}", kept, interval


def draw(results, out):
    scores, names = results["true MET"], ("H → WW", "qq̄ → WW")
    figure, axes = plt.subplots(2, 2, figsize=(13, 9), layout="constrained")
    for ax, key in zip(axes.flat, ("higgs_ww", "ww", "Maximum"), strict=False):
        plot.weights(dict(zip(names, scores[key], strict=True)), hypothesis=key, ax=ax)
    axes[1, 0].set_xlabel("log χ by the maximum")
    curves = {f"Maximum, {key}": results[key]["Maximum"] for key in SMEARINGS}
    curves |= {
        key: scores[key] for key in ("Integral", "Integral, analytic recoil", "Boosted trees")
    }
    ax = plot.roc({name: stats.roc(*pair) for name, pair in curves.items()}, ax=axes[1, 1])
    ax.plot(*np.divide(PAPER_TABLE["true MET"], PAPER_YIELDS).T, "ko", label="The paper's Table 1")
    ax.lines[0].remove()
    ax.set_ylim(0, 0.5)
    ax.legend(loc="upper left", frameon=False)
    figure.savefig(out / "hww.png", dpi=75)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "hww")
    parser.add_argument("--resume", action="store_true", help="keep the scores that are in --out")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    samples = {name: dimuons(name) for name in ("signal", "background")}
    sizes = [len(met) for _, met in samples.values()]
    results = {
        smearing: compute(samples.values(), resolution, arguments.out, arguments.resume)
        for smearing, resolution in SMEARINGS.items()
    }
    print(f"{sizes[0]:,} signal and {sizes[1]:,} background events.\n")
    print_table(["Cut", "Paper: s", "b", "s/√b", "Our maximum: s", "b", "s/√b"], table_1(results))
    for yields in (PAPER_YIELDS, list(map(own_yield, samples, sizes))):
        print(f"For {yields[0]:,.0f} signal and {yields[1]:,.0f} background events:\n")
        header = ["MET", "Method", "Best s/√b", "Background at 80% signal", "g/g_SM, 95% CL"]
        print_table(header, comparison(results, yields))
    draw(results, arguments.out)


if __name__ == "__main__":
    main()
