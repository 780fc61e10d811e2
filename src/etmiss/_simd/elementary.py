"""NumPy's elementary functions from arithmetic alone, good to a few parts in 10¹⁵."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# ln 2 and π/2, each as a part whose multiples are exact and a remainder.
_LN2 = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_HALF_PI = 1.57079632673412561417e00, 6.07710050650619224932e-11


def _polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    """Estrin's scheme: its chain of dependent operations is much shorter than Horner's."""
    terms: list[Any] = list(coefficients)
    while len(terms) > 1:
        pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def exp(x: Any) -> Any:
    doublings = np.rint(np.clip(x, -708.0, 709.0) / math.log(2))
    rest = x - doublings * _LN2[0] - doublings * _LN2[1]
    series = _polynomial(rest, [1 / math.factorial(n) for n in range(13)])
    value = series * x.tape.record("two_to_the", doublings)
    return np.where(x < -708.0, 0.0, np.where(x > 709.0, math.inf, value))


def log(x: Any) -> Any:
    exponent = x.tape.record("binary_exponent", x * math.sqrt(2))
    mantissa = x * x.tape.record("two_to_the", -exponent)
    ratio = (mantissa - 1) / (mantissa + 1)
    series = ratio * _polynomial(ratio * ratio, [2 / (2 * n + 1) for n in range(10)])
    special = np.where(x == 0.0, -math.inf, np.where(x > 0.0, x, math.nan))
    return np.where((x > 0.0) & (x < math.inf), exponent * math.log(2) + series, special)


def _sin_cos(x: Any) -> tuple[Any, Any]:
    quarters = np.rint(x * (2 / math.pi))
    rest = x - quarters * _HALF_PI[0] - quarters * _HALF_PI[1]
    square = rest * rest
    sin = rest * _polynomial(square, [(-1) ** n / math.factorial(2 * n + 1) for n in range(8)])
    cos = _polynomial(square, [(-1) ** n / math.factorial(2 * n) for n in range(9)])
    quadrant = quarters - 4 * np.floor(quarters / 4)
    odd = abs(quadrant - 2) == 1.0
    sin, cos = np.where(odd, cos, sin), np.where(odd, sin, cos)
    return np.where(quadrant > 1.5, -sin, sin), np.where(abs(quadrant - 1.5) < 1.0, -cos, cos)


def arctan(x: Any) -> Any:
    size = abs(x)
    large, small = size > 1 + math.sqrt(2), size < math.sqrt(2) - 1
    numerator = np.where(large, -1.0, np.where(small, size, size - 1))
    rest = numerator / np.where(large, size, np.where(small, 1.0, size + 1))
    series = rest * _polynomial(rest * rest, [(-1) ** n / (2 * n + 1) for n in range(19)])
    angle = np.where(large, math.pi / 2, np.where(small, 0.0, math.pi / 4)) + series
    return np.where(x < 0.0, -angle, angle)


def arctan2(y: Any, x: Any) -> Any:
    turn = np.where(x < 0.0, np.where(y < 0.0, -math.pi, math.pi), 0.0)
    return np.arctan(y / np.where(x == 0.0, 1e-300, x)) + turn


def power(base: Any, exponent: Any) -> Any:
    if not isinstance(exponent, int | float) or 2 * exponent % 1:
        return np.exp(exponent * np.log(base))
    if exponent < 0:
        return 1 / power(base, -exponent)
    if exponent < 2:
        return (base if exponent >= 1 else 1.0) * (np.sqrt(base) if exponent % 1 else 1.0)
    return power(base * base, exponent // 2) * power(base, exponent % 2)


# Unlike NumPy's, maximum and minimum give their second argument where the first is NaN. That
# makes np.clip safe for the index of a table.
UFUNCS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "absolute": abs,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "conjugate": lambda x: x,
    "maximum": lambda x, y: np.where(x > y, x, y),
    "minimum": lambda x, y: np.where(x < y, x, y),
    "square": lambda x: x * x,
    "hypot": lambda x, y: np.sqrt(x * x + y * y),
    "power": power,
    "exp": exp,
    "log": log,
    "sin": lambda x: _sin_cos(x)[0],
    "cos": lambda x: _sin_cos(x)[1],
    "tan": lambda x: operator.truediv(*_sin_cos(x)),
    "arctan": arctan,
    "arctan2": arctan2,
    "arccos": lambda x: arctan2(np.sqrt((1 - x) * (1 + x)), x),
}
