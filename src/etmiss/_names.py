"""Helping with a name that is not known."""

import difflib
from collections.abc import Collection


def name_hint(name: str, known: Collection[str]) -> str:
    """The remedy for an unknown name: the nearest known one, or else all of them."""
    close = difflib.get_close_matches(name, known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
