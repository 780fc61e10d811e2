"""The results in words and small tables, for the terminal, Jupyter and the report alike."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from etmiss import mem
from etmiss.analysis._headlines import headlines, median_significance, of_channel
from etmiss.analysis._search import ChannelSearch
from etmiss.analysis.results import Results
from etmiss.stats._display import Rows


class Listing(NamedTuple):
    """Rows of text. The first holds the column names, if ``header``."""

    rows: Rows
    header: bool = True

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in self.rows)


class Section(NamedTuple):
    """A title, with listings and with results that display themselves."""

    title: str
    parts: list[Any]


def title(results: Results) -> str:
    """The config's title and luminosity."""
    luminosity = results.config.luminosity
    return results.config.title + (f", {luminosity:g} fb⁻¹" if luminosity else "")


def sections(results: Results) -> Iterator[Section]:
    """The numbers behind the headlines."""
    if limit := results.limit:
        yield Section("Limits", [limit.upper_limit, limit.interval, limit.significance])
        if ideal := limit.without_staterror:
            yield Section("Without simulation statistics", [ideal.upper_limit, ideal.interval])
        for name, separation in limit.separation.items():
            yield Section(of_channel("Cut on log χ", name, limit.yields), [separation])
    if lsl := results.lsl:
        for name, channel in lsl.channels.items():
            parts = [_lsl_listing(results, channel)]
            parts += [_regions(channel.search)] if channel.search and channel.search.regions else []
            yield Section(of_channel("LSL", name, lsl.channels), parts)
    yield Section("Samples", _sample_listings(results))


def as_text(results: Results) -> str:
    """The summary that ``etmiss run`` prints."""
    found = Listing([*headlines(results)], header=False)
    return "\n\n".join(filter(None, map(str, [title(results), found, *_sample_listings(results)])))


def amount(events: float) -> str:
    """A yield, with at least three digits."""
    return f"{events:,.1f}" if abs(events) >= 10 else f"{events:.3g}"


def _lsl_listing(results: Results, channel: ChannelSearch) -> Listing:
    rows: Rows = []
    if search := channel.search:
        rows.append(("search", search._headline()))
        rows.append(("fitted normalisation", f"{search.normalisation:.3f}"))
        rows += [(f"pull of {name}", f"{pull:+.2f}σ") for name, pull in search.pulls.items()]
    if channel.scores is not None:
        rows.append(("events scored", f"{len(channel.scores):,}"))
        rows.append(("largest ρ (no significance)", f"{channel.largest_rho:.2f}"))
    if channel.injected:
        rows.append(("of them injected signal", f"{channel.injected:,}"))
    if channel.paper_scan:
        rows.append(
            ("the paper's σ (uncalibrated)", f"{channel.paper_scan.uncalibrated_sigma:.1f}")
        )
    if channel.expected:
        rows.append(("expected", median_significance(channel.expected)))
    if (factor := channel.discovery_luminosity) is not None:
        now = results.config.luminosity
        needed = f"{factor * now:.3g} fb⁻¹" if now else f"{factor:.3g} times this one"
        rows.append(("luminosity for 5σ", needed if np.isfinite(factor) else "out of reach"))
    return Listing(rows, header=False)


def _regions(search: Any) -> Listing:
    rows: Rows = [("region", "observed", "expected", "local σ (not global)", *search.features)]
    for rank, region in enumerate(search.regions, start=1):
        expected = f"{amount(region.expected)} ± {region.expected_error:.2g}"
        ranges = (f"{region.low[name]:.4g} to {region.high[name]:.4g}" for name in search.features)
        local = f"{region.local_significance:.1f}"
        rows.append((f"{rank}", f"{region.observed:,}", expected, local, *ranges))
    return Listing(rows)


def _sample_listings(results: Results) -> list[Listing]:
    return [_samples(results), *([_statuses(results)] if results.config.mem else [])]


def _samples(results: Results) -> Listing:
    rows: Rows = [("sample", "role", "read", "selected", "yield", "detected")]
    for name, source in results.inputs.items():
        counts = ("blind", "blind")
        if name in results.samples:
            last = results.samples[name].cutflow[-1]
            counts = f"{last.events:,}", amount(last.weight)
        role = results.config.samples[name].role
        rows.append((name, role, f"{source.entries:,}", *counts, source.detected))
    return Listing(rows)


def _statuses(results: Results) -> Listing:
    rows: Rows = [
        ("status of χ", *(status.name.lower().replace("_", " ") for status in mem.Status))
    ]
    for name, sample in results.samples.items():
        counts = (np.count_nonzero(sample.events["mem_status"] == status) for status in mem.Status)
        rows.append((name, *(f"{count:,}" for count in counts)))
    return Listing(rows)
