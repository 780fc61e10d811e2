"""The contents of a model's bins, for tables and plots."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyhf

from etmiss.stats._binning import binnings_of
from etmiss.stats._checks import Flags, Floats
from etmiss.stats._display import Result, Rows
from etmiss.stats._experiment import Experiment
from etmiss.stats._likelihood import Likelihood


@dataclass(frozen=True, repr=False, eq=False)
class Yields(Result):
    """The expected events in each bin of a channel before any fit, beside the data.

    Attributes
    ----------
    edges, label
        The axis. With ``has_control``, the first bin is the control bin and starts at −∞.
    signal, backgrounds
        The expected events, for μ = 1.
    error
        The uncertainty of the total background, from the simulation and the systematics.
    data, blinded
        The observed counts, or ``None``. They are NaN in the blinded bins.
    """

    edges: Floats
    label: str
    has_control: bool
    signal: Floats
    backgrounds: dict[str, Floats]
    error: Floats
    data: Floats | None
    blinded: Flags

    def _summary(self) -> tuple[str, Rows, list[str]]:
        rows: Rows = [(self.label, "signal", *self.backgrounds, "background error", "data")]
        for i, (low, high) in enumerate(zip(self.edges[:-1], self.edges[1:], strict=True)):
            counts = [self.signal, *self.backgrounds.values(), self.error]
            data = "none" if self.data is None else f"{self.data[i]:.10g}"
            rows.append(
                (
                    "control" if i == 0 and self.has_control else f"{low:.4g} to {high:.4g}",
                    *(f"{column[i]:.5g}" for column in counts),
                    "blinded" if self.blinded[i] else data,
                )
            )
        return "Yields before the fit", rows, []


def yields(model: pyhf.Model, data: Any = None, *, blind: bool = False) -> dict[str, Yields]:
    """The bins of each channel, after any merging.

    Parameters
    ----------
    model, data, blind
        As for `upper_limit`.
    """
    experiment = Experiment(model, data, blind)
    likelihood, config = experiment.likelihood, model.config
    by_sample = likelihood.rates.by_sample(likelihood.nominal(0)[None])[0]
    error = _background_error(likelihood)
    counts = np.where(experiment.seen, experiment.data[: likelihood.n_bins], np.nan)
    binnings = binnings_of(model)
    found = {}
    for channel in model.spec["channels"]:
        name = channel["name"]
        bins, binning = config.channel_slices[name], binnings[name]
        backgrounds = {
            sample["name"]: by_sample[config.samples.index(sample["name"]), bins]
            for sample in channel["samples"]
            if all(modifier["name"] != config.poi_name for modifier in sample["modifiers"])
        }
        found[name] = Yields(
            edges=binning.merged_edges,
            label=binning.axis.label,
            has_control=binning.has_control,
            signal=likelihood.signal[bins],
            backgrounds=backgrounds,
            error=error[bins],
            data=None if data is None else counts[bins],
            blinded=~experiment.seen[bins] & (data is not None),
        )
    return found


def _background_error(likelihood: Likelihood) -> Floats:
    rates = likelihood.rates
    widths = np.zeros_like(likelihood.start)
    widths[likelihood.constrained] = likelihood.widths
    widths[likelihood.fixed] = 0
    slopes = rates.slopes(likelihood.nominal(0)[None])
    variance = widths[rates.shared] ** 2 @ slopes.shared[0] ** 2
    variance += rates.sum_in_bins((slopes.local * widths[rates.local]) ** 2)[0]
    error: Floats = np.sqrt(variance)
    return error
