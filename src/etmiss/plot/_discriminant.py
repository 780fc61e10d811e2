"""Figures of a discriminant: its distribution and its ROC curve."""

import math
from collections.abc import Mapping

import numpy as np
from hist.intervals import poisson_interval
from matplotlib.axes import Axes

from etmiss.errors import InputError
from etmiss.plot._style import COLOURS, add_headroom, colour, literal, styled_axes
from etmiss.stats import Roc, Yields
from etmiss.stats._checks import Floats

_SIGNAL_COLOUR = COLOURS[2]
_BACKGROUND_COLOURS = [each for each in COLOURS if each != _SIGNAL_COLOUR]


def chi(
    yields: Yields | Mapping[str, Yields],
    *,
    log: bool = True,
    ratio: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The stacked backgrounds and signal of one channel, with the data.

    The bins are drawn equally wide, as the fit sees them, and the ticks give their edges.

    Parameters
    ----------
    yields
        One channel of `etmiss.stats.yields`.
    log
        Use a logarithmic axis for the events.
    ratio
        Where there are data, give the bottom of the subplot to their ratio to the background.
    """
    if isinstance(yields, Mapping):
        if len(yields) != 1:
            raise InputError(f"choose one of the channels {list(yields)} to draw")
        (yields,) = yields.values()
    with styled_axes(ax) as axes:
        total = _draw_stack(axes, yields)
        _draw_error(axes, total, yields.error)
        _draw_data(axes, yields, per=np.ones_like(total))
        axes.set_ylabel("Events / bin")
        if log:
            seen = total if yields.data is None else np.append(total, yields.data[yields.data > 0])
            highest = max(seen.max(), (total + yields.signal + yields.error).max())
            axes.set(ylim=(seen.min() / 4, highest * 1.5), yscale="log")
        else:
            axes.set_ylim(bottom=0)
        _mark_bins(axes, yields)
        has_ratio = ratio and yields.data is not None and not yields.blinded.all()
        _label_bins(_ratio_panel(axes, yields, total) if has_ratio else axes, yields)
        handles, labels = axes.get_legend_handles_labels()
        add_headroom(axes, rows=math.ceil(len(handles) / 2) + has_ratio)
        axes.legend(handles[::-1], labels[::-1], loc="upper right", ncols=2)
    return axes


def _draw_stack(ax: Axes, yields: Yields) -> Floats:
    """Returns the total background."""
    total = np.zeros_like(yields.signal)
    # The smallest background goes at the bottom, where a logarithmic axis still shows it.
    for i, (name, counts) in sorted(
        enumerate(yields.backgrounds.items()), key=lambda x: x[1][1].sum()
    ):
        shade = _BACKGROUND_COLOURS[i % len(_BACKGROUND_COLOURS)]
        ax.stairs(total + counts, baseline=total, fill=True, color=shade, label=literal(name))
        total = total + counts
    if yields.signal.any():
        top = total + yields.signal
        ax.stairs(top, baseline=total, fill=True, color=_SIGNAL_COLOUR, label="Signal (μ = 1)")
    return total


def _draw_error(ax: Axes, centre: Floats, error: Floats) -> None:
    if error.any():
        ax.stairs(
            centre + error,
            baseline=centre - error,
            fill=True,
            facecolor="none",
            edgecolor="0.25",
            hatch="/////",
            linewidth=0,
            label="Background error",
        )


def _draw_data(ax: Axes, yields: Yields, per: Floats) -> None:
    if yields.data is not None and not yields.blinded.all():
        shown = np.flatnonzero(~yields.blinded)
        counts = yields.data[shown]
        heights, errors = (
            counts / per[shown],
            np.abs(poisson_interval(counts) - counts) / per[shown],
        )
        ax.errorbar(shown + 0.5, heights, errors, fmt="o", color="black", ms=4, lw=1, label="Data")


def _ratio_panel(ax: Axes, yields: Yields, background: Floats) -> Axes:
    if (place := ax.get_subplotspec()) is None:
        raise InputError("the ratio panel needs axes that are a subplot; pass ratio=False")
    grid = place.subgridspec(2, 1, height_ratios=(3, 1), hspace=0.05)
    ax.set_subplotspec(grid[0])
    ax.tick_params(labelbottom=False)
    panel = ax.figure.add_subplot(grid[1], sharex=ax)
    panel.axhline(1, color="0.4", linewidth=1)
    _draw_error(panel, np.ones_like(background), yields.error / background)
    if yields.signal.any():
        panel.stairs(1 + yields.signal / background, baseline=None, color=_SIGNAL_COLOUR, lw=1.5)
    _draw_data(panel, yields, per=background)
    panel.set_ylabel("Data / bkg.", loc="center")
    panel.margins(y=0.12)
    panel.use_sticky_edges = False
    panel.locator_params(axis="y", nbins=4)
    return panel


def _mark_bins(ax: Axes, yields: Yields) -> None:
    for n, i in enumerate(np.flatnonzero(yields.blinded).tolist()):
        label = None if n else "Blinded"
        ax.axvspan(i, i + 1, ymax=0.7, color="0.9", linewidth=0, zorder=0, label=label)
    if yields.has_control:
        ax.axvline(1, ymax=0.7, color="black", linestyle=":", linewidth=1)
        place = ax.get_xaxis_transform()
        ax.text(0.5, 0.05, "control bin", transform=place, rotation=90, ha="center", size=11)


def _label_bins(ax: Axes, yields: Yields) -> None:
    first, end = int(yields.has_control), len(yields.edges)
    ticks = np.arange(first, end, math.ceil((end - first) / 8))
    values = yields.edges[ticks]
    digits = 3
    while digits < 17 and len({f"{x:.{digits}g}" for x in values}) < len(values):
        digits += 1
    labels = [f"{x:.{digits}g}".replace("inf", "∞").replace("-", "−") for x in values]
    ax.set_xticks(ticks, labels)
    ax.set_xticks(range(end), minor=True)
    widths = np.diff(yields.edges[first:])
    note = "" if np.allclose(widths, widths[0]) else " (bins drawn equally wide)"
    ax.set(xlim=(0, end - 1), xlabel=literal(yields.label) + note)


def roc(curves: Roc | Mapping[str, Roc], *, ax: Axes | None = None) -> Axes:
    """Background efficiency against signal efficiency.

    Parameters
    ----------
    curves
        A result of `etmiss.stats.roc`, or several by name.
    """
    named = curves if isinstance(curves, Mapping) else {"": curves}
    with styled_axes(ax) as axes:
        axes.plot([0, 1], [0, 1], color="0.6", linestyle=":", label="No separation")
        for i, (name, curve) in enumerate(named.items()):
            area = f"area {curve.area:.3f}"
            axes.plot(
                np.r_[0, curve.signal_efficiency],
                np.r_[0, curve.background_efficiency],
                color=colour(i),
                linewidth=1.8,
                label=f"{literal(name)} ({area})" if name else area.capitalize(),
            )
        axes.set(
            xlim=(0, 1), ylim=(0, 1), xlabel="Signal efficiency", ylabel="Background efficiency"
        )
        axes.grid(color="0.85")
        axes.legend(loc="upper left")
    return axes
