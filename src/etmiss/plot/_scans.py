"""Figures of the scans behind a limit and an interval."""

import numpy as np
from matplotlib.axes import Axes

from etmiss.plot._style import COLOURS, add_headroom, styled_axes
from etmiss.stats import Interval, UpperLimit

_AXIS = "Signal strength μ"
_ONE_SIGMA, _TWO_SIGMA = "#607641", "#f5bb54"


def cls_scan(limit: UpperLimit, *, ax: Axes | None = None) -> Axes:
    """Observed and expected CLs against μ, from a result of `etmiss.stats.upper_limit`."""
    mu, band = limit.scan.mu, limit.scan.expected.T
    with styled_axes(ax) as axes:
        if limit.scan.observed is not None:
            label = f"Observed: μ < {limit.observed:.3g}"
            axes.plot(mu, limit.scan.observed, color="black", linewidth=1.8, label=label)
        label = f"Expected for μ = 0: μ < {limit.expected[2]:.3g}"
        axes.plot(mu, band[2], color="black", linestyle="--", label=label)
        axes.fill_between(mu, band[1], band[3], color=_ONE_SIGMA, lw=0, zorder=0.2, label="±1σ")
        axes.fill_between(mu, band[0], band[4], color=_TWO_SIGMA, lw=0, zorder=0.1, label="±2σ")
        axes.axhline(1 - limit.cl, color=COLOURS[2], label=f"{100 * limit.cl:g}% CL")
        axes.set(xlim=(0, 1.15 * max(limit.observed or 0, *limit.expected)), ylim=(0, 1))
        axes.set(xlabel=_AXIS, ylabel="CLs")
        add_headroom(axes, rows=3)
        axes.set_yticks(np.linspace(0, 1, 6))
        axes.legend(loc="upper right", ncols=2)
    return axes


def likelihood_scan(interval: Interval, *, ax: Axes | None = None) -> Axes:
    """The profile likelihood against μ, from a result of `etmiss.stats.interval`."""
    scan, kind = interval.scan, "observed" if interval.kind == "observed" else "expected"
    with styled_axes(ax) as axes:
        if scan.observed is not None:
            axes.plot(scan.mu, scan.observed, color="black", linewidth=1.8, label="Observed")
        axes.plot(scan.mu, scan.expected, color=COLOURS[0], ls="--", label="Expected for μ = 1")
        label = f"{100 * interval.cl:g}% CL, {kind}: "
        label += f"{interval.lower:.3g} ≤ μ ≤ {interval.upper:.3g}"
        if (kappa := interval.coupling) is not None and interval.scaling is not None:
            label += f"\n{kappa.lower:.3g} ≤ κ ≤ {kappa.upper:.3g}, for {interval.scaling.formula}"
        axes.axvspan(interval.lower, interval.upper, color="0.9", lw=0, zorder=0, label=label)
        curve = scan.expected if scan.observed is None else scan.observed
        at_ends = np.interp([interval.lower, interval.upper], scan.mu, curve)
        axes.set(xlim=scan.mu[[0, -1]], ylim=(0, 2.5 * max(at_ends.max(), 1)))
        axes.set(xlabel=_AXIS, ylabel="−2 Δ log L")
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    return axes
