"""Figures of the selected events: the cutflow and the matrix-element weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from etmiss.errors import InputError
from etmiss.plot._style import add_headroom, colour, literal, styled_axes
from etmiss.stats._checks import floats

# More numbers than this would overlap.
_MAX_LABELLED_BARS = 22


def cutflow(cutflows: Any, *, ax: Axes | None = None) -> Axes:
    """The weighted events that are left after each cut.

    Parameters
    ----------
    cutflows
        A cutflow, or a mapping from sample names to cutflows or to ``{step: yield}``.
    """
    named = cutflows if isinstance(cutflows, Mapping) else {"": cutflows}
    samples = {
        name: flow if isinstance(flow, Mapping) else {step.name: step.weight for step in flow.steps}
        for name, flow in named.items()
    }
    if not samples:
        raise InputError("there is no cutflow to draw")
    steps = list(dict.fromkeys(step for flow in samples.values() for step in flow))
    height = 0.8 / len(samples)
    with styled_axes(ax) as axes:
        for i, (name, flow) in enumerate(samples.items()):
            rows = np.array([steps.index(step) for step in flow]) - 0.4 + (i + 0.5) * height
            values = list(flow.values())
            bars = axes.barh(rows, values, height, color=colour(i), label=literal(name))
            if len(samples) * len(steps) <= _MAX_LABELLED_BARS:
                labels = [f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in values]
                axes.bar_label(bars, labels, padding=3, size=10)
        positive = [value for flow in samples.values() for value in flow.values() if value > 0]
        if positive:
            low, high = min(positive) / 5, max(positive)
            # The right end leaves room for the longest bar's label.
            axes.set_xlim(low, high * (high / low) ** 0.25)
            axes.set_xscale("log")
        axes.set_yticks(range(len(steps)), [literal(step, wrap=32) for step in steps])
        axes.set_ylim(len(steps) - 0.4, -0.6)
        axes.tick_params(axis="y", which="both", left=False, right=False)
        axes.set_xlabel("Events (weighted)")
        if any(samples):
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0)
    return axes


def weights(
    log_weights: Mapping[str, Any],
    event_weights: Mapping[str, Any] | None = None,
    *,
    hypothesis: str = "signal",
    bins: int = 40,
    ax: Axes | None = None,
) -> Axes:
    """The shape of one hypothesis's log weight in each sample.

    The legend gives the share of events without a solution. Events with invalid input are left out.

    Parameters
    ----------
    log_weights
        The ``log_weight`` of each event, by sample name.
    event_weights
        The events' own weights, for the samples that have them.
    hypothesis
        The name for the axis.
    """
    samples = {name: floats(f"log weights of {name!r}", x) for name, x in log_weights.items()}
    finite = [x[np.isfinite(x)] for x in samples.values()]
    # A few far-out events must not squeeze the rest. They go to the outer bins.
    ranges = [np.quantile(x, [0.002, 0.998]) for x in finite if len(x)]
    edges = np.histogram_bin_edges(np.ravel(ranges), bins)
    with styled_axes(ax) as axes:
        for i, (name, x) in enumerate(samples.items()):
            given = (event_weights or {}).get(name)
            own = floats(f"weights of {name!r}", 1 if given is None else given)
            if len(own) not in (1, len(x)):
                raise InputError(f"{name!r} has {len(x):,} events but {len(own):,} weights")
            own = np.where(np.isnan(x), 0, own)
            share, solved = own / (own.sum() or 1), x > -np.inf
            heights, _ = np.histogram(x[solved].clip(*edges[[0, -1]]), edges, weights=share[solved])
            unsolved = share[~solved].sum()
            note = f" ({unsolved:.1%} without a solution)" if unsolved else ""
            axes.stairs(heights, edges, color=colour(i), linewidth=1.8, label=literal(name) + note)
        axes.set(xlim=edges[[0, -1]], xlabel=f"log weight under {literal(hypothesis)}")
        axes.set_ylabel(f"Fraction of events / {edges[1] - edges[0]:.2g}")
        add_headroom(axes, rows=len(samples))
        axes.legend(loc="upper left")
    return axes
