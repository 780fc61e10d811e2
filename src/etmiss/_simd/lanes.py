"""Stand-ins for numbers that record what is done to them."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from etmiss._simd import elementary
from etmiss._simd.complex import Complex

Real: TypeAlias = Any
"""A float, a NumPy array or `Lanes`: formulas serve all three."""


class BranchError(TypeError):
    """A formula asked for the value of one point, which a tape can't record."""


class Operation(NamedTuple):
    name: str
    operands: tuple[int, ...] = ()
    immediate: float = 0


class Tape:
    """The operations of one formula, and the memory that they read.

    Parameters and tables live in the memory, so their values can change without recompiling.
    """

    def __init__(self) -> None:
        self.operations: list[Operation] = []
        self.memory: list[float] = []
        self.inputs: list[int] = []
        self._last_inputs = 0
        self._recorded: dict[Operation, Lanes] = {}

    def input(self, *, last: bool = False) -> "Lanes":
        """The next coordinate of each point. Those marked ``last`` follow all others."""
        number = len(self.inputs)
        self.inputs.insert(number if last else number - self._last_inputs, number)
        self._last_inputs += last
        return self.record("input", immediate=number)

    def parameter(self, value: float) -> "Lanes":
        """A number that all points share."""
        self.memory.append(float(value))
        return self.record("parameter", immediate=len(self.memory) - 1)

    def table(self, values: ArrayLike) -> Callable[[Real], "Lanes"]:
        """A function that reads ``values[int(index)]``. The caller keeps the index in range."""
        start = self._store(values)
        return lambda index: self.record("lookup", start, index)

    def call(
        self, address: int, arguments: Sequence[Real], parameters: ArrayLike, count: int, live: Real
    ) -> list["Lanes"]:
        """The ``count`` results of a C function, called for each point where ``live`` holds.

        It is ``void f(double* arguments, double* parameters, double* results)``. A result that it
        leaves unwritten is NaN.
        """
        # An address is below 2**53, so a double holds it exactly.
        header = self.parameter(address), self._store(parameters), live
        call = self.record("call", *header, *arguments, immediate=count)
        return [self.record("result", call, immediate=index) for index in range(count)]

    def record(self, name: str, *operands: Real, immediate: float = 0) -> "Lanes":
        """Add an operation, unless the same one is on the tape already."""
        operation = Operation(name, tuple(map(self.position, operands)), immediate)
        if operation not in self._recorded:
            self._recorded[operation] = Lanes(self, len(self.operations))
            self.operations.append(operation)
        return self._recorded[operation]

    def position(self, value: Real) -> int:
        if isinstance(value, Lanes):
            return value.position
        kind = "truth" if isinstance(value, bool | np.bool_) else "number"
        return self.record(kind, immediate=float(value)).position

    def _store(self, values: ArrayLike) -> "Lanes":
        start = self.parameter(len(self.memory) + 1)
        self.memory += np.ravel(values).astype(float).tolist()
        return start


def _recording(name: str, *, swap: bool = False) -> Callable[..., Any]:
    def method(self: "Lanes", *others: Real) -> "Lanes":
        return self.tape.record(name, *((*others, self) if swap else (self, *others)))

    return method


def _arithmetic(name: str, *, swap: bool = False) -> Callable[..., Any]:
    def method(self: "Lanes", other: Any) -> Any:
        if isinstance(other, complex):
            pair = Complex(self, 0.0), Complex(other.real, other.imag)
            return getattr(operator, name)(*(pair[::-1] if swap else pair))
        if not isinstance(other, Lanes | int | float | np.number):
            return NotImplemented
        left, right = (other, self) if swap else (self, other)
        if name in ("add", "mul") and not (isinstance(right, Lanes) and right.follows(left)):
            left, right = right, left
        return _simplified(self.tape, name, left, right)

    return method


def _simplified(tape: Tape, name: str, left: Real, right: Real) -> Real:
    """Spinors and four-vectors are full of exact zeros and ones, which cost nothing this way."""
    if not isinstance(left, Lanes):
        if left == 0:
            return right if name == "add" else -right if name == "sub" else 0.0
        if name == "mul" and abs(left) == 1:
            return right if left == 1 else -right
    elif not isinstance(right, Lanes):
        return left + -right if name == "sub" else left * (1 / np.float64(right))
    return tape.record(name, left, right)


class Lanes:
    """One number, or one truth value, for each point of a batch."""

    __slots__ = ("position", "tape")

    def __init__(self, tape: Tape, position: int) -> None:
        self.tape, self.position = tape, position

    __add__, __radd__ = _arithmetic("add"), _arithmetic("add", swap=True)
    __sub__, __rsub__ = _arithmetic("sub"), _arithmetic("sub", swap=True)
    __mul__, __rmul__ = _arithmetic("mul"), _arithmetic("mul", swap=True)
    __truediv__, __rtruediv__ = _arithmetic("truediv"), _arithmetic("truediv", swap=True)
    __neg__, __abs__, __invert__ = _recording("neg"), _recording("fabs"), _recording("not")
    __lt__, __gt__ = _recording("<"), _recording("<", swap=True)
    __le__, __ge__ = _recording("<="), _recording("<=", swap=True)
    __eq__, __ne__ = _recording("=="), _recording("!=")
    __and__ = __rand__ = _recording("and")
    __or__ = __ror__ = _recording("or")

    def __pow__(self, power: Real) -> Real:
        return elementary.power(self, power)

    def __rpow__(self, base: Real) -> Real:
        return elementary.power(base, self)

    def __pos__(self) -> "Lanes":
        return self

    def conjugate(self) -> "Lanes":
        return self

    real = property(conjugate)
    imag = 0.0

    def follows(self, other: Real) -> bool:
        """The order that lets a·b and b·a be recorded once, with plain numbers first."""
        return not isinstance(other, Lanes) or other.position <= self.position

    def __bool__(self) -> bool:
        raise BranchError(
            "it runs on many points at once, as on NumPy arrays: use np.where, & and | in place "
            "of if, and, or, min and max, and NumPy's functions in place of math's"
        )

    def __float__(self) -> float:
        return float(bool(self))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Real) -> Real:
        plain = [value.item() if isinstance(value, np.generic) else value for value in inputs]
        if ufunc.__name__ in ("sqrt", "floor", "rint"):
            return self.tape.record(ufunc.__name__, *plain)
        if method != "__call__" or ufunc.__name__ not in elementary.UFUNCS:
            return NotImplemented
        return elementary.UFUNCS[ufunc.__name__](*plain)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Real:
        if function is np.clip:
            return np.minimum(np.maximum(args[0], args[1]), args[2])
        if function is not np.where:
            return NotImplemented
        condition, chosen, otherwise = args
        if not isinstance(condition, Lanes):
            return chosen if condition else otherwise
        return self.tape.record("select", condition, chosen, otherwise)
