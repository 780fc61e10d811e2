"""Observed counts, put into a model's bins and order."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyhf

from etmiss.errors import InputError
from etmiss.stats._binning import Binning, binnings_of
from etmiss.stats._checks import Floats, check_known, floats
from etmiss.stats._templates import Template, by_channel, cell_name


def observed_data(model: pyhf.Model, data: Any) -> Floats:
    """The counts of all channels, followed by the auxiliary measurements."""
    config, binnings = model.config, binnings_of(model)
    auxiliary = np.array(config.auxdata, float)
    if not (isinstance(data, Mapping) or hasattr(data, "axes")):
        data, auxiliary = _split_flat(config, binnings, floats("data", data), auxiliary)
    if not isinstance(data, Mapping) and len(binnings) > 1:
        raise InputError(f"data must map each of the channels {list(binnings)} to its counts")
    templates = by_channel("data", data, default=config.channels[0])
    for channel in templates:
        check_known("channel in the data:", channel, binnings)
    if missing := [channel for channel in binnings if channel not in templates]:
        raise InputError(f"there are no data for the channels {missing}")
    counts = [_counts(templates[channel], binning) for channel, binning in binnings.items()]
    return np.concatenate([*counts, auxiliary])


def _split_flat(
    config: Any, binnings: dict[str, Binning], data: Floats, auxiliary: Floats
) -> tuple[Any, Floats]:
    """Recognise pyhf's own form: all channels in the model's order, then the auxiliary data."""
    original = binnings[config.channels[0]].axis.n_cells - 2 if len(binnings) == 1 else None
    if len(auxiliary) and len(data) == config.nmaindata + len(auxiliary):
        counts, tail = np.split(data, [config.nmaindata])
        if len(data) != original:
            if not np.isfinite(tail).all():
                raise InputError("the auxiliary data must be finite")
            return {name: counts[bins] for name, bins in config.channel_slices.items()}, tail
        if np.array_equal(tail, auxiliary):
            raise InputError(
                "data could be the counts of the original bins, or of the merged bins with pyhf's "
                f"auxiliary data; pass a histogram, or {{{config.channels[0]!r}: counts}}"
            )
    # Bare counts of several channels are refused: pyhf sorts channels by name, and users may not.
    return data, auxiliary


def _counts(data: Template, binning: Binning) -> Floats:
    for cell in np.flatnonzero(data.values < 0):
        raise InputError(f"{data.what} is negative in {cell_name(cell, data.values)}")
    is_merged = len(data.values) == len(binning.starts) + 2 != binning.axis.n_cells
    if data.edges is None and is_merged:
        return data.values[1:-1]
    binning.axis.check(data)
    return binning.merge(data.values)
