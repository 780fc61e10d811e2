"""The kinds of value that a config holds."""

from collections.abc import Collection, Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from etmiss._names import name_hint
from etmiss.selection import Expression


def require_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    """Refuse the first name that is not known, and say what may have been meant."""
    for name in names:
        if name not in known:
            hint = name_hint(name.lower(), known)
            raise ValueError(f"unknown {kind} {name!r}" + (f"; {hint}" if known else ""))


class Table(BaseModel):
    """A TOML table. Nothing is converted: ``true`` is not 1, and ``"1,5"`` is no number."""

    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if isinstance(table, dict) and cls.model_config["extra"] == "forbid":
            require_known("key", table, cls.model_fields)
        return table


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _as_text(value: Any) -> Any:
    return repr(value) if type(value) in (int, float) else value


def _parsed(text: str) -> str:
    Expression(text)
    return text


def as_list(value: Any) -> Any:
    """One item stands for a list of one."""
    return value if isinstance(value, list) else [value]


def _self_named(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    return {str(item): item for item in as_list(value)}


Count = Annotated[int, Field(ge=0), BeforeValidator(_whole)]  # TOML reads 1e4 as a float
Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Names = Annotated[list[str], Field(min_length=1), BeforeValidator(as_list)]
Formula = Annotated[str, BeforeValidator(_as_text), AfterValidator(_parsed)]
# A table of names and expressions, or a list of expressions that are their own names.
NamedFormulas = Annotated[dict[str, Formula], BeforeValidator(_self_named)]
