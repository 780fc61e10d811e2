"""Building a pyhf model from templates."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pyhf

from etmiss.errors import EtmissWarning, InputError
from etmiss.stats._binning import Binning, attach
from etmiss.stats._channel import POI, SIGNAL, Channel, Spec, free_factor
from etmiss.stats._checks import MAX_BINS, MAX_SAMPLES, MAX_SYSTEMATICS, check_known, check_size
from etmiss.stats._systematics import Normalisation, Shape
from etmiss.stats._templates import DEFAULT_CHANNEL, by_channel, check_names

_FREE_BOUNDS = [1e-10, 100.0]


def model(
    signal: Any,
    backgrounds: Mapping[str, Any],
    *,
    systematics: Iterable[Normalisation | Shape] = (),
    free: Collection[str] = (),
    staterror: bool = True,
) -> pyhf.Model:
    """A pyhf model whose parameter of interest, ``mu``, multiplies the signal.

    A template is a histogram of expected events, an array of exactly known ones, or a mapping from
    channel names to either. A control region is a channel like any other. The flow bins count: a
    filled underflow is the control bin of events with no signal weight. A bin whose background is
    empty or negative is merged with its neighbours, and the data are later merged alike.

    Parameters
    ----------
    signal
        The template for μ = 1.
    backgrounds
        The template of each background, by name.
    systematics
        `Normalisation` and `Shape` uncertainties.
    free
        The backgrounds whose rate is left to the fit.
    staterror
        Include the statistical errors of the simulation.

    Examples
    --------
    >>> from etmiss import stats
    >>> model = stats.model(
    ...     signal={"ee": [5, 20]},
    ...     backgrounds={"WW": {"ee": [200, 40], "control": [900]}},
    ...     systematics=[stats.Normalisation("luminosity", 0.02)],
    ...     free=["WW"],
    ... )
    >>> model.config.parameters
    ['luminosity', 'mu', 'norm_WW']
    """
    if not (isinstance(backgrounds, Mapping) and backgrounds):
        raise InputError('backgrounds must map names to templates, such as {"WW": histogram}')
    check_names("background", backgrounds)
    check_size("backgrounds", len(backgrounds), MAX_SAMPLES)
    if SIGNAL in backgrounds:
        raise InputError(f"a background can't be called {SIGNAL!r}")
    free = [free] if isinstance(free, str) else list(dict.fromkeys(free))
    for name in free:
        check_known("free background", name, backgrounds)
    samples = {SIGNAL: signal, **backgrounds}
    channels = _channels(samples)
    normalisations = _add_systematics(list(systematics), channels, samples)

    binnings = {name: channel.binning() for name, channel in channels.items()}
    check_size("bins", sum(len(binning.starts) for binning in binnings.values()), MAX_BINS)
    specs = [
        c.spec(binnings[name], normalisations, free, staterror) for name, c in channels.items()
    ]
    _check_parameter_names(specs)
    parameters = [{"name": POI, "bounds": [[0.0, _generous_bound(specs)]]}]
    parameters += [{"name": free_factor(name), "bounds": [_FREE_BOUNDS]} for name in free]
    for name, binning in binnings.items():
        _warn_if_merged(name, binning)
    built = pyhf.Model({"channels": specs, "parameters": parameters}, poi_name=POI, validate=False)
    attach(built, binnings)
    return built


def _channels(samples: Mapping[str, Any]) -> dict[str, Channel]:
    if len({isinstance(given, Mapping) for given in samples.values()}) > 1:
        raise InputError("give every sample as a mapping from channels to templates, or none")
    channels: dict[str, Channel] = {}
    for sample, given in samples.items():
        what = "the signal" if sample == SIGNAL else f"background {sample!r}"
        if not (templates := by_channel(what, given)):
            raise InputError(f"{what} is in no channel")
        for name, template in templates.items():
            channels.setdefault(name, Channel(name)).samples[sample] = template
    return channels


def _add_systematics(
    systematics: list[Normalisation | Shape], channels: dict[str, Channel], samples: Collection[str]
) -> list[Normalisation]:
    """Hand the shapes to their channels, and return the rest."""
    if not all(isinstance(systematic, Normalisation | Shape) for systematic in systematics):
        raise InputError("systematics must be a list of stats.Normalisation and stats.Shape")
    check_names("systematic", [systematic.name for systematic in systematics])
    check_size("systematics", len({each.name for each in systematics}), MAX_SYSTEMATICS)
    for systematic in systematics:
        where = f"in systematic {systematic.name!r}:"
        for sample in systematic.up if isinstance(systematic, Shape) else systematic.samples or ():
            check_known(f"sample {where}", sample, samples)
        if isinstance(systematic, Shape):
            _add_shape(systematic, channels)
            continue
        for name in systematic.channels or ():
            check_known(f"channel {where}", name, channels)
        if not any(systematic.acts_on(s, c.name) for c in channels.values() for s in c.samples):
            raise InputError(f"systematic {systematic.name!r} acts on no sample")
    return [systematic for systematic in systematics if isinstance(systematic, Normalisation)]


def _add_shape(shape: Shape, channels: dict[str, Channel]) -> None:
    for sample in shape.up:
        what = f"variation {shape.name!r} of {sample!r}"
        own = [name for name, channel in channels.items() if sample in channel.samples]
        default = own[0] if len(own) == 1 else DEFAULT_CHANNEL
        up = by_channel(what, shape.up[sample], default)
        down = {} if shape.down is None else by_channel(what, shape.down[sample], default)
        if shape.down is not None and down.keys() != up.keys():
            raise InputError(f"{what} has different channels for up and down")
        for name in up:
            check_known(f"channel in {what}:", name, own)
            varied = channels[name].shapes.setdefault(shape.name, {})
            if sample in varied:
                raise InputError(f"{what} is given twice")
            varied[sample] = down.get(name), up[name]


def _check_parameter_names(specs: list[Spec]) -> None:
    modifiers = [m for spec in specs for sample in spec["samples"] for m in sample["modifiers"]]
    users = {m["name"] for m in modifiers if m["type"] in ("normsys", "histosys")}
    for modifier in modifiers:
        if modifier["type"] in ("normfactor", "staterror") and modifier["name"] in users:
            raise InputError(f"the model uses the name {modifier['name']!r}; rename the systematic")


def _generous_bound(specs: list[Spec]) -> float:
    """A range of μ that holds the expected limits, for tools that don't widen it themselves."""
    information = total = 0.0
    for spec in specs:
        counts = {sample["name"]: np.array(sample["data"]) for sample in spec["samples"]}
        signal = counts.pop(SIGNAL, np.zeros(1))
        background = sum(counts.values())
        information += np.sum(signal**2 / (background + (0.1 * background) ** 2))
        total += signal.sum()
    if not total > 0:
        raise InputError("the signal template is empty, or its weights add up to less than 0")
    return float(np.ceil(max(10, 10 / np.sqrt(information), 20 / total)))


def _warn_if_merged(channel: str, binning: Binning) -> None:
    n_cells = binning.axis.n_cells
    ends = np.clip([*binning.starts, n_cells], 1, n_cells - 1) - 1
    merged = [f"{a}–{b - 1}" for a, b in pairwise(ends) if b - a > 1]
    if merged:
        warnings.warn(
            f"merged bins {', '.join(merged)} of channel {channel!r}, where the background was "
            "empty, negative or smaller than its error, or the signal was negative",
            EtmissWarning,
            stacklevel=3,
        )
