"""Weighted cutflows whose sums are exact, so that they don't depend on chunking or order."""

import html
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from etmiss.errors import InputError

if TYPE_CHECKING:
    import hist

_FORMAT_VERSION = 1
_BLOCK = 2**16  # fits the cache; sums of 27-bit integers stay exact in float64 up to 2**26 terms
_LOWEST_EXPONENT = -1073


def exact_sum(values: ArrayLike) -> Fraction:
    """The sum of finite floats without rounding: sums of parts add up to it in any order.

    Examples
    --------
    >>> float(exact_sum([1e100, 1.0, -1e100]))
    1.0
    """
    numbers = np.asarray(values, dtype=np.float64).ravel()
    if not np.isfinite(numbers).all():
        raise InputError("a weight is NaN or infinite")
    total = 0
    for start in range(0, len(numbers), _BLOCK):
        # Each 53-bit mantissa is split into two integers, which are added up by exponent.
        mantissa, exponent = np.frexp(numbers[start : start + _BLOCK])
        mantissa *= 2.0**27
        high = np.trunc(mantissa)
        powers = exponent.astype(np.intp) - _LOWEST_EXPONENT
        for part, shift in ((high, 26), ((mantissa - high) * 2.0**26, 0)):
            sums = np.bincount(powers, part)
            total += sum(int(sums[power]) << (int(power) + shift) for power in sums.nonzero()[0])
    return Fraction(total, 2 ** (53 - _LOWEST_EXPONENT))


@dataclass(frozen=True, repr=False)
class Step:
    """What is left after one cut.

    ``undefined`` counts the events that failed this cut because an object was missing or NaN.
    """

    name: str
    events: int
    undefined: int
    exact_weight: Fraction
    exact_weight_squared: Fraction

    @property
    def weight(self) -> float:
        """Σw."""
        return float(self.exact_weight)

    @property
    def weight_squared(self) -> float:
        """Σw²."""
        return float(self.exact_weight_squared)

    @property
    def error(self) -> float:
        """√Σw², the statistical error of `weight`."""
        return math.sqrt(self.weight_squared)

    def __repr__(self) -> str:
        return f"<Step {self.name!r}: {self.events} events, {self.weight:.6g} ± {self.error:.3g}>"


@dataclass(frozen=True, repr=False)
class Cutflow:
    """The yield after each cut. Cutflows of chunks combine with ``+`` or ``sum``."""

    steps: tuple[Step, ...]

    def __getitem__(self, name: str | int) -> Step:
        if isinstance(name, int):
            return self.steps[name]
        return {step.name: step for step in self.steps}[name]

    def __add__(self, other: "Cutflow | int") -> "Cutflow":
        if not isinstance(other, Cutflow):
            return self if other == 0 else NotImplemented  # sum() starts from 0
        ours, theirs = ([step.name for step in each.steps] for each in (self, other))
        if ours != theirs:
            raise InputError(f"cutflows of different cuts can't be added: {ours} and {theirs}")
        return Cutflow(
            tuple(
                Step(
                    a.name,
                    a.events + b.events,
                    a.undefined + b.undefined,
                    a.exact_weight + b.exact_weight,
                    a.exact_weight_squared + b.exact_weight_squared,
                )
                for a, b in zip(self.steps, other.steps, strict=True)
            )
        )

    __radd__ = __add__

    def scaled(self, factor: float) -> "Cutflow":
        """With every weight multiplied by ``factor``, such as σL / Σw."""
        k = Fraction(factor)
        return Cutflow(
            tuple(
                Step(
                    s.name, s.events, s.undefined, s.exact_weight * k, s.exact_weight_squared * k**2
                )
                for s in self.steps
            )
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. `from_dict` restores the cutflow exactly."""
        shown = ("name", "events", "undefined", "weight", "error")
        steps = [
            {key: getattr(step, key) for key in shown}
            | {"exact": [str(step.exact_weight), str(step.exact_weight_squared)]}
            for step in self.steps
        ]
        return {"version": _FORMAT_VERSION, "steps": steps}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        if saved.get("version") != _FORMAT_VERSION:
            raise InputError(f"can't read a cutflow of format version {saved.get('version')!r}")
        return cls(
            tuple(
                Step(step["name"], step["events"], step["undefined"], *map(Fraction, step["exact"]))
                for step in saved["steps"]
            )
        )

    def to_hist(self) -> "hist.Hist[Any]":
        """The weighted yields, with one bin a cut."""
        import hist

        axis = hist.axis.StrCategory([step.name for step in self.steps], name="cut", overflow=False)
        histogram = hist.Hist(axis, storage=hist.storage.Weight())
        histogram[...] = np.array([(step.weight, step.weight_squared) for step in self.steps])
        return histogram

    def _table(self) -> list[tuple[str, ...]]:
        rows: list[tuple[str, ...]] = [("cut", "events", "yield", "error", "kept", "undefined")]
        for before, step in zip((self.steps[0], *self.steps), self.steps, strict=False):
            kept = f"{step.weight / before.weight:.1%}" if before.weight else "-"
            numbers = (f"{step.events}", f"{step.weight:.6g}", f"{step.error:.3g}")
            rows.append((step.name, *numbers, kept, f"{step.undefined}"))
        return rows

    def __repr__(self) -> str:
        rows = self._table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "  ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])])
            for name, *numbers in rows
        )

    def _repr_html_(self) -> str:
        def row(cells: tuple[str, ...], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        header, *body = self._table()
        return f"<table>{row(header, 'th')}{''.join(row(cells, 'td') for cells in body)}</table>"
