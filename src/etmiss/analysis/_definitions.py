"""What expressions reach through the definitions of ``[selection]``."""

import re
from collections.abc import Iterable, Mapping

from etmiss.selection import Expression

_GENERATOR_WEIGHTS = {"weight", "genWeight", "mcWeight", "EventWeight"}


def names_used(texts: Iterable[str], define: Mapping[str, str]) -> set[str]:
    """The names in the expressions, in the definitions of those names, and so on."""
    used: set[str] = set()
    pending = list(texts)
    while pending:
        new = Expression(pending.pop()).names - used
        used |= new
        pending += [define[name] for name in new & define.keys()]
    return used


def check_scale_factor(where: str, text: str | None, define: Mapping[str, str]) -> None:
    """Refuse a factor that would apply the generator weight twice. A ratio to it is in order."""
    if text is None:
        return
    used = names_used([text], define)
    spelt = " ".join([text, *(define[name] for name in used & define.keys())])
    for name in sorted(used & _GENERATOR_WEIGHTS):
        if not re.search(rf"/[\s(]*(abs[\s(]+)?{name}\b", spelt):
            raise ValueError(
                f"{where}.scale_factor: the generator weight is always applied, so {name!r} would "
                f"count twice; leave it out, or to replace it divide by it, as in 'other / {name}'"
            )
