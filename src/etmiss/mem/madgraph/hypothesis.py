"""From a process in MadGraph's syntax to a `Process`."""

import dataclasses
import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from etmiss.errors import InputError
from etmiss.mem._tree import NARROW
from etmiss.mem.madgraph.amplitude import MadGraphAmplitude
from etmiss.mem.madgraph.description import ZERO, Description, short_name
from etmiss.mem.madgraph.library import library
from etmiss.mem.madgraph.param_card import read_parameters
from etmiss.mem.madgraph.resonances import Node, decay_tree, final_particles
from etmiss.mem.particles import Decay, Invisible, Visible
from etmiss.mem.process import Process
from etmiss.mem.transfer import from_options

Model = str | os.PathLike[str]

# The photon, and the Z and Higgs bosons, which are reconstructed if the process leaves them whole
_NEUTRAL_BUT_SEEN = {22, 23, 25, 35, 36}
_BOTTOM = 5


def process(
    definition: str,
    *,
    model: Model | Sequence[Model] = "sm",
    define: Mapping[str, str] | None = None,
    param_card: str | os.PathLike[str] | None = None,
    parameters: Mapping[str, float] | None = None,
    names: Mapping[str, str] | None = None,
    invisible: Collection[str] | None = None,
    transfer: Mapping[str, Any] | None = None,
    rebuild: bool = False,
    **options: Any,
) -> Process:
    """A hypothesis with MadGraph's amplitude, and the decay tree of its diagrams.

    The first call needs ``mg5_aMC`` and ``gfortran`` on PATH. Later ones read the cache.

    Parameters
    ----------
    definition
        What follows ``generate``, such as ``"p p > w+ w-, w+ > mu+ vm, w- > mu- vm~"``.
    model
        A model's name or UFO folder. In a list, the later ones are added to the first.
    define
        Labels for several particles, such as ``{"q": "u d u~ d~"}``.
    param_card
        An SLHA card to use in place of the model's default values.
    parameters
        Values that override those, by MadGraph's name in lower case, such as ``{"mt": 172.5}``.
    names
        New names for final particles, such as ``{"mu+": "l+"}``. The next two arguments use them.
    invisible
        The final particles that are not measured. By default these are the neutral, colourless
        ones, except for photons and Z and Higgs bosons.
    transfer
        A transfer function, or a table of its options, for each visible that is not exact.
    rebuild
        Run MadGraph even if the cache has the process.
    **options
        Passed to `Process`, such as ``sqrt_s``, ``scale``, ``pdf`` and ``name``.
    """
    models = [model] if isinstance(model, str | os.PathLike) else model
    built = library(" ".join(definition.split()), [*map(_located, models)], define or {}, rebuild)
    description = built.description
    finals = final_particles(description)
    order = _numbered([_label(node, description) for node in finals])
    _require_known("names", names or {}, order)
    order = [(names or {}).get(name, name) for name in order]
    if invisible is None:
        invisible = [
            name for name, n in zip(order, finals, strict=True) if _escapes(n, description)
        ]
    invisible = [invisible] if isinstance(invisible, str) else invisible
    _require_known("invisible", invisible, order)
    _require_known("transfer", transfer or {}, [name for name in order if name not in invisible])

    from_card = read_parameters(param_card, description) if param_card is not None else {}
    amplitude = MadGraphAmplitude.of(built, definition, order)
    amplitude = amplitude.with_parameters(**from_card | dict(parameters or {}))

    def size(name: str) -> float:
        return 0.0 if name == ZERO else abs(amplitude.parameters[short_name(name)])

    branches = decay_tree(description, size)
    resonances = [node for branch in branches for node in branch.walk() if node.daughters]
    labels = dict(
        zip(resonances, _numbered([_label(n, description) for n in resonances]), strict=True)
    )
    kinds = [_kind(node, description) for node in finals]
    seen_kinds = [kind for kind, name in zip(kinds, order, strict=True) if name not in invisible]

    def convert(node: Node) -> Any:
        mass = 0.0 if node.mass == ZERO else short_name(node.mass)
        if node.daughters:
            _check_width(node, labels[node], size(node.mass), size(node.width))
            daughters = map(convert, node.daughters)
            return Decay(*daughters, mass=mass, width=short_name(node.width), name=labels[node])
        (position,) = node.positions
        name, kind = order[position], kinds[position]
        if name in invisible:
            return Invisible(name, mass=mass)
        return Visible(
            name,
            mass=mass,
            transfer=from_options((transfer or {}).get(name)),
            permute=kind if seen_kinds.count(kind) > 1 else None,
            btag={abs(pdg) for pdg in node.flavours} == {_BOTTOM} if kind == "jet" else None,
        )

    tree = [convert(branch) for branch in branches]
    peaks = tuple((short_name(node.mass), short_name(node.width)) for node in resonances)
    return Process(tree, dataclasses.replace(amplitude, resonances=peaks), **options)


def _located(model: Model) -> Path | str:
    """A folder as an absolute path, and one of MadGraph's own models by name."""
    text = os.fspath(model)
    path = Path(text).expanduser().resolve()
    # "folder-name" is the model in that folder, with the restrictions of restrict_name.dat.
    folders = path, path.with_name(path.name.rpartition("-")[0] or path.name)
    if any((folder / "particles.py").is_file() for folder in folders):
        return path
    if os.sep in text:
        raise InputError(f"{text} is not the folder of a UFO model: it has no particles.py")
    return text


def _label(node: Node, description: Description) -> str:
    """The particle's name, or for several flavours the narrowest label that covers them."""
    names = sorted(description.particles[pdg].name for pdg in node.flavours)
    covering = [
        (len(members), label)
        for label, members in description.labels.items()
        if node.flavours <= members and label not in ("p", "all")
    ]
    return min(covering)[1] if len(names) > 1 and covering else "|".join(names)


def _numbered(names: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(f"{name}_{seen[name]}" if names.count(name) > 1 else name)
    return unique


def _escapes(node: Node, description: Description) -> bool:
    particles = {pdg: description.particles[pdg] for pdg in node.flavours}
    answer, *others = {
        particle.charge == 0 and particle.colour == 1 and pdg not in _NEUTRAL_BUT_SEEN
        for pdg, particle in particles.items()
    }
    if others:
        names = ", ".join(particle.name for particle in particles.values())
        raise InputError(f"only some of {names} are visible, so each needs a process of its own")
    return answer


def _kind(node: Node, description: Description) -> str:
    """Particles of one kind can't be told apart in a detector."""
    is_jet = all(abs(pdg) <= _BOTTOM or pdg == 21 for pdg in node.flavours)
    return "jet" if is_jet else _label(node, description)


def _check_width(node: Node, name: str, mass: float, width: float) -> None:
    if width == 0:
        raise InputError(
            f"{name} decays but has no width: set it in parameters=, or take a model that has one, "
            "such as 'sm-lepton_masses' for the τ"
        )
    if width < NARROW * mass and not node.in_every_diagram:
        raise InputError(
            f"{name} is so narrow that it must be in every diagram: write it as a decay chain"
        )


def _require_known(argument: str, given: Iterable[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"{argument}= has {name!r}, which is none of {', '.join(known)}")
