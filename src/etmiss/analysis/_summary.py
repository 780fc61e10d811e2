"""The results in words and small tables, for the terminal, Jupyter and the report alike."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from etmiss import mem
from etmiss.analysis._limit import LimitResult
from etmiss.analysis._search import ChannelSearch, LslResult
from etmiss.analysis.results import Results
from etmiss.stats._display import Rows, span

# Data without a signal have regions too, so only those of a small p-value make a headline.
_WORTH_A_LOOK = 0.01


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


def headlines(results: Results) -> list[str]:
    """The main result of each method, in a line."""
    lines: list[str] = []
    if results.limit:
        lines += _limit_headlines(results.limit)
    if results.lsl:
        lines += _lsl_headlines(results.lsl)
    return lines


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
    head = "\n  ".join([title(results), *headlines(results)])
    return "\n\n".join([head, *map(str, _sample_listings(results))])


def of_channel(text: str, name: str, channels: dict[str, Any]) -> str:
    """The text, and the channel's name if there are several."""
    return f"{text} ({name})" if len(channels) > 1 else text


def _limit_headlines(limit: LimitResult) -> Iterator[str]:
    upper, significance = limit.upper_limit, limit.significance
    level, name = f"at {100 * upper.cl:g}% CL", "g/g_SM" if upper.coupling else "μ"
    bound, why = upper.coupling or upper, "blind" if upper.kind == "blind" else "no data"
    if bound.observed is None:
        found = f"{name} < {bound.expected[2]:.3g} {level}"
        yield f"Expected upper limit ({why}): {found} without signal"
    else:
        expected = f"expected {bound.expected[2]:.3g} without signal"
        yield f"Upper limit: {name} < {bound.observed:.3g} {level} ({expected})"
    for each, note in ((limit, ""), (limit.without_staterror, " without simulation statistics")):
        if each is None:
            continue
        ends = each.interval.coupling or each.interval
        found = f"{name} from {span(ends.lower, ends.upper)} {level}"
        if bound.observed is None:
            yield f"Expected interval{note} ({why}): {found} with signal"
        else:
            yield f"Interval{note}: {found} (expected {span(*ends.expected)} with signal)"
    if significance.observed is None:
        yield f"Expected significance ({why}): {significance.expected:.1f}σ"
    else:
        yield f"Significance: {significance.observed:.1f}σ (expected {significance.expected:.1f}σ)"
    if upper.scaling:
        yield f"The signal's rate is taken as {upper.scaling.formula}, with κ = g/g_SM"


def _lsl_headlines(lsl: LslResult) -> Iterator[str]:
    injected = sum(channel.injected for channel in lsl.channels.values())
    note = f", with {injected} simulated signal events injected" if injected else ""
    for label, found in _combined_or_each(lsl, "LSL search", lsl.combined, "search"):
        yield f"{label}: {found._headline()}{note}"
    for name, channel in lsl.channels.items():
        if channel.search and channel.search.regions and channel.search.p_value <= _WORTH_A_LOOK:
            yield f"{of_channel('LSL region', name, lsl.channels)}: {channel.search.regions[0]}"
    for label, found in _combined_or_each(lsl, "LSL expected", lsl.expected, "expected"):
        yield f"{label}: {_median_significance(found)}"
    for name, channel in lsl.channels.items():
        if channel.scores is not None and not channel.search:
            label = of_channel("LSL scores", name, lsl.channels)
            yield f"{label}: largest ρ = {channel.largest_rho:.2f}, which is no significance{note}"


def _combined_or_each(lsl: LslResult, label: str, combined: Any, part: str) -> list[Any]:
    if combined:
        return [(f"{label}, channels combined", combined)]
    found = {name: getattr(channel, part) for name, channel in lsl.channels.items()}
    return [(of_channel(label, name, found), each) for name, each in found.items() if each]


def _median_significance(found: Any) -> str:
    low, high = found.band
    how = ", extrapolated" if found.is_extrapolated else ""
    return f"median {found.significance:.1f}σ with signal (68%: {low:.1f} to {high:.1f}{how})"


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
        rows.append(("expected", _median_significance(channel.expected)))
    if (factor := channel.discovery_luminosity) is not None:
        now = results.config.luminosity
        needed = f"{factor * now:.3g} fb⁻¹" if now else f"{factor:.3g} times this one"
        rows.append(("luminosity for 5σ", needed if np.isfinite(factor) else "out of reach"))
    return Listing(rows, header=False)


def _regions(search: Any) -> Listing:
    rows: Rows = [("region", "observed", "expected", "local σ (not global)", *search.features)]
    for rank, region in enumerate(search.regions, start=1):
        expected = f"{region.expected:.4g} ± {region.expected_error:.2g}"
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
            counts = (
                f"{last.events:,}",
                f"{last.weight:,.1f}" if abs(last.weight) >= 10 else f"{last.weight:.3g}",
            )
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
