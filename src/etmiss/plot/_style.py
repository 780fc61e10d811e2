"""The look that all figures share. It applies while they are drawn, and leaves rcParams alone."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.pyplot as plt
import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Petroff's ten colours, which stay distinct with colour-vision deficiencies (arXiv:2107.02270).
COLOURS = (
    *("#3f90da", "#ffa90e", "#bd1f01", "#94a4a2", "#832db6"),
    *("#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd"),
)

_STYLE: list[Any] = [
    mplhep.style.ROOT,
    {
        "axes.labelsize": 14,
        "axes.linewidth": 1.1,
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.titlesize": 13,
        "figure.constrained_layout.use": True,
        "figure.figsize": (7, 5),
        # Named outright, since a generic family is looked up at saving, when the style has ended.
        "font.family": ["TeX Gyre Heros", "DejaVu Sans"],
        "font.size": 13,
        "legend.fontsize": 11,
        "legend.handlelength": 1.8,
        "legend.title_fontsize": 11,
        "mathtext.fontset": "dejavusans",
        "text.parse_math": True,
        "text.usetex": False,
        **{f"{axis}tick.labelsize": 12 for axis in "xy"},
        **{f"{axis}tick.major.size": 7 for axis in "xy"},
        **{f"{axis}tick.minor.size": 3.5 for axis in "xy"},
    },
]


def new_axes() -> Axes:
    """Styled axes on a figure that pyplot doesn't track, so it needs no display and no closing."""
    with plt.style.context(_STYLE):
        return Figure().add_subplot()


@contextmanager
def styled_axes(ax: Axes | None) -> Iterator[Axes]:
    """Draw in the shared style, on the given axes or on a new pyplot figure."""
    with plt.style.context(_STYLE):
        yield plt.figure().add_subplot() if ax is None else ax


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def add_headroom(ax: Axes, rows: int) -> None:
    """Extend the vertical axis, so that a legend of this many rows covers nothing."""
    scale = ax.yaxis.get_transform()
    bottom, top = scale.transform(np.array(ax.get_ylim()))
    top = bottom + (top - bottom) / max(0.96 - 0.06 * rows, 0.4)
    ax.set_ylim(*scale.inverted().transform(np.array([bottom, top])))


def literal(text: object, wrap: int | None = None) -> str:
    """A user's name as a label that matplotlib shows as it was typed, in lines of ``wrap``."""
    label = (textwrap.fill(str(text), wrap) if wrap else str(text)).replace("$", r"\$")
    # A legend leaves out labels that start with an underscore.
    return "\N{ZERO WIDTH SPACE}" + label if label.startswith("_") else label
