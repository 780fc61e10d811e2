"""The discovery reach over the three models' grids: the paper's Figures 3 to 8."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from susy_checks import Table
from susy_events import PAPER_LUMINOSITY, SAMPLES
from susy_methods import Score, score
from tqdm import tqdm

from etmiss.plot._style import COLOURS

DISCOVERY = 5.0
LUMINOSITIES = (1, 10, 100)
CRITERIA = {
    "S/√B": "S/√B > 5 and S > 10",
    "S/√(S+B)": "S/√(S+B) > 5",
    "calibrated": "Calibrated significance > 5σ",
}
CHANNELS = {
    "inclusive": "inclusive",
    "zero_lepton": "0 leptons",
    "one_lepton": "1 lepton",
    "combined": "combined",
}
_MEASURES = [
    *((method, criterion) for criterion in CRITERIA for method in ("LSL", "cuts")),
    ("LSL, free normalisation", "calibrated"),
]
_LINES = {"LSL": "-", "LSL, free normalisation": ":", "cuts": "--"}


@dataclass(frozen=True)
class Model:
    """A grid of spectra. The reach is the largest `y` that is discovered at each `x`."""

    folder: str
    title: str
    x: str
    y: str
    unit: str
    typical_x: int

    @property
    def points(self) -> dict[tuple[int, int], str]:
        """The name of each sample, by its x and y."""
        paths = (SAMPLES / self.folder).glob("*.root")
        named = {f"{self.folder}/{p.stem}": re.findall(r"_(\d+)", p.stem) for p in paths}
        return dict(sorted(((int(x), int(y)), name) for name, (x, y) in named.items()))


MSUGRA = Model("msugra", "mSUGRA", "$m_0$ [GeV]", "$m_{1/2}$", "GeV", 1000)
AMSB = Model("amsb", "AMSB", "$m_0$ [GeV]", "$m_{3/2}$", "TeV", 1500)
GMSB = Model("gmsb", "GMSB", "$M$ [TeV]", "Λ", "TeV", 1000)
MODELS = (MSUGRA, AMSB, GMSB)


class Contour(NamedTuple):
    model: Model
    luminosity: int
    channel: str
    method: str
    criterion: str


class Reach(NamedTuple):
    """`beyond` is 1 if the reach is above the grid and −1 if below; `y` is then the grid's edge."""

    y: float
    beyond: int
    is_limited: bool

    def __str__(self) -> str:
        sign = {1: "> ", 0: "", -1: "< "}[self.beyond]
        return f"{sign}{round(self.y, -1 if self.y > 400 else 0):.0f}{'†' * self.is_limited}"


Contours = Mapping[Contour, Mapping[int, Reach]]


def crossing(ys: Sequence[int], score_at: Callable[[int], Score]) -> Reach:
    """The largest y with a score of 5, taking log(1 + score) as linear between grid points."""
    found = (i for i in reversed(range(len(ys))) if score_at(ys[i]).value >= DISCOVERY)
    missed = next(found, -1) + 1
    if missed in (0, len(ys)):
        edge, beyond = (ys[-1], 1) if missed else (ys[0], -1)
        return Reach(edge, beyond, score_at(edge).is_limited)
    pair = ys[missed], ys[missed - 1]
    values, limited = zip(*map(score_at, pair), strict=True)
    return Reach(float(np.interp(np.log1p(DISCOVERY), np.log1p(values), pair)), 0, any(limited))


def reach(contour: Contour, x: int) -> Reach:
    column = {y: name for (at, y), name in contour.model.points.items() if at == x}
    return crossing(list(column), lambda y: score(column[y], *contour[1:]))


def all_contours() -> Contours:
    """Each model in the inclusive channel at each luminosity, and mSUGRA in the other channels."""
    cases = [(model, luminosity, "inclusive") for model in MODELS for luminosity in LUMINOSITIES]
    cases[3:3] = [(MSUGRA, PAPER_LUMINOSITY, name) for name in CHANNELS if name != "inclusive"]
    wanted = [Contour(*case, *measure) for case in cases for measure in _MEASURES]
    return {
        contour: {x: reach(contour, x) for x in sorted({x for x, _ in contour.model.points})}
        for contour in tqdm(wanted, unit="contour", disable=None)
    }


