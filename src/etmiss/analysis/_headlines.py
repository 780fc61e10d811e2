"""The main result of each method, in a line."""

from collections.abc import Iterator
from typing import Any

from etmiss.analysis._limit import LimitResult
from etmiss.analysis._search import LslResult
from etmiss.analysis.results import Results
from etmiss.stats._display import span

# Data without a signal have regions too, so only those of a small p-value make a headline.
_WORTH_A_LOOK = 0.01

Lines = Iterator[tuple[str, str]]


def headlines(results: Results) -> Lines:
    """A label and a text for each."""
    if results.limit:
        yield from _limit(results.limit)
    if results.lsl:
        yield from _lsl(results.lsl)


def of_channel(text: str, name: str, channels: dict[str, Any]) -> str:
    """The text, and the channel's name if there are several."""
    return f"{text} ({name})" if len(channels) > 1 else text


def median_significance(found: Any) -> str:
    low, high = found.band
    how = ", extrapolated" if found.is_extrapolated else ""
    return f"median {found.significance:.1f}σ with signal (68%: {low:.1f} to {high:.1f}{how})"


def _limit(limit: LimitResult) -> Lines:
    upper, significance = limit.upper_limit, limit.significance
    level, name = f"at {100 * upper.cl:g}% CL", "g/g_SM" if upper.coupling else "μ"
    bound = upper.coupling or upper
    expected = f"expected {name} < {bound.expected[2]:.3g} without signal"
    if bound.observed is None:
        why = "Blind" if upper.kind == "blind" else "No data"
        yield why, "the limits are expected ones"
        yield f"Upper limit {level}", expected
    else:
        yield f"Upper limit {level}", f"{name} < {bound.observed:.3g} ({expected})"
    ideal = limit.without_staterror
    for label, each in ((f"Interval {level}", limit), ("… without simulation statistics", ideal)):
        if each:
            ends = each.interval.coupling or each.interval
            found, expected = f"{name} from {span(ends.lower, ends.upper)}", span(*ends.expected)
            if bound.observed is None:
                yield label, f"expected {found} with signal"
            else:
                yield label, f"{found} (expected {expected} with signal)"
    if upper.scaling:
        yield "Signal strength", f"{upper.scaling.formula}, with κ = g/g_SM"
    expected, seen = f"expected {significance.expected:.1f}σ with signal", significance.observed
    yield "Significance", expected if seen is None else f"{seen:.1f}σ ({expected})"


def _lsl(lsl: LslResult) -> Lines:
    if injected := sum(channel.injected for channel in lsl.channels.values()):
        yield "Injection", f"{injected} simulated signal events were added to the data for LSL"
    for label, found in _combined_or_each(lsl, "LSL search", lsl.combined, "search"):
        yield label, found._headline()
    for name, channel in lsl.channels.items():
        search = channel.search
        if search and search.regions and search.p_value <= _WORTH_A_LOOK:
            region = search.regions[0]
            place = ", ".join(
                f"{x} {_short(region.low[x])} to {_short(region.high[x])}" for x in region.low
            )
            counts = f"{region.observed:,} events, {region.expected:,.1f} expected"
            yield of_channel("LSL region", name, lsl.channels), f"{counts}, at {place}"
        elif not search and channel.scores is not None:
            text = f"largest ρ = {channel.largest_rho:.2f}, which is no significance"
            yield of_channel("LSL scores", name, lsl.channels), text
    for label, found in _combined_or_each(lsl, "LSL expected", lsl.expected, "expected"):
        yield label, median_significance(found)


def _combined_or_each(lsl: LslResult, label: str, combined: Any, part: str) -> list[Any]:
    if combined:
        return [(f"{label}, combined", combined)]
    found = {name: getattr(channel, part) for name, channel in lsl.channels.items()}
    return [(of_channel(label, name, found), each) for name, each in found.items() if each]


def _short(value: float) -> str:
    """Three digits, and no exponent for the thousands."""
    return f"{float(f'{value:.3g}'):g}"
