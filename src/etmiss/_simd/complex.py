"""Complex numbers whose two parts are recorded separately."""

from collections.abc import Callable
from typing import Any


def _on_parts(function: Callable[["Complex", Any, Any], "Complex"]) -> Callable[..., Any]:
    def method(self: "Complex", other: Any) -> Any:
        return function(self, other.real, other.imag) if hasattr(other, "imag") else NotImplemented

    return method


class Complex:
    """What ``x + 1j * y`` gives for recorded numbers. It acts as Python's ``complex`` does."""

    __slots__ = ("imag", "real")
    __array_ufunc__ = None

    def __init__(self, real: Any, imag: Any) -> None:
        self.real, self.imag = real, imag

    def _add(self, real: Any, imag: Any) -> "Complex":
        return Complex(self.real + real, self.imag + imag)

    def _multiply(self, real: Any, imag: Any) -> "Complex":
        return Complex(self.real * real - self.imag * imag, self.real * imag + self.imag * real)

    def _divide(self, real: Any, imag: Any) -> "Complex":
        is_real = isinstance(imag, int | float) and imag == 0
        inverse = 1 / real if is_real else 1 / (real * real + imag * imag)
        if is_real:
            return self._multiply(inverse, 0.0)
        return self._multiply(real * inverse, -imag * inverse)

    __add__ = __radd__ = _on_parts(_add)
    __mul__ = __rmul__ = _on_parts(_multiply)
    __truediv__ = _on_parts(_divide)
    __sub__ = _on_parts(lambda z, real, imag: Complex(z.real - real, z.imag - imag))
    __rsub__ = _on_parts(lambda z, real, imag: Complex(real - z.real, imag - z.imag))
    __rtruediv__ = _on_parts(lambda z, real, imag: Complex(real, imag)._divide(z.real, z.imag))

    def __neg__(self) -> "Complex":
        return Complex(-self.real, -self.imag)

    def __abs__(self) -> Any:
        return (self.real * self.real + self.imag * self.imag) ** 0.5

    def conjugate(self) -> "Complex":
        return Complex(self.real, -self.imag)
