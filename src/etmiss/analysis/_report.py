"""The results as HTML: a summary for Jupyter, and a report that needs no other file."""

import base64
import functools
import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import jinja2

from etmiss.analysis import _summary
from etmiss.analysis._headlines import headlines
from etmiss.analysis.results import Results, versions
from etmiss.selection import Step

if TYPE_CHECKING:
    from etmiss.analysis._figures import Figure


def summary_html(results: Results) -> str:
    """The headlines and their tables."""
    return _render("summary", results)


def report_html(results: Results, figures: Sequence["Figure"]) -> str:
    """A whole page: the result first, then cutflows, plots and settings."""
    return _render(
        "report",
        results,
        cutflows=_cutflows(results),
        images=[(figure.caption, base64.b64encode(figure.png).decode()) for figure in figures],
        settings=_flattened(results.config.model_dump(mode="json", exclude_unset=True)),
        versions=versions(),
        amount=_summary.amount,
    )


def _render(template: str, results: Results, **more: Any) -> str:
    return (
        _environment()
        .get_template(f"{template}.html.jinja")
        .render(
            results=results,
            title=_summary.title(results),
            headlines=list(headlines(results)),
            sections=list(_summary.sections(results)),
            **more,
        )
    )


@functools.cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("etmiss.analysis"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )


def _cutflows(results: Results) -> Iterator[tuple[str, list[tuple[Step, ...]]]]:
    """The shared cuts and then each channel's, as rows with a step of every sample."""
    samples = list(results.samples.values())
    yield "", list(zip(*(sample.cutflow.steps for sample in samples), strict=True))
    for channel in samples[0].channels:
        steps = (sample.channels[channel].steps[1:] for sample in samples)
        method, _, name = channel.partition(" ")
        heading = "For the limit" if method == "limit" else "For LSL"
        is_alone = sum(other.startswith(method) for other in samples[0].channels) == 1
        yield heading if is_alone else f"{heading}: {name}", list(zip(*steps, strict=True))


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield (
                prefix + key,
                value if isinstance(value, str) else json.dumps(value, ensure_ascii=False),
            )
