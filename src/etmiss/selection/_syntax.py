"""Parsing an expression into the part of Python's grammar that can only do arithmetic."""

import ast
import difflib
import re
from collections.abc import Iterable

from etmiss.errors import InputError, LimitError
from etmiss.selection._functions import FUNCTIONS
from etmiss.selection._operations import ARITHMETIC, COMPARISONS

MAX_LENGTH = 20_000
MAX_DEPTH = 200

_ROOT_SPELLINGS = {"&&": " and ", "||": " or ", "!": "~"}
_ALLOWED = (
    *(ast.Name, ast.Attribute, ast.Constant, ast.Subscript, ast.Slice, ast.Call, ast.keyword),
    *(ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.Invert, ast.USub, ast.UAdd),
    *(ast.BinOp, ast.BitAnd, ast.BitOr, *ARITHMETIC, ast.Compare, ast.In, ast.NotIn, *COMPARISONS),
    *(ast.IfExp, ast.Tuple, ast.List, ast.Load),
)


def parse(text: str) -> ast.expr:
    """The syntax tree of ``text``. It is only ever interpreted, never given to ``eval``."""
    if len(text) > MAX_LENGTH:
        raise LimitError(f"an expression may have {MAX_LENGTH} characters; one has {len(text)}")
    source = re.sub(r"#.*", "", text)
    source = re.sub(r"&&|\|\||!(?!=)", lambda found: _ROOT_SPELLINGS[found[0]], source)
    try:
        tree = ast.parse(" ".join(source.split()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", "it is nested too deeply")
        raise InputError(f"can't parse the expression {text!r}: {reason}") from None
    pending: list[tuple[ast.AST, int]] = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise LimitError(f"an expression may be nested {MAX_DEPTH} deep: {text[:40]!r}...")
        if problem := _problem(node):
            raise InputError(f"in the expression {text!r}: {problem}")
        pending += [(child, depth + 1) for child in ast.iter_child_nodes(node)]
    return tree


def _problem(node: ast.AST) -> str | None:
    match node:
        case ast.BitXor():
            return "write a power as **, not ^"
        case ast.UnaryOp(op=ast.Invert(), operand=ast.Constant()):
            return "~ means 'not' and doesn't flip bits; test a bit as in (flags & 4) == 0"
        case ast.Constant(value=value) if not isinstance(value, int | float):
            return f"{value!r} is not a number"
        case ast.Constant(value=int(value)) if value >= 2**63:
            return "a whole number must be below 2**63"
        case ast.Call(func=ast.Name(id=name)):
            if name not in FUNCTIONS:
                return f"there is no function {name!r}{suggestion(name, FUNCTIONS)}"
        case ast.Call():
            return "methods can't be called; use a function such as delta_r(a, b)"
        case ast.keyword(arg=None):
            return "** can't unpack arguments"
        case ast.Compare() if _binds_wrongly(node):
            return "& and | bind tighter than a comparison; write 'and' and 'or', or add brackets"
        case _ if not isinstance(node, _ALLOWED):
            return f"{ast.unparse(node) or type(node).__name__} is not allowed"
    return None


def _binds_wrongly(node: ast.Compare) -> bool:
    """Whether it holds an unbracketed & or |, as ``a > 1 & b < 2``, which is a > (1 & b) < 2."""
    operands = [node.left, *node.comparators]
    bracketed = {0: node.left.col_offset > node.col_offset}
    bracketed[len(node.ops)] = operands[-1].end_col_offset != node.end_col_offset
    return any(
        isinstance(operand, ast.BinOp)
        and isinstance(operand.op, ast.BitAnd | ast.BitOr)
        and not bracketed.get(position)
        for position, operand in enumerate(operands)
    )


def dotted_name(node: ast.AST) -> str | None:
    """``"Muon.PT"`` for a name or a chain of attributes of one, and None for anything else."""
    if isinstance(node, ast.Attribute):
        owner = dotted_name(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message that offers the known names nearest to a misspelt one."""
    by_lower_case = {each.lower(): each for each in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=3, cutoff=0.7)
    offers = " or ".join(repr(by_lower_case[each]) for each in nearest)
    return f"; did you mean {offers}?" if offers else ""
