"""One channel of a model: its bins, and its part of the pyhf specification."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from etmiss.errors import InputError
from etmiss.stats._binning import Binning, merged_starts
from etmiss.stats._checks import Floats
from etmiss.stats._systematics import Normalisation
from etmiss.stats._templates import Axis, Template

SIGNAL = "signal"
POI = "mu"

Spec = dict[str, Any]


@dataclass
class Channel:
    name: str
    samples: dict[str, Template] = field(default_factory=dict)
    # systematic -> sample -> (down, up)
    shapes: dict[str, dict[str, tuple[Template | None, Template]]] = field(default_factory=dict)

    def binning(self) -> Binning:
        """Bins whose background is positive, also in every variation, and whose signal is not
        negative. A background that is smaller than its own error counts as empty."""
        varied = [t for shape in self.shapes.values() for pair in shape.values() for t in pair if t]
        templates = [*self.samples.values(), *varied]
        first = next((t for t in templates if t.edges is not None), templates[0])
        axis = Axis(
            n_cells=len(first.values),
            edges=first.edges,
            label=first.label,
            kept_flow=np.all([t.kept_flow for t in templates], axis=0),
            filled_flow=np.any([t.filled_flow for t in templates], axis=0),
        )
        for template in templates:
            axis.check(template)

        zero = np.zeros_like(first.values)
        backgrounds = {name: t for name, t in self.samples.items() if name != SIGNAL}
        variance = sum((t.variances for t in backgrounds.values() if t.variances is not None), zero)
        totals = [sum((t.values for t in backgrounds.values()), zero)]
        for shape in self.shapes.values():
            for side in (0, 1):
                chosen = [shape.get(name, (t, t))[side] or t for name, t in backgrounds.items()]
                totals.append(sum((t.values for t in chosen), zero))
        signal = self.samples[SIGNAL].values if SIGNAL in self.samples else zero

        def is_sound(sums: Floats) -> bool:
            signal, variance, *totals = sums
            return bool(signal >= 0 and min(totals) > 0 and totals[0] ** 2 >= 0.999 * variance)

        if not min(total.sum() for total in totals) > 0:
            raise InputError(
                f"the background of channel {self.name!r}, or a variation of it, is empty or "
                "negative in all its bins together; simulate more events or loosen the selection"
            )
        columns = np.array([signal, variance, *totals])
        # The control bin takes no other cells if it can stand alone.
        if is_sound(columns[:, 0]) and is_sound(columns[:, 1:].sum(axis=1)):
            starts = np.r_[0, 1 + merged_starts(columns[:, 1:], is_sound)]
        else:
            starts = merged_starts(columns, is_sound)
        return Binning(starts, axis)

    def spec(
        self,
        binning: Binning,
        normalisations: Sequence[Normalisation],
        free: Collection[str],
        staterror: bool,
    ) -> Spec:
        samples = []
        for name, template in self.samples.items():
            nominal = binning.merge(template.values)
            modifiers = []
            if name == SIGNAL or name in free:
                factor = POI if name == SIGNAL else free_factor(name)
                modifiers.append(_modifier(factor, "normfactor", None))
            if staterror:
                modifiers += self._staterror(name, binning)
            for norm in normalisations:
                if norm.acts_on(name, self.name):
                    modifiers.append(_normsys(norm.name, *norm.factors))
            for systematic, shape in self.shapes.items():
                if name in shape:
                    down, up = shape[name]
                    low = None if down is None else binning.merge(down.values)
                    modifiers += _shape(systematic, nominal, low, binning.merge(up.values))
            keys = [(modifier["name"], modifier["type"]) for modifier in modifiers]
            if len(set(keys)) < len(keys):
                twice = max(keys, key=keys.count)[0]
                raise InputError(f"systematic {twice!r} acts twice on {template.what}")
            samples.append({"name": name, "data": nominal.tolist(), "modifiers": modifiers})
        return {"name": self.name, "samples": samples}

    def _staterror(self, sample: str, binning: Binning) -> list[Spec]:
        template = self.samples[sample]
        if template.variances is None:
            raise InputError(
                f"{template.what} is weighted but has no sums of squared weights; fill it with "
                "storage=hist.storage.Weight(), or pass staterror=False"
            )
        if not template.variances.any():
            return []
        # pyhf takes the error relative to the samples that share it, at μ = 1. Sharing it with the
        # signal would let the signal's arbitrary normalisation dilute the background's error.
        name = f"{'signal_' if sample == SIGNAL else ''}staterror_{self.name}"
        # pyhf cuts the name of a staterror at a slash.
        name = name.replace("/", "\N{DIVISION SLASH}")
        return [_modifier(name, "staterror", np.sqrt(binning.merge(template.variances)).tolist())]


def free_factor(sample: str) -> str:
    return f"norm_{sample}"


def _modifier(name: str, kind: str, data: Any) -> Spec:
    return {"name": name, "type": kind, "data": data}


def _normsys(name: str, down: float, up: float) -> Spec:
    return _modifier(name, "normsys", {"lo": float(down), "hi": float(up)})


def _mirrored(nominal: Floats, up: Floats) -> Floats:
    """A rise is mirrored as a ratio, which stays positive, and a fall as a difference.

    The ratio of a fall has no bound: weights of both signs can cancel to 1e-16 in a bin.
    """
    rise = np.maximum(up - nominal, 0)
    share = np.divide(nominal, up, out=np.zeros_like(up), where=(rise > 0) & (nominal > 0))
    down: Floats = nominal - share * rise + np.maximum(nominal - up, 0)
    return down


def _shape(name: str, nominal: Floats, down: Floats | None, up: Floats) -> list[Spec]:
    """A change of rate, which extrapolates exponentially and so stays positive, and of shape."""
    if down is None:
        down = _mirrored(nominal, up)
    total, low, high = nominal.sum(), down.sum(), up.sum()
    modifiers = []
    # pyhf's interpolation of a factor dips below zero for changes of far more than tenfold.
    if total > 0 and all(0.1 <= varied / total <= 10 for varied in (low, high)):
        modifiers.append(_normsys(name, low / total, high / total))
        down, up = down * total / low, up * total / high
    shifts = {"lo_data": down.tolist(), "hi_data": up.tolist()}
    return [*modifiers, _modifier(name, "histosys", shifts)]
