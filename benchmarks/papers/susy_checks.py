"""The backgrounds' yields, and what the generator cuts take from them."""

import numpy as np
from scipy.stats import chi2
from susy_events import SAMPLES, background, joined, selected
from susy_slices import OUTSIDE, PROCESSES

from etmiss import lsl, simulate

Table = tuple[list[str], list[list[str]]]


def _with_error(weights: np.ndarray) -> str:
    return f"{weights.sum():.2f} ± {np.linalg.norm(weights):.2f}"


def yields() -> Table:
    """Cross sections in fb after each preselection, from both samples together."""
    rows = []
    for channel in lsl.PRESETS:
        reference, null = background("reference", channel), background("null", channel)
        both = joined([reference, null]).times(0.5)
        cells = [_with_error(both.weights[both.process == name]) for name in PROCESSES]
        tail = np.average(both.is_tail, weights=both.weights)
        counts = [f"{len(sample):,}" for sample in (reference, null)]
        rows.append([channel, *cells, _with_error(both.weights), f"{tail:.0%}", *counts])
    header = ["Channel", *PROCESSES, "All", "In tail slices", "Reference events", "Null events"]
    return header, rows


def losses() -> Table:
    """Selected events that the generator cuts drop, as a share of the channel's background."""
    rows = []
    for label in OUTSIDE:
        luminosity = simulate.Sample.read(SAMPLES / "outside" / f"{label}.root").luminosity
        row = [label, f"{luminosity:.2g}"]
        for channel in ("inclusive", "one_lepton"):
            lost = selected(f"outside/{label}", channel)
            share = 1 / luminosity / background("reference", channel).weights.sum()
            at_most = chi2.ppf(0.84, 2 * len(lost) + 2) / 2
            row.append(f"{len(lost)}: {len(lost) * share:.1%} (under {at_most * share:.1%})")
        rows.append(row)
    return ["Outside the slices", "fb⁻¹", "Inclusive", "1 lepton"], rows
