"""The files of a run. They are made aside, and moved into place once all are complete."""

import functools
import json
import math
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from etmiss import io
from etmiss._parallel import thread_map
from etmiss.analysis._figures import figures
from etmiss.analysis._report import report_html
from etmiss.analysis._tables import IDENTIFIERS
from etmiss.analysis.results import FORMAT, Results
from etmiss.errors import InputError

_ROWS_AT_ONCE = 200_000
_RESULTS = "results.json"
_PATTERNS = (_RESULTS, "report.html", "workspace.json", "plots/*.png", "events/*")


def check_folder(folder: Path) -> None:
    """Refuse a folder where the results could replace files that no earlier run wrote."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file: choose a folder for the results")
    present = {path for pattern in _PATTERNS for path in folder.glob(pattern)}
    for path in sorted(present - _earlier_files(folder)):
        if not path.name.startswith("."):
            raise InputError(
                f"{path} is not from an earlier run, and could be overwritten: "
                "move it, or choose another folder"
            )


def save(results: Results, out: str | os.PathLike[str], *, workers: int | None = None) -> None:
    """Write the report, ``results.json``, the workspace, the plots and the per-event output.

    The files of an earlier run in that folder are replaced. `run` calls this when it is given a
    folder.
    """
    folder = Path(out).expanduser()
    check_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".etmiss-", dir=folder) as scratch:
        staged = Path(scratch)
        thread_map(lambda write: write(), _writers(results, staged), workers)
        files = sorted(path.relative_to(staged) for path in staged.rglob("*") if path.is_file())
        listed = {"files": [path.as_posix() for path in files]}
        _write_json(staged / _RESULTS, results.to_dict() | listed)
        for path in _earlier_files(folder) - {folder / _RESULTS}:
            path.unlink()
        # results.json goes first: whatever a kill leaves of the others is then known as ours.
        for path in [Path(_RESULTS), *files]:
            (folder / path).parent.mkdir(exist_ok=True)
            (staged / path).replace(folder / path)


def _earlier_files(folder: Path) -> set[Path]:
    try:
        earlier = json.loads((folder / _RESULTS).read_text(encoding="utf-8"))
        listed = {_RESULTS, *earlier["files"]} if earlier["format"] == FORMAT else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    present = (path for pattern in _PATTERNS for path in folder.glob(pattern))
    return {path for path in present if path.relative_to(folder).as_posix() in listed}


def _writers(results: Results, folder: Path) -> Iterator[Callable[[], None]]:
    """Compression releases the GIL, so the events are written while the figures are drawn."""
    yield functools.partial(_write_report, results, folder)
    if (suffix := results.config.output.events) != "none":
        (folder / "events").mkdir()
        for name, stem in zip(results.samples, _file_names(results.samples), strict=True):
            path = folder / "events" / f"{stem}.{suffix}"
            yield functools.partial(_write_events, results, name, path)


def _write_report(results: Results, folder: Path) -> None:
    drawn = figures(results)
    (folder / "report.html").write_text(report_html(results, drawn), encoding="utf-8")
    (folder / "plots").mkdir()
    for figure, stem in zip(drawn, _file_names(each.name for each in drawn), strict=True):
        (folder / "plots" / f"{stem}.png").write_bytes(figure.png)
    if results.limit:
        _write_json(folder / "workspace.json", results.limit.workspace)


def _write_events(results: Results, sample: str, path: Path) -> None:
    """One row for each input event, in the order of the sample's files."""
    files, selected = results.inputs[sample].files, dict(results.samples[sample].events)
    identifiers = [name for name in IDENTIFIERS if all(name in file.fields for file in files)]
    rows, first = selected.pop("row"), 0
    with io.EventWriter(path) as writer:
        for number, file in enumerate(files):
            for chunk in io.chunks(file, _ROWS_AT_ONCE):
                low, high = np.searchsorted(rows, [first, first + len(chunk)])
                mask = np.zeros(len(chunk), dtype=bool)
                mask[rows[low:high] - first] = True
                first += len(chunk)
                numbers = chunk.read(identifiers)
                writer.write(
                    {"file": np.full(len(chunk), number, dtype=np.int32)}
                    | {name: numbers[name] for name in ("entry", *identifiers)}
                    | {"selected": mask}
                    | io.spread({name: column[low:high] for name, column in selected.items()}, mask)
                )


def _file_names(names: Iterable[str]) -> list[str]:
    """Users' names as file names that differ on every file system."""
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^\w+-]+", "_", name)[:60].strip("_") or "_"
        while stem.casefold() in stems:
            stem += "_"
        stems[stem.casefold()] = stem
    return list(stems.values())


def _write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(_finite(value), indent=1, allow_nan=False) + "\n", encoding="utf-8")


def _finite(value: Any) -> Any:
    """JSON has no ±∞ or NaN, so they are written as text."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
