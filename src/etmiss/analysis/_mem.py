"""The ``[mem]`` table: its discriminant, and the columns that it adds to the events."""

import dataclasses
import functools
import operator
import re
from collections.abc import Callable, Iterator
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

_DISCRIMINANT_KEYS = {"method", "scales", "restarts", "effort", "pdfs", "rtol", "normalise"}
_MADGRAPH = "madgraph"
_PATH_KEYS = ("pdf", "param_card")


class Methods:
    """The hypotheses of a config. They are built once, and travel to the workers."""

    def __init__(self, config: Config) -> None:
        assert config.mem is not None
        self.table = table = config.mem
        try:
            signal, *backgrounds = (_process(each, config) for each in _hypotheses(config))
            if set(table.visible) != set(signal.visible_names):
                raise ValueError(
                    f"visible must have the keys {', '.join(signal.visible_names)}, "
                    f"but has {', '.join(table.visible) or 'none'}"
                )
            options = table.model_dump(include=_DISCRIMINANT_KEYS, exclude_none=True)
            self.chi = mem.Discriminant(
                signal=signal, backgrounds=backgrounds, seed=config.seed, **options
            )
        except (ValueError, TypeError, EtmissError) as error:
            raise ConfigError(f"mem: {error}") from error

    @property
    def expressions(self) -> list[str]:
        """What χ needs of the events."""
        needed = [*self.table.visible.values(), self.table.met]
        if any(each.met_resolution == "event" for each in (self.chi.signal, *self.chi.backgrounds)):
            needed += [f"({self.table.met}\n).cov{axes}" for axes in ("XX", "XY", "YY")]
        return needed

    def columns(self, events: ak.Array) -> Columns:
        """χ and every hypothesis's result, as flat columns."""
        visible = {name: Expression(text)(events) for name, text in self.table.visible.items()}
        result = self.chi(visible, met=Expression(self.table.met)(events), workers=1)
        flat: Columns = {}
        parts = [("signal", self.chi.signal, result.signal)]
        parts += [(each.name, each, result.backgrounds[each.name]) for each in self.chi.backgrounds]
        for name, column in (leaf for part in parts for leaf in _informative(*part)):
            if flat.setdefault(name, column) is not column:
                raise ConfigError(f"mem: two results would be called {name}; give another name")
        # As −∞, an event with a missing lepton would count in the control bin.
        status = ak.to_numpy(result.status)
        log_chi = np.where(status == mem.Status.INVALID_INPUT, np.nan, ak.to_numpy(result.log_chi))
        return {"log_chi": log_chi, "mem_status": status, **flat}


def provides(field: str) -> bool:
    """Whether a name in an expression is one of the columns made here."""
    return field == "log_chi" or field.startswith("mem_")


def has_own_process(config: Config) -> bool:
    """Whether a hypothesis is a Python object, which the config's text does not describe."""
    return any(not isinstance(each.process, str) for each in _hypotheses(config))


def input_files(config: Config) -> list[Path]:
    """The PDF grids, parameter cards and models that the hypotheses read."""
    values = [value for h in _hypotheses(config) for value in _keywords(h, config).values()]
    flat = [each for value in values for each in (value if isinstance(value, list) else [value])]
    paths = [value for value in flat if isinstance(value, Path)]
    return [file for path in paths for file in (path, *sorted(path.glob("*"))) if file.is_file()]


def _hypotheses(config: Config) -> list[Hypothesis]:
    return [config.mem.signal, *config.mem.backgrounds] if config.mem else []


def _keywords(hypothesis: Hypothesis, config: Config) -> dict[str, Any]:
    """The arguments of a process's function, with paths starting from the config's folder."""
    assert config.mem is not None
    keywords, folder = config.mem.options | (hypothesis.model_extra or {}), config.folder
    for key in keywords.keys() & _PATH_KEYS:
        keywords[key] = folder / Path(keywords[key]).expanduser()
    if models := keywords.get("model"):
        keywords["model"] = [
            folder / Path(name).expanduser() if "/" in name else name
            for name in ([models] if isinstance(models, str) else models)
        ]
    return keywords


def _process(hypothesis: Hypothesis, config: Config) -> "mem.Process":
    process = hypothesis.process
    if isinstance(process, mem.Process):
        return process
    require_known("process", [process], [*mem.processes.BUILT_IN, _MADGRAPH])
    factory = mem.madgraph.process if process == _MADGRAPH else mem.processes.BUILT_IN[process]
    keywords = _keywords(hypothesis, config)
    cuts = keywords.pop("cuts", None)
    built = factory(**keywords)
    return built if cuts is None else dataclasses.replace(built, cuts=_acceptance(cuts, built))


def _acceptance(table: Any, process: "mem.Process") -> Callable[[Any], Any]:
    """The ``cuts`` of a process, from ``{name = {min_pt = ..., max_eta = ...}}``."""
    if not (table and isinstance(table, dict) and all(isinstance(x, dict) for x in table.values())):
        raise ValueError('cuts must be a table such as { "l+" = { min_pt = 10, max_eta = 2.5 } }')
    require_known("particle in cuts:", table, process.visible_names)
    bounds = []
    for name, keys in table.items():
        require_known("key in cuts:", keys, ["min_pt", "max_eta"])
        bounds.append((name, float(keys.get("min_pt", 0)), float(keys.get("max_eta", np.inf))))
    return functools.partial(_within, bounds)


def _within(bounds: list[tuple[str, float, float]], p: Any) -> Any:
    passes = ((p[name].pt > pt) & (abs(p[name].eta) < eta) for name, pt, eta in bounds)
    return functools.reduce(operator.and_, passes)


def _informative(
    label: str, process: "mem.Process", result: ak.Array
) -> Iterator[tuple[str, np.ndarray]]:
    """A hypothesis's columns, but for those that would repeat the input."""
    repeated = {("assignment", each.name) for each in process.visibles if not each.permute}
    repeated |= {
        ("visible", each.name) for each in process.visibles if not (each.permute or each.transfer)
    }
    for path, column in _leaves((), result):
        if path[:2] not in repeated:
            yield _plain_name("_".join(("mem", label, *path))), column


def _plain_name(name: str) -> str:
    """ROOT and expressions both need such names: "W+" becomes Wplus, and "nu~" nubar."""
    spelt = name.replace("+", "plus").replace("-", "minus").replace("~", "bar")
    return re.sub(r"\W", "_", spelt)


def _leaves(path: tuple[str, ...], record: ak.Array) -> Iterator[tuple[tuple[str, ...], Any]]:
    if not record.layout.is_record:
        yield path, ak.to_numpy(record)
    for field in record.fields:
        yield from _leaves((*path, field), record[field])
