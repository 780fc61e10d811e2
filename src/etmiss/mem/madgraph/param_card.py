"""Reading a model's parameters from a card in the SLHA format."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

from etmiss.errors import ReadError
from etmiss.mem.madgraph.description import Description, Entry, short_name


def read_parameters(path: str | os.PathLike[str], description: Description) -> dict[str, float]:
    """The value of each free parameter of the model, by its short name."""
    try:
        text = Path(path).expanduser().read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise ReadError(f"can't read the parameter card {path}: {error.strerror}") from None
    card = dict(_entries(text))

    def number(block: object, *indices: str | int) -> float:
        entry = (str(block).lower(), *indices)
        try:
            if math.isfinite(value := float(card[entry].replace("d", "e"))):
                return value
        except (KeyError, ValueError):
            pass
        raise ReadError(
            f"{path} has {card.get(entry, 'nothing')} for {_label(entry)}, where the model needs "
            "a number; start from the param_card.dat that MadGraph writes for this model"
        )

    # A restricted model has dropped some parameters, and would ignore the card's values for them.
    for kind, rules in description.restrictions.items():
        for block, indices, *source, _comment in rules:
            if (block, *indices) in card:
                scale = number(block, *source[0]) if source else 1
                fixed = {"zero": 0, "one": 1, "identical": 1, "opposite": -1}[kind] * scale
                if not math.isclose(number(block, *indices), fixed, rel_tol=1e-6, abs_tol=1e-12):
                    raise ReadError(
                        f"the model fixes {_label((block, *indices))} at {fixed:g}, but {path} has "
                        f"{card[block, *indices]}; add '-full' to the model's name to free it"
                    )
    return {short_name(name): number(*p.entry) for name, p in description.parameters.items()}


def _entries(text: str) -> Iterator[tuple[Entry, str]]:
    block = None
    for line in text.lower().splitlines():
        match line.partition("#")[0].split():
            case ["block", name, *_]:
                block = name
            case ["decay", pdg, width, *_] if pdg.lstrip("-").isdecimal():
                block = None
                yield ("decay", int(pdg)), width
            case [*indices, value] if block and all(i.lstrip("-").isdecimal() for i in indices):
                yield (block, *map(int, indices)), value


def _label(entry: Entry) -> str:
    return " ".join(map(str, entry)).upper()
