"""The ``[mem]`` table: its discriminant, and the columns that it adds to the events."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from etmiss import mem
from etmiss.analysis._tables import Columns
from etmiss.analysis._values import require_known
from etmiss.analysis.config import Config, Hypothesis
from etmiss.errors import ConfigError, EtmissError
from etmiss.selection import Expression

_MADGRAPH = "madgraph"
_PATH_KEYS = ("pdf", "param_card")


class Methods:
    """The hypotheses of a config. They are built once, and travel to the workers."""

    def __init__(self, config: Config) -> None:
        assert config.mem is not None
        self.table = table = config.mem
        try:
            signal, *backgrounds = (_process(each, config.folder) for each in _hypotheses(config))
            if set(table.visible) != set(signal.visible_names):
                raise ValueError(
                    f"visible must have the keys {', '.join(signal.visible_names)}, "
                    f"but has {', '.join(table.visible) or 'none'}"
                )
            options = table.model_dump(
                include={"method", "scales", "restarts", "rtol", "normalise"}, exclude_none=True
            )
            self.chi = mem.Discriminant(
                signal=signal, backgrounds=backgrounds, seed=config.seed, **options
            )
        except (ValueError, TypeError, EtmissError) as error:
            raise ConfigError(f"mem: {error}") from error

    def columns(self, events: ak.Array) -> Columns:
        """χ and every hypothesis's result, as flat columns."""
        visible = {name: Expression(text)(events) for name, text in self.table.visible.items()}
        result = self.chi(visible, met=Expression(self.table.met)(events), workers=1)
        flat = dict(_leaves("mem", result))
        return {"log_chi": flat.pop("mem_log_chi"), **flat}


def provides(field: str) -> bool:
    """Whether a name in an expression is one of the columns made here."""
    return field == "log_chi" or field.startswith("mem_")


def has_own_process(config: Config) -> bool:
    """Whether a hypothesis is a Python object, which the config's text does not describe."""
    return any(not isinstance(each.process, str) for each in _hypotheses(config))


def input_files(config: Config) -> list[Path]:
    """The PDF grids, parameter cards and models that the hypotheses read."""
    values = [value for h in _hypotheses(config) for value in _keywords(h, config.folder).values()]
    flat = [each for value in values for each in (value if isinstance(value, list) else [value])]
    paths = [value for value in flat if isinstance(value, Path)]
    return [file for path in paths for file in (path, *sorted(path.glob("*"))) if file.is_file()]


def _hypotheses(config: Config) -> list[Hypothesis]:
    return [config.mem.signal, *config.mem.backgrounds] if config.mem else []


def _keywords(hypothesis: Hypothesis, folder: Path) -> dict[str, Any]:
    """The arguments of a process's function, with paths starting from the config's folder."""
    keywords = dict(hypothesis.model_extra or {})
    for key in keywords.keys() & _PATH_KEYS:
        keywords[key] = folder / Path(keywords[key]).expanduser()
    if models := keywords.get("model"):
        keywords["model"] = [
            folder / Path(name).expanduser() if "/" in name else name
            for name in ([models] if isinstance(models, str) else models)
        ]
    return keywords


def _process(hypothesis: Hypothesis, folder: Path) -> "mem.Process":
    if not isinstance(name := hypothesis.process, str):
        return name  # type: ignore[no-any-return]
    require_known("process", [name], [*mem.processes.BUILT_IN, _MADGRAPH])
    factory = mem.madgraph.process if name == _MADGRAPH else mem.processes.BUILT_IN[name]
    return factory(**_keywords(hypothesis, folder))


def _leaves(prefix: str, record: ak.Array) -> Iterator[tuple[str, np.ndarray]]:
    if not record.fields:
        yield prefix, ak.to_numpy(ak.fill_none(record, np.nan))
    for field in record.fields:
        # ROOT and expressions both need plain names: "W+" becomes Wplus, and "nu~" nubar.
        plain = field.replace("+", "plus").replace("-", "minus").replace("~", "bar")
        name = (
            prefix if field == "backgrounds" else f"{prefix}_{re.sub(r'[^0-9A-Za-z]', '_', plain)}"
        )
        yield from _leaves(name, record[field])
