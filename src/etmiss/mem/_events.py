"""From users' arrays to the rows that compiled channels read."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from etmiss import kinematics
from etmiss.errors import InputError, LimitError
from etmiss.mem.process import Process
from etmiss.mem.status import Status

MAX_ASSIGNMENTS = 720

Columns: TypeAlias = dict[tuple[str | None, str], Any]
"""Flat columns by object and quantity. The object ``None`` is the MET."""

COMPONENTS = "e", "px", "py", "pz"
_COVARIANCE = "covXX", "covXY", "covYY"


class Events(NamedTuple):
    rows: NDArray[np.float64]
    """(event, assignment, number): each visible's (E, px, py, pz), the MET, its covariance, and
    the sign that selects the process or its conjugate."""
    usable: NDArray[np.bool_]
    """(event, assignment). An invalid event has no usable assignment."""
    objects: NDArray[np.int64]
    """(assignment, visible): which measured object stands for each."""


def gather(processes: Sequence[Process], visible: Mapping[str, Any], met: Any) -> Columns:
    """The columns that the processes need. Virtual and dask arrays read nothing else."""
    columns: Columns = {}
    for process in processes:
        if not isinstance(visible, Mapping) or set(visible) != set(process.visible_names):
            given = list(visible) if isinstance(visible, Mapping) else type(visible).__name__
            raise InputError(
                f"{process.name} needs visible with the keys {list(process.visible_names)}, "
                f"not {given}"
            )
        if met is None and process.invisibles:
            raise InputError(f"{process.name} has invisible particles, so it needs met=")
        if isinstance(process.met_resolution, str):
            if not set(_COVARIANCE) <= set(getattr(met, "fields", ())):
                raise InputError(f"met_resolution='event' needs the MET's fields {_COVARIANCE}")
            columns |= {(None, name): met[name] for name in _COVARIANCE}
        for particle, field in itertools.product(process.visibles, ("btag", "charge")):
            rivals = (process.visibles[index] for index in _rivals(process, particle.name))
            wanted = any(getattr(rival, field) is not None for rival in rivals)
            if wanted and field in getattr(visible[particle.name], "fields", ()):
                columns[particle.name, field] = visible[particle.name][field]
    for name, objects in visible.items():
        components = kinematics.cartesian(objects)
        if len(components) != 4:
            raise InputError(f"visible[{name!r}] needs four-momenta, but has only pT and φ")
        columns |= {(name, key): x for key, x in zip(COMPONENTS, components, strict=True)}
    if met is not None:
        columns[None, "px"], columns[None, "py"] = kinematics.transverse(met)
    return columns


def _rivals(process: Process, name: str) -> list[int]:
    """The visibles that can't be told from this one, itself included."""
    label = process.visibles[process.visible_names.index(name)].permute
    return [
        index
        for index, other in enumerate(process.visibles)
        if other.name == name or (label is not None and other.permute == label)
    ]


def permutations(process: Process) -> NDArray[np.int64]:
    """For each way to assign the objects, the one that stands for each visible."""
    groups = list(dict.fromkeys(tuple(_rivals(process, name)) for name in process.visible_names))
    count = math.prod(math.factorial(len(group)) for group in groups)
    if count > MAX_ASSIGNMENTS:
        raise LimitError(
            f"{process.name} has {count} permutations, over the limit of {MAX_ASSIGNMENTS}: "
            "give b jets and light jets different labels"
        )
    orders = itertools.product(*map(itertools.permutations, groups))
    places = np.argsort(np.concatenate(groups))
    return np.array([list(itertools.chain(*order)) for order in orders])[:, places]


def arrange(process: Process, columns: Columns) -> Events:
    """Lay out NumPy columns for each assignment, and mark those that agree best with the tags."""
    names = process.visible_names
    count = len(columns[names[0], "e"])

    def table(keys: Sequence[tuple[str | None, str]], defaults: Sequence[Any]) -> Any:
        result = np.empty((count, len(keys)))
        for column, key, default in zip(result.T, keys, defaults, strict=True):
            column[:] = columns.get(key, default)
        return result

    keys = list(itertools.product(names, COMPONENTS))
    momenta = table(keys, [0.0] * len(keys)).reshape(count, len(names), 4)
    # Without a MET there are no invisibles, and no recoil is assumed.
    met = table([(None, "px"), (None, "py")], -momenta[:, :, 1:3].sum(axis=1).T)
    per_event = isinstance(process.met_resolution, str)
    covariance = table([(None, name * per_event) for name in _COVARIANCE], process.met_covariance)
    xx, xy, yy = covariance.T
    valid = np.isfinite(momenta).all(axis=(1, 2)) & np.isfinite(met).all(axis=1)
    valid &= (momenta[:, :, 1:3] != 0).any(axis=2).all(axis=1) & (momenta[:, :, 0] > 0).all(axis=1)
    valid &= (xx > 0) & (xx * yy > xy * xy) & (xx + yy < np.inf)

    signs = [1.0, -1.0] if any(particle.charge for particle in process.visibles) else [1.0]
    orders = permutations(process)
    objects, sign = np.tile(orders, (len(signs), 1)), np.repeat(signs, len(orders))
    rows = np.empty((count, len(objects), 4 * len(names) + 6))
    rows[:, :, :-6] = momenta[:, objects].reshape(count, len(objects), 4 * len(names))
    rows[:, :, -6:-1], rows[:, :, -1] = np.hstack([met, covariance])[:, None], sign

    charges, tags = (
        table([(name, field) for name in names], [np.nan] * len(names))[:, objects]
        for field in ("charge", "btag")
    )
    mismatches = np.zeros((count, len(objects)))
    for slot, particle in enumerate(process.visibles):
        if particle.btag is not None:
            mismatches += tags[:, :, slot] == (not particle.btag)
            if np.any(tags[:, :, slot] % 1 > 0):
                raise InputError("the field btag must be True or False: cut on the score first")
        if particle.charge:
            mismatches[charges[:, :, slot] * particle.charge * sign < 0] = np.inf
    usable = (mismatches == mismatches.min(axis=1, keepdims=True)) & (mismatches < np.inf)
    return Events(rows, usable & valid[:, None], objects)


def seeds(events: Events, seed: int) -> NDArray[np.uint32]:
    """A random seed from each event's own bits, so that neither order nor chunks matter."""
    bits = np.ascontiguousarray(events.rows[:, 0]).view(np.uint32).astype(np.uint64)
    factors = np.random.SeedSequence(seed).generate_state(bits.shape[1], np.uint64)
    return np.asarray((bits * factors).sum(axis=1) >> np.uint64(32), np.uint32)


def status(events: Events, solved: Any, converged: Any) -> NDArray[np.int8]:
    failure = np.where(events.usable.any(axis=1), Status.NO_SOLUTION, Status.INVALID_INPUT)
    success = np.where(converged, Status.OK, Status.NOT_CONVERGED)
    return np.where(solved, success, failure).astype(np.int8)
