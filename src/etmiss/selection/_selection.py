"""Selecting objects and events."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from etmiss.errors import InputError
from etmiss.selection import _operations as operations
from etmiss.selection._cutflow import Cutflow, Step, exact_sum
from etmiss.selection._expression import Expression
from etmiss.selection._syntax import suggestion

Rule = str | Callable[[Any], Any]

_FIRST_STEP = "all events"


@dataclass(frozen=True)
class Selected:
    """The result of a `Selection`.

    Attributes
    ----------
    events
        The events that pass, with the selected objects, the definitions, and ``weight``.
    mask
        For each input event, whether it passes.
    cutflow
        The yield after each cut.
    """

    events: ak.Array
    mask: NDArray[np.bool_]
    cutflow: Cutflow


class Selection:
    """Object cuts, then definitions, then event cuts, each in the order given.

    Parameters
    ----------
    cuts
        Event cuts, as a list or by label. Each is an expression, or a function of the events.
    objects
        For a collection, the condition that its objects must meet. Bare names are their fields.
    define
        New fields, or replacements, for later definitions, the cuts and the result.
    weight
        The event weight. ``None`` gives every event weight 1.

    Examples
    --------
    >>> events = ak.Array([
    ...     {"jets": [{"pt": 80.0}, {"pt": 20.0}], "weight": 2.0},
    ...     {"jets": [{"pt": 25.0}], "weight": 1.0},
    ... ])
    >>> selection = Selection({"one jet": "count(jets) == 1"}, objects={"jets": "pt > 30"})
    >>> selection(events).cutflow["one jet"].weight
    2.0
    """

    def __init__(
        self,
        cuts: Mapping[str, Rule] | Sequence[str] | str = (),
        *,
        objects: Mapping[str, str] | None = None,
        define: Mapping[str, Rule] | None = None,
        weight: Rule | None = "weight",
    ) -> None:
        if not isinstance(cuts, Mapping):
            cuts = {str(cut): cut for cut in ([cuts] if isinstance(cuts, str) else cuts)}
        if _FIRST_STEP in cuts:
            raise InputError(f"the cutflow starts with {_FIRST_STEP!r}; give the cut another label")
        self.cuts = {label: _parsed(cut) for label, cut in cuts.items()}
        self.objects = {name: Expression(text) for name, text in (objects or {}).items()}
        self.define = {name: _parsed(rule) for name, rule in (define or {}).items()}
        self.weight = _parsed("1" if weight is None else weight)

    def __repr__(self) -> str:
        return f"Selection({', '.join(f'{key}={value}' for key, value in vars(self).items())})"

    @property
    def fields(self) -> list[str]:
        """What `etmiss.read` must be asked for. Rules that are functions are not looked into."""
        return self.fields_for()

    def fields_for(self, *later: str | Expression) -> list[str]:
        """`fields`, and what these expressions will need of the selected events."""
        needed = set(self.objects)
        for name, mask in self.objects.items():
            needed |= {field if "." in field else f"{name}.{field}" for field in mask.fields}
        defined: dict[str, set[str]] = {}
        rules = [*self.define.items(), *((None, cut) for cut in self.cuts.values())]
        rules += [("weight", self.weight), *((None, _parsed(rule)) for rule in later)]
        for target, rule in rules:
            used, origins = rule.trace(defined) if isinstance(rule, Expression) else (set(), set())
            needed |= used
            if target is not None:
                defined[target] = origins
        return sorted(needed)

    def __call__(self, events: ak.Array) -> Selected:
        """Apply the selection. An event for which a cut is undefined fails it."""
        for name, mask in self.objects.items():
            events = ak.with_field(events, _passing_objects(events, name, mask), name)
        for name, rule in self.define.items():
            events = ak.with_field(events, rule(events), name)
        weights = self._weights(events)
        passing = np.ones(len(events), dtype=bool)
        steps = [_step(_FIRST_STEP, weights, 0)]
        for label, cut in self.cuts.items():
            decision = _one_an_event(cut(events), len(events), f"the cut {label!r}", "biu")
            undefined = np.count_nonzero(passing & np.ma.getmaskarray(decision))
            passing &= np.ma.filled(decision, 0).astype(bool)
            steps.append(_step(label, weights[passing], int(undefined)))
        selected = ak.with_field(events, weights, "weight")[passing]
        return Selected(ak.to_packed(selected), passing, Cutflow(tuple(steps)))

    def _weights(self, events: ak.Array) -> NDArray[np.float64]:
        column = _one_an_event(self.weight(events), len(events), "the weight", "biuf")
        weights: NDArray[np.float64] = np.ma.filled(column.astype(np.float64), np.nan)
        if broken := np.count_nonzero(~np.isfinite(weights)):
            raise InputError(
                f"the weight is missing, NaN or infinite in {broken} of {len(events)} events; "
                "give those a value, as in fill(muons[0].scale_factor, 1)"
            )
        return weights


def _parsed(rule: Rule) -> Callable[[Any], Any]:
    return rule if callable(rule) else Expression(rule)


def _passing_objects(events: ak.Array, name: str, mask: Expression) -> Any:
    if name not in events.fields:
        raise InputError(f"there are no objects {name!r}{suggestion(name, events.fields)}")
    condition = mask(events, events[name])
    try:
        return operations.keep(events[name], operations.truth(condition))
    except ValueError as error:
        raise InputError(f"{mask.text!r} must be true or false for each of the {name}") from error


def _one_an_event(value: Any, length: int, what: str, kinds: str) -> Any:
    column = ak.Array(np.full(length, value) if np.isscalar(value) else value)
    if column.ndim > 1 or len(column) != length:
        raise InputError(
            f"{what} must have one value for each event; "
            "reduce a list with any(), all(), count() or prod(), or pick an object with [0]"
        )
    if operations.dtype_kind(column) not in kinds:
        wanted = "a number" if "f" in kinds else "true or false"
        raise InputError(f"{what} must be {wanted}, but is {column.type.content}")
    return ak.to_numpy(column)


def _step(name: str, weights: NDArray[np.float64], undefined: int) -> Step:
    return Step(name, len(weights), undefined, exact_sum(weights), exact_sum(weights * weights))
