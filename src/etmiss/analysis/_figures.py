"""Which figures a run gets."""

import functools
import io
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from etmiss import plot
from etmiss.analysis._headlines import of_channel
from etmiss.analysis._limit import LimitResult
from etmiss.analysis._samples import SampleResult
from etmiss.analysis._search import LslResult
from etmiss.analysis.results import Results

_DOTS_PER_INCH = 130
_MAX_PROJECTIONS = 8


class Figure(NamedTuple):
    """A rendered figure."""

    name: str
    caption: str
    png: bytes


# A name, a caption, and a function of `ax`.
_Plan = tuple[str, str, Callable[..., Any]]


def figures(results: Results) -> list[Figure]:
    """Render every figure that the results allow."""
    plans = [
        *(_limit(results.limit) if results.limit else ()),
        *(_weights(results) if results.config.mem else ()),
        *(_lsl(results.lsl) if results.lsl else ()),
    ]
    cutflows = {name: _yields_after_cuts(sample) for name, sample in results.samples.items()}
    plans.append(("cutflow", "Yields after each cut", functools.partial(plot.cutflow, cutflows)))
    return [Figure(name, caption, _png(draw)) for name, caption, draw in plans]


def _yields_after_cuts(sample: SampleResult) -> dict[str, float]:
    """A lone channel's cuts follow on from the shared ones. Several would branch."""
    steps = list(sample.cutflow.steps)
    if len(sample.channels) == 1:
        (channel,) = sample.channels.values()
        steps += channel.steps[1:]
    return {step.name: step.weight for step in steps}


def _png(draw: Callable[..., Any]) -> bytes:
    ax, image = plot.new_axes(), io.BytesIO()
    draw(ax=ax)
    ax.figure.savefig(image, format="png", dpi=_DOTS_PER_INCH)  # type: ignore[union-attr]
    return image.getvalue()


def _limit(limit: LimitResult) -> Iterator[_Plan]:
    for name, yields in limit.yields.items():
        yield (
            of_channel("chi" if name in limit.separation else "yields", name, limit.yields),
            of_channel("The bins of the fit, before fitting", name, limit.yields),
            functools.partial(plot.chi, yields),
        )
    if curves := {name: separation.roc for name, separation in limit.separation.items()}:
        shown = curves if len(curves) > 1 else {"log χ": next(iter(curves.values()))}
        yield "roc", "What each cut on log χ keeps", functools.partial(plot.roc, shown)
    yield "cls", "CLs scan for the upper limit", functools.partial(plot.cls_scan, limit.upper_limit)
    yield (
        "likelihood",
        "Profile likelihood, with the interval",
        functools.partial(plot.likelihood_scan, limit.interval),
    )


def _weights(results: Results) -> Iterator[_Plan]:
    events = {name: sample.events for name, sample in results.samples.items()}
    weights = {name: columns["weight"] for name, columns in events.items()}
    for column in next(iter(events.values()), {}):
        if column.startswith("mem_") and column.endswith("_log_weight"):
            hypothesis = column.removeprefix("mem_").removesuffix("_log_weight")
            values = {name: columns[column] for name, columns in events.items()}
            yield (
                f"weights: {hypothesis}",
                f"Matrix-element weights under the {hypothesis} hypothesis",
                functools.partial(plot.weights, values, weights, hypothesis=hypothesis),
            )


def _lsl(lsl: LslResult) -> Iterator[_Plan]:
    if lsl.combined:
        draw = functools.partial(plot.toy_distribution, lsl.combined)
        yield "toys combined", "LSL statistic of all channels, among background-only toys", draw
    for name, channel in lsl.channels.items():
        plans: list[_Plan] = []
        if channel.scores is not None:
            draw = functools.partial(plot.rho_distribution, channel.paper_scan or channel.scores)
            plans.append(("rho", "LSL score of each data event", draw))
        if channel.paper_scan:
            draw = functools.partial(plot.sigma_scan, channel.paper_scan)
            plans.append(("paper scan", "The paper's scan over the cut on ρ", draw))
        if search := channel.search:
            draw = functools.partial(plot.toy_distribution, search)
            plans.append(("toys", "LSL statistic of the data, among background-only toys", draw))
            for feature in search.features[:_MAX_PROJECTIONS] if search.regions else ():
                draw = functools.partial(plot.projection, search, feature)
                plans.append((f"region: {feature}", f"The first LSL region, along {feature}", draw))
        for stem, caption, function in plans:
            yield (
                of_channel(stem, name, lsl.channels),
                of_channel(caption, name, lsl.channels),
                function,
            )
