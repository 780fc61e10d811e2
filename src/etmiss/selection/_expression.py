"""Expressions: what they need from a file, and their value."""

import ast
import itertools
from collections.abc import Mapping
from typing import Any

import awkward as ak
import numpy as np

from etmiss import kinematics
from etmiss.errors import InputError
from etmiss.selection import _operations as operations
from etmiss.selection._functions import FUNCTIONS
from etmiss.selection._syntax import dotted_name, parse, suggestion

CONSTANTS = {"pi": np.pi, "inf": np.inf, "true": True, "false": False}


class Expression:
    """A cut or a formula in the language of ``docs/selection.md``. It can't run other code.

    Examples
    --------
    >>> events = ak.Array([{"jets": [{"pt": 80.0}, {"pt": 20.0}]}, {"jets": []}])
    >>> Expression("count(jets.pt > 30) >= 1")(events).tolist()
    [True, False]
    >>> Expression("jets[0].pt / 2")(events).tolist()
    [40.0, None]
    """

    def __init__(self, text: str | float) -> None:
        self.text = str(text)
        self._tree = parse(self.text)

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression, (self.text,)

    @property
    def fields(self) -> frozenset[str]:
        """What `etmiss.read` must be asked for, such as ``met.pt`` and ``muons.tightId``."""
        return frozenset(self.trace({})[0])

    @property
    def names(self) -> frozenset[str]:
        """The top-level names that it uses, such as ``met`` and ``muons``."""
        return frozenset(field.partition(".")[0] for field in self.fields)

    def trace(self, defined: Mapping[str, set[str]]) -> tuple[set[str], set[str]]:
        """The fields that it needs, and the collections from which its value picks objects.

        ``defined`` gives those collections for each name that an earlier expression defined.
        """
        needed: set[str] = set()
        origins = _trace(self._tree, defined, needed)
        return needed, origins

    def __call__(self, events: Any, objects: Any = None) -> Any:
        """Evaluate on an array of events, or on a mapping from names to arrays.

        With ``objects``, a bare name such as ``pt`` means that field of the objects.
        """
        try:
            with np.errstate(all="ignore"):
                value = _Evaluator(events, objects).value(self._tree)
        except (ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
            raise InputError(f"in the expression {self.text!r}: {_reason(error)}") from error
        if isinstance(value, list):
            raise InputError(f"the expression {self.text!r} must have one value, not several")
        if np.isscalar(value) and isinstance(events, ak.Array):
            return ak.Array(np.full(len(events), value))
        return value


def _reason(error: Exception) -> str:
    if "cannot broadcast" in str(error):
        return "it combines lists of different lengths; pick one object of each, as in jets[0]"
    return str(error).strip().partition("\n")[0]


def _trace(node: ast.AST, defined: Mapping[str, set[str]], needed: set[str]) -> set[str]:
    name = dotted_name(node)
    if name and name.partition(".")[0] not in defined:
        origins = {name} - CONSTANTS.keys()
        needed |= origins
        return origins
    if isinstance(node, ast.Name):
        return defined[node.id]
    children = (
        [*node.args, *node.keywords] if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    )
    below = [_trace(child, defined, needed) for child in children]
    match node:
        case ast.Attribute(attr=attribute):
            needed |= {f"{origin}.{attribute}" for origin in below[0]}
        case ast.Subscript():
            return below[0]
        case ast.IfExp():
            return below[1] | below[2]
        case ast.Call(func=ast.Name(id="merge")):
            return set().union(*below)
    return set()


class _Evaluator:
    def __init__(self, events: Any, objects: Any) -> None:
        self.events = events
        self.objects = objects
        self.known = set(events if isinstance(events, Mapping) else events.fields)

    def value(self, node: ast.AST) -> Any:
        match node:
            case ast.Constant(value=constant):
                return constant
            case ast.Name(id=name):
                return self.named(name)
            case ast.Attribute() if (path := dotted_name(node)) in self.known:
                return self.events[path]  # a branch with a dot in its name
            case ast.Attribute(value=owner, attr=name):
                return _attribute(self.value(owner), name)
            case ast.Subscript(value=owner, slice=index):
                return self.subscript(self.value(owner), index)
            case ast.BoolOp(op=operator, values=operands):
                combine = operations.all_of if isinstance(operator, ast.And) else operations.any_of
                return combine([self.value(operand) for operand in operands])
            case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=operand):
                return np.logical_not(operations.truth(self.value(operand)))
            case ast.UnaryOp(op=sign, operand=operand):
                number = operations.number(self.value(operand))
                return -number if isinstance(sign, ast.USub) else number
            case ast.BinOp(left=left, op=operator, right=right):
                return operations.arithmetic(type(operator), self.value(left), self.value(right))
            case ast.Compare(left=left, ops=operators, comparators=others):
                pairs = itertools.pairwise(map(self.value, [left, *others]))
                steps = zip(map(type, operators), pairs, strict=True)
                return operations.all_of([operations.compare(op, *pair) for op, pair in steps])
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                return operations.choose(*map(self.value, (test, body, otherwise)))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=keywords):
                options = {str(keyword.arg): self.value(keyword.value) for keyword in keywords}
                return FUNCTIONS[name](*map(self.value, arguments), **options)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return [self.value(item) for item in items]
        raise InputError(f"{ast.unparse(node)} is not allowed here")

    def named(self, name: str) -> Any:
        own = set() if self.objects is None else _attributes(self.objects)
        if name in own:
            return _attribute(self.objects, name)
        if name in self.known:
            return self.events[name]
        if name in CONSTANTS:
            return CONSTANTS[name]
        raise InputError(f"there is no field {name!r}{suggestion(name, self.known | own)}")

    def subscript(self, owner: Any, index: ast.expr) -> Any:
        if isinstance(index, ast.Slice):
            bounds = (index.lower, index.upper, index.step)
            picked = slice(*(bound and self.value(bound) for bound in bounds))
            return operations.lists(owner)[:, picked]
        picked = self.value(index)
        if isinstance(picked, int | np.integer):
            return operations.item(owner, int(picked))
        return operations.keep(owner, picked)


def _attributes(objects: Any) -> set[str]:
    fields = set(getattr(objects, "fields", ()))
    return fields | operations.MOMENTUM_PROPERTIES if fields else fields


def _attribute(objects: Any, name: str) -> Any:
    known = _attributes(objects)
    if name not in known:
        hint = "; use transverse_mass(lepton, met)" if name == "mt" else suggestion(name, known)
        raise InputError(f"there is no field .{name}{hint}")
    return objects[name] if name in objects.fields else getattr(kinematics.momenta(objects), name)
