"""Figures of a discriminant: its distribution and its ROC curve."""

import math
from collections.abc import Mapping

import numpy as np
from hist.intervals import poisson_interval
from matplotlib.axes import Axes

from etmiss.errors import InputError
from etmiss.plot._style import COLOURS, add_headroom, colour, literal, styled_axes
from etmiss.stats import Roc, Yields

_SIGNAL_COLOUR = COLOURS[2]
_BACKGROUND_COLOURS = [each for each in COLOURS if each != _SIGNAL_COLOUR]


def chi(yields: Yields | Mapping[str, Yields], *, log: bool = True, ax: Axes | None = None) -> Axes:
    """The stacked backgrounds and signal of one channel, with the data.

    The bins are drawn equally wide, as the fit sees them, and the ticks give their edges.

    Parameters
    ----------
    yields
        One channel of `etmiss.stats.yields`.
    log
        Use a logarithmic axis for the events.
    """
    if isinstance(yields, Mapping):
        if len(yields) != 1:
            raise InputError(f"choose one of the channels {list(yields)} to draw")
        (yields,) = yields.values()
    edges = np.arange(len(yields.edges))
    with styled_axes(ax) as axes:
        total = np.zeros_like(yields.signal)
        # The smallest background goes at the bottom, where a logarithmic axis still shows it.
        layers = sorted(enumerate(yields.backgrounds.items()), key=lambda x: x[1][1].sum())
        for i, (name, counts) in layers:
            shade = _BACKGROUND_COLOURS[i % len(_BACKGROUND_COLOURS)]
            top, label = total + counts, literal(name)
            axes.stairs(top, edges, baseline=total, fill=True, color=shade, label=label)
            total = top
        if yields.signal.any():
            top = total + yields.signal
            axes.stairs(top, edges, baseline=total, fill=True, color=_SIGNAL_COLOUR, label="Signal")
        if yields.error.any():
            axes.stairs(
                total + yields.error,
                edges,
                baseline=total - yields.error,
                fill=True,
                facecolor="none",
                edgecolor="0.25",
                hatch="/////",
                linewidth=0,
                label="Background error",
            )
        _draw_data(axes, yields)
        _label_bins(axes, yields)
        axes.set_ylabel("Events / bin")
        if log:
            seen = total if yields.data is None else np.append(total, yields.data[yields.data > 0])
            highest = max(seen.max(), (total + yields.signal + yields.error).max())
            axes.set(ylim=(seen.min() / 4, highest * 1.5), yscale="log")
        else:
            axes.set_ylim(bottom=0)
        handles, labels = axes.get_legend_handles_labels()
        add_headroom(axes, rows=math.ceil(len(handles) / 2))
        axes.legend(handles[::-1], labels[::-1], loc="upper right", ncols=2)
    return axes


def _draw_data(ax: Axes, yields: Yields) -> None:
    for n, i in enumerate(np.flatnonzero(yields.blinded).tolist()):
        label = None if n else "Blinded"
        ax.axvspan(i, i + 1, ymax=0.78, color="0.9", linewidth=0, zorder=0, label=label)
    if yields.data is not None and not yields.blinded.all():
        shown = np.flatnonzero(~yields.blinded)
        counts = yields.data[shown]
        errors = np.abs(poisson_interval(counts) - counts)
        ax.errorbar(shown + 0.5, counts, errors, fmt="o", color="black", ms=4, lw=1, label="Data")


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
    ax.set(xlim=(0, end - 1), xlabel=literal(yields.label))
    if yields.has_control:
        ax.axvline(1, ymax=0.75, color="black", linestyle=":", linewidth=1)
        place = ax.get_xaxis_transform()
        ax.text(0.5, 0.05, "control bin", transform=place, rotation=90, ha="center", size=11)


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
