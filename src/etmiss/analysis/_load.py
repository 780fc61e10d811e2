"""Reading a config, and saying in one line what is wrong with it."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from etmiss.analysis._consistency import check
from etmiss.analysis.config import Config
from etmiss.errors import ConfigError

Source = str | os.PathLike[str] | Mapping[str, Any] | Config

MAX_BYTES = 10_000_000


def load(source: Source) -> Config:
    """Read and check an analysis config.

    Parameters
    ----------
    source
        A TOML file, whose paths are relative to its own folder, or the same tables as nested
        dicts, whose paths are relative to the working folder.

    Raises
    ------
    ConfigError
        Names the key that is wrong, missing or unknown.

    Examples
    --------
    >>> load({"samples": {"2018": {"role": "data", "file": "a.root"}}})
    Traceback (most recent call last):
    etmiss.errors.ConfigError: config: samples.2018: unknown key 'file'; did you mean 'files'?
    """
    document: Any
    if isinstance(source, Config | Mapping):
        name, folder = "config", Path()
        document = source if isinstance(source, Config) else dict(source)
    else:
        path = Path(source).expanduser()
        name, folder, document = str(path), path.parent, {"title": path.stem} | _parse(path)
    try:
        config = Config.model_validate(document)
        config = config.model_copy(
            update={"folder": (folder / config.folder.expanduser()).resolve()}
        )
        check(config)
    except pydantic.ValidationError as error:
        raise ConfigError(f"{name}: {_first_problem(error, document)}") from None
    except ValueError as error:
        raise ConfigError(f"{name}: {error}") from None
    return config


def _parse(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} is too large for a TOML config: the limit is 10 MB")
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise ConfigError(f"can't read the config {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text: a config is TOML, saved as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        found = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(found[1]) - 1] if found else ""
        # The line's repr shows a no-break space that came with pasted text.
        shown = f": {line!r:.100}" if line else ""
        hint = "; write paths with / or in 'single quotes'" if "\\" in line else ""
        raise ConfigError(f"{path} is not valid TOML: {error}{shown}{hint}") from None


def _first_problem(error: pydantic.ValidationError, document: Any) -> str:
    problems = [(_keys(problem["loc"], document), problem) for problem in error.errors()]
    keys, first = problems[0]
    if first["type"] == "missing":
        text = f"the key {first['loc'][-1]!r} is missing"
    elif first["type"] == "value_error":
        text = str(first["ctx"]["error"])
    else:
        # A key that takes several types has one complaint for each.
        wanted = [
            "a table" if problem["type"] in ("model_type", "dict_type") else problem["msg"]
            for where, problem in problems
            if where == keys
        ]
        text = ", or ".join(message.removeprefix("Input should be ") for message in wanted)
        text = f"{first['input']!r:.60} can't be used; expected: {text}"
    return f"{'.'.join(keys)}: {text}" if keys else text


def _keys(location: tuple[int | str, ...], document: Any) -> list[str]:
    """The user's own keys in a pydantic location, which also names types and validators."""
    keys = []
    for part in location:
        if isinstance(document, dict) and part in document:
            keys.append(str(part))
            document = document[part]
        elif isinstance(document, list) and isinstance(part, int):
            document = document[part]
    return keys