def table(contours: Contours) -> Table:
    """The reach at one x of each model."""
    header = ["Model", "Channel", "fb⁻¹", *(f"{name}: {method}" for method, name in _MEASURES)]
    rows = []
    for model, luminosity, channel in dict.fromkeys(key[:3] for key in contours):
        cells = [
            contours[Contour(model, luminosity, channel, *c)][model.typical_x] for c in _MEASURES
        ]
        rows.append([model.title, CHANNELS[channel], str(luminosity), *map(str, cells)])
    return header, rows


def ratios(contours: Contours) -> Table:
    """LSL's reach over that of the cuts: the median and range, where both are inside the grid."""
    found: dict[tuple[str, int], dict[str, list[float]]] = {}
    for key, contour in contours.items():
        if key.method == "LSL":
            pairs = zip(
                contour.values(), contours[key._replace(method="cuts")].values(), strict=True
            )
            row = found.setdefault((CHANNELS[key.channel], key.luminosity), {})
            values = row.setdefault(key.criterion, [])
            values += [ours.y / cuts.y for ours, cuts in pairs if not (ours.beyond or cuts.beyond)]
    rows = [
        [channel, str(luminosity)]
        + [f"{np.median(r):.2f} ({min(r):.2f}–{max(r):.2f})" for r in row.values()]
        for (channel, luminosity), row in found.items()
    ]
    return ["Channel", "fb⁻¹", *CRITERIA], rows


def reach_figure(
    contours: Contours, model: Model, luminosities: Sequence[int], channels: Sequence[str]
) -> Figure:
    """A row for each channel and a column for each criterion."""
    figure = Figure(figsize=(13, 1.2 + 3.6 * len(channels)))
    grid = figure.subplots(len(channels), len(CRITERIA), sharex=True, sharey=True, squeeze=False)
    several = len(luminosities) > 1
    methods = ["LSL", "cuts"] if several else list(_LINES)

    def colour(luminosity: int, method: str) -> str:
        return COLOURS[LUMINOSITIES.index(luminosity) if several else 2 * (method == "cuts")]

    for row, channel in zip(grid, channels, strict=True):
        for ax, criterion in zip(row, CRITERIA, strict=True):
            ax.plot(*zip(*model.points, strict=True), ".", color="0.75", markersize=4)
            for key, contour in contours.items():
                wanted = key.luminosity in luminosities and key.method in methods
                if wanted and (key.model, key.channel, key.criterion) == (
                    model,
                    channel,
                    criterion,
                ):
                    _draw(ax, contour, colour(key.luminosity, key.method), _LINES[key.method])
            ax.set(xlabel=model.x, ylabel=f"{model.y} [{model.unit}]")
            ax.set_title(f"{CHANNELS[channel]}: " * (len(channels) > 1) + CRITERIA[criterion])
            ax.label_outer()

    names = {"cuts": "Optimised cuts"}
    legend = {
        names.get(method, method): {
            "ls": _LINES[method],
            "c": "k" if several else colour(0, method),
        }
        for method in methods
    }
    for luminosity in luminosities if several else ():
        label = f"{luminosity} fb⁻¹{', projection' * (luminosity > PAPER_LUMINOSITY)}"
        legend[label] = {"c": colour(luminosity, ""), "lw": 5}
    marker = {"ls": "", "c": "k"}
    legend["Limited by simulation"] = marker | {"marker": "o", "mfc": "white"}
    legend["Above or below the grid"] = marker | {"marker": "^"}
    handles = [Line2D([], [], label=label, **style) for label, style in legend.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    title = [model.title, "14 TeV"]
    title += [f"{CHANNELS[channels[0]]} channel"] * (len(channels) == 1)
    title += [f"{luminosities[0]} fb⁻¹"] * (not several)
    figure.suptitle(", ".join(title) + ": discovered below the lines")
    return figure


def _draw(ax: Axes, contour: Mapping[int, Reach], colour: str, line: str) -> None:
    inside = [np.nan if reach.beyond else reach.y for reach in contour.values()]
    ax.plot(list(contour), inside, line, color=colour)
    for x, reach in contour.items():
        marker = {1: "^", 0: "o", -1: "v"}[reach.beyond]
        face = "white" if reach.is_limited else colour
        ax.plot(x, reach.y, marker, color=colour, mfc=face, markersize=8 if reach.beyond else 6)
