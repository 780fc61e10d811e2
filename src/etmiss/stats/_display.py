"""How results show themselves: as text, in Jupyter and as JSON."""

import dataclasses
import html
import math
from typing import Any

import numpy as np

from etmiss.stats._coupling import Scaling

Rows = list[tuple[str, ...]]


class Result:
    """A dataclass that describes itself with a title, a table and notes."""

    def _summary(self) -> tuple[str, Rows, list[str]]:
        raise NotImplementedError

    def __repr__(self) -> str:
        title, rows, notes = self._summary()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n  ".join([title, *table, *notes])

    def _repr_html_(self) -> str:
        title, rows, notes = self._summary()

        def line(tag: str, cells: tuple[str, ...], span: int = 1) -> str:
            start = f'<{tag} colspan="{span}" style="text-align:left">'
            return "<tr>" + "".join(f"{start}{html.escape(x)}</{tag}>" for x in cells) + "</tr>"

        span = len(rows[0])
        lines = [line("th", (title,), span), *(line("td", row) for row in rows)]
        return f"<table>{''.join(lines + [line('td', (note,), span) for note in notes])}</table>"

    def to_dict(self) -> dict[str, Any]:
        """The numbers as plain JSON values, without the curves. ±∞ and NaN become text."""
        plain: dict[str, Any] = _plain(self)
        return plain


def _plain(value: Any) -> Any:
    if isinstance(value, Scaling):
        return value.formula
    if dataclasses.is_dataclass(value):
        shown = [field.name for field in dataclasses.fields(value) if field.repr]
        return {name: _plain(getattr(value, name)) for name in shown}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | np.ndarray):
        return [_plain(item) for item in np.asarray(value).tolist()]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def span(lower: float, upper: float) -> str:
    """A range, with enough digits to tell its ends apart."""
    digits = 3
    if 0 < upper - lower < math.inf:
        digits += max(0, int(math.log10(upper / (upper - lower))))
    return f"{lower:.{digits}g} to {upper:.{digits}g}"


def method_of(toys: int) -> str:
    return f"{toys:,} toys" if toys else "asymptotic"


def notes_on(kind: str, scaling: Scaling | None = None) -> list[str]:
    notes = {
        "observed": [],
        "expected": ["No data were used: this is an expected result."],
        "blind": ["The signal-like bins are blinded: this is an expected result."],
    }[kind]
    return notes if scaling is None else [f"{scaling.formula}, with κ = g/g_SM", *notes]
