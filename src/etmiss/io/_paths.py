"""Turning paths, patterns and URLs into a list of files, and opening them."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import fsspec

from etmiss.errors import EtmissError, InputError, MissingDependencyError, ReadError

File = str | os.PathLike[str]
Files = File | Iterable[File]


def is_url(path: str) -> bool:
    return "://" in path


def expand(files: Files, folder: File | None = None) -> list[str]:
    """The files that a path, glob pattern, URL, or a list of them stands for.

    A name that exists is never taken as a pattern. Matches are sorted, and relative names start
    from ``folder`` or the working directory.
    """
    names = [files] if isinstance(files, str | os.PathLike) else list(files)
    if not names:
        raise InputError("the list of files is empty")
    found: dict[str, str] = {}
    for name in (os.fspath(each) for each in names):
        for path in _remote(name) if is_url(name) else _local(name, Path(folder or ".")):
            identity = path if is_url(path) else os.path.realpath(path)
            if identity in found:
                raise ReadError(f"{path}: listed twice, which would count its events twice")
            found[identity] = path
    return list(found.values())


def _local(name: str, folder: Path) -> list[str]:
    pattern = Path(name).expanduser()
    path = (folder / pattern).absolute()
    if path.is_dir():
        raise ReadError(f"{path}: is a folder; name its files with a pattern such as *.root")
    if path.exists():
        return [str(path)]
    # With root_dir, brackets in the folder's own name are not part of the pattern.
    matches = glob.glob(str(pattern), root_dir=folder, recursive=True)  # noqa: PTH207
    if not matches:
        has_tree = Path(str(path).rpartition(":")[0]).is_file()
        raise ReadError(f"{path}: no such file" + "; name the tree with tree=" * has_tree)
    return sorted(str((folder / match).absolute()) for match in matches)


def _remote(url: str) -> list[str]:
    if "*" not in url.partition("?")[0]:
        return [url]
    with naming(url):
        system, pattern = fsspec.url_to_fs(url)
        matches = sorted(system.glob(pattern))
    if not matches:
        raise ReadError(f"{url}: no such file")
    return [system.unstrip_protocol(match) for match in matches]


def open_binary(path: str) -> BinaryIO:
    if not is_url(path):
        return Path(path).open("rb")
    system, name = fsspec.url_to_fs(path)
    with system.open(name, "rb", cache_type="none") as probe:
        try:  # uproot would take the start of the file for whichever part it had asked for
            probe.seek(1)
            probe.read(1)
        except ValueError as error:
            raise ReadError("its server can't send parts of files; download the file") from error
    return cast(BinaryIO, system.open(name, "rb"))


def fingerprint(path: str) -> str:
    """A text that changes when the file does."""
    if not is_url(path):
        status = Path(path).stat()
        return f"{status.st_size}-{status.st_mtime_ns}"
    system, name = fsspec.url_to_fs(path)
    details = system.info(name)
    marks = ("size", "mtime", "ETag", "Last-Modified", "LastModified")
    return "-".join(str(details[mark]) for mark in marks if mark in details)


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Name the file in any error. Damage surfaces in the libraries as almost any exception."""
    try:
        yield
    except EtmissError as error:
        if path in str(error):
            raise
        raise type(error)(f"{path}: {error}") from error
    except FileNotFoundError as error:
        raise ReadError(f"{path}: no such file, or its server can't be reached") from error
    except ImportError as error:
        remedy = "install etmiss[formats]" if error.name in ("pyarrow", "pylhe") else str(error)
        raise MissingDependencyError(f"{path}: a package is missing; {remedy}") from error
    except PermissionError as error:
        raise ReadError(f"{path}: permission denied") from error
    except MemoryError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        remedy = "check the file and the connection" if is_url(path) else "copy it again"
        raise ReadError(f"{path}: damaged or truncated ({reason}); {remedy}") from error
