"""Figures of LSL scores and searches."""

from typing import Any

import numpy as np
from hist.intervals import poisson_interval
from matplotlib.axes import Axes

from etmiss.lsl import Combination, PaperScan, RhoCurves, SearchResult
from etmiss.plot._style import COLOURS, add_headroom, colour, literal, styled_axes

_MOST_LABELS = 10


def rho_distribution(scores: Any, *, bins: int = 40, ax: Axes | None = None) -> Axes:
    """ρ_max of the data, from `etmiss.lsl.score`, or with the null spaces' from a `PaperScan`."""
    scan = scores if isinstance(scores, PaperScan) else None
    rho = np.asarray((scan.scores if scan else scores).rho_max)
    both = np.r_[rho, scan.null_rho if scan else []]
    edges = np.histogram_bin_edges(both[np.isfinite(both)], bins)
    with styled_axes(ax) as axes:
        _data_points(axes, edges, np.histogram(rho, edges)[0])
        if scan:
            null = np.histogram(scan.null_rho, edges)[0] / scan.null_spaces
            axes.stairs(null, edges, fill=True, color=COLOURS[0], label="Null spaces, mean")
            axes.axvline(scan.cut, color=COLOURS[2], label=f"Best cut: ρ > {scan.cut:.2f}")
        axes.set(xlabel=r"$\rho_\mathrm{max}$", yscale="log", ylabel=_per_bin("Events", edges))
        add_headroom(axes, rows=3 if scan else 1)
        axes.legend(loc="upper right")
    return axes


def rho_curves(curves: RhoCurves, *, ax: Axes | None = None) -> Axes:
    """ρ against N_B for some data events, from `etmiss.lsl.rho_curves`."""
    with styled_axes(ax) as axes:
        for i, (row, rho) in enumerate(zip(curves.rows, curves.rho, strict=True)):
            axes.plot(curves.n_b, rho, color=colour(i), linewidth=1.2, label=f"Event {row}")
        axes.axhline(0, color="0.6", linewidth=0.8, zorder=0)
        axes.set(xlabel="$N_B$", ylabel="ρ")
        if len(curves.rows) <= _MOST_LABELS:
            add_headroom(axes, rows=-(-len(curves.rows) // 3))
            axes.legend(loc="upper left", ncols=3)
    return axes


def sigma_scan(scan: PaperScan, *, ax: Axes | None = None) -> Axes:
    """The paper's uncalibrated σ against the cut on ρ."""
    with styled_axes(ax) as axes:
        axes.step(scan.cuts, scan.sigma, where="post", color=COLOURS[0])
        axes.plot(scan.cut, scan.uncalibrated_sigma, "o", color=COLOURS[2])
        axes.set(xlabel="Cut on ρ", ylabel="Uncalibrated σ (not a significance)")
    return axes


def toy_distribution(
    result: SearchResult | Combination, *, bins: int = 40, ax: Axes | None = None
) -> Axes:
    """The statistic of the data among its background-only toys."""
    # A strong signal lies so far out that the toys would shrink to one bin.
    shown = min(result.statistic, 3 * result.toys.max() + 1)
    edges = np.linspace(0, 1.05 * max(result.toys.max(), shown, 0.1), bins + 1)
    label = (
        f"Data: T = {result.statistic:.3g}{' (off scale)' if shown < result.statistic else ''}, "
    )
    label += f"global p {'≤' if result.is_bound else '='} {result.p_value:.2g}"
    with styled_axes(ax) as axes:
        counts = np.histogram(result.toys, edges)[0]
        axes.stairs(counts, edges, fill=True, color=COLOURS[0], label="Background-only toys")
        axes.axvline(shown, ymax=0.8, color="black", linewidth=1.8, label=label)
        axes.set(xlabel="Statistic T", ylabel=_per_bin("Toys", edges), yscale="log")
        axes.set(xlim=edges[[0, -1]], ylim=(0.5, counts.max()))
        add_headroom(axes, rows=3)
        axes.legend(loc="upper right")
    return axes


def projection(
    result: SearchResult,
    feature: str,
    *,
    region: int | None = 0,
    bins: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """Data and fitted background along one feature.

    Parameters
    ----------
    region
        An index into ``result.regions``: the events within its radius in the other features are
        shown. ``None`` shows all events.
    """
    along = result.projection(feature, region, bins)
    edges, expected, error = along.edges, along.expected, along.expected_error
    with styled_axes(ax) as axes:
        _data_points(axes, edges, along.observed)
        axes.stairs(expected, edges, fill=True, color=COLOURS[0], label="Background, fitted")
        axes.stairs(
            expected + error,
            edges,
            baseline=expected - error,
            fill=True,
            color="black",
            alpha=0.2,
            linewidth=0,
            label="Simulation statistics",
        )
        if region is not None:
            found = result.regions[region]
            label = f"Region {region + 1}: {found.observed:,} observed, "
            label += f"{found.expected:,.1f} expected"
            low, high = found.low[feature], found.high[feature]
            axes.axvspan(low, high, color=COLOURS[1], alpha=0.3, zorder=0, label=label)
        axes.set(xlabel=literal(feature), ylabel=_per_bin("Events", edges), yscale="log")
        axes.set(xlim=edges[[0, -1]], ylim=(0.05, 2 * max(along.observed.max(), expected.max(), 1)))
        add_headroom(axes, rows=4)
        axes.legend(loc="upper right", frameon=True, framealpha=1, edgecolor="none")
    return axes


def _data_points(axes: Axes, edges: np.ndarray, counts: np.ndarray) -> None:
    middles, filled = (edges[1:] + edges[:-1]) / 2, counts > 0
    errors = np.abs(poisson_interval(counts[filled]) - counts[filled])
    axes.errorbar(middles[filled], counts[filled], errors, fmt="ko", markersize=4, label="Data")


def _per_bin(what: str, edges: np.ndarray) -> str:
    return f"{what} / {edges[1] - edges[0]:.2g}"
