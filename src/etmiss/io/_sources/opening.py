"""Choosing the container from a file's first bytes, since names such as x.pool.root.1 don't say."""

import gzip
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, cast

from etmiss.errors import ReadError
from etmiss.io._options import Options
from etmiss.io._paths import naming, open_binary
from etmiss.io._sources.base import Source
from etmiss.io._sources.lhco import FIRST_LINE, LhcoSource
from etmiss.io._sources.lhe import LheSource
from etmiss.io._sources.parquet import ParquetSource
from etmiss.io._sources.root import open_root

_HEAD = 2**16


@contextmanager
def open_source(path: str, options: Options) -> Iterator[Source]:
    with ExitStack() as stack:
        with naming(path):
            source = _open(path, options, stack)
        yield source


def _open(path: str, options: Options, stack: ExitStack) -> Source:
    stream = stack.enter_context(open_binary(path))
    magic = stream.read(4)
    stream.seek(0)
    if magic == b"root":
        return open_root(path, stream, options.tree, stack)
    if magic == b"PAR1":
        return ParquetSource(stream)
    if magic.startswith(b"\x1f\x8b"):
        stream = cast(BinaryIO, stack.enter_context(gzip.GzipFile(fileobj=stream)))
    head = stream.read(_HEAD)
    stream.seek(0)
    if b"<LesHouchesEvents" in head:
        return LheSource(stream, options.invisible)
    if FIRST_LINE.match(head):
        return LhcoSource(stream)
    if not head:
        raise ReadError("the file is empty")
    if b"git-lfs" in head[:60]:
        raise ReadError("this is a Git LFS pointer; fetch the file with 'git lfs pull'")
    raise ReadError("not a ROOT, Parquet, LHE or LHCO file")
