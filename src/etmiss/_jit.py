"""The one compilation policy of all kernels.

numba checks only a kernel's own file before it reuses a cached build, so a change in a callee
would go unnoticed. Here the cache folder is named after every source file that the kernel's module
imports, which is why kernel modules use absolute imports.
"""

import ast
import functools
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
import platformdirs
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable[..., Any])

# Division by zero gives inf or NaN: an exception could not leave a C callback.
OPTIONS: dict[str, Any] = {"error_model": "numpy"}

_SOURCE_ROOT = Path(__file__).parent.parent


def cache_folder() -> Path:
    """Where compiled code is kept: ``ETMISS_CACHE_DIR``, or the user's cache folder."""
    return Path(os.environ.get("ETMISS_CACHE_DIR") or platformdirs.user_cache_dir("etmiss"))


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile on the first call, release the GIL, and keep the build on disk."""
    if function is None:
        return functools.partial(kernel, **options)
    with _cached_with_its_imports(function):
        return numba.njit(cache=True, nogil=True, **OPTIONS, **options)(function)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as a part of them."""
    options: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def callback(function: Callable[..., Any], signature: Any, **options: Any) -> Any:
    """Compile a C function now, or load it from disk. Keep the result alive while it is in use."""
    with _cached_with_its_imports(function):
        return numba.cfunc(signature, cache=True, **OPTIONS, **options)(function)


@contextmanager
def _cached_with_its_imports(function: Callable[..., Any]) -> Iterator[None]:
    config: Any = numba.config
    with global_compiler_lock:
        previous = config.CACHE_DIR
        config.CACHE_DIR = str(cache_folder() / "kernels" / _digest(function.__module__))
        try:
            yield
        finally:
            config.CACHE_DIR = previous


@functools.cache
def _digest(module: str) -> str:
    sources: dict[str, bytes] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in sources:
            sources[name], imported = _source_and_imports(name)
            pending += imported
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()[:16]


@functools.cache
def _source_and_imports(module: str) -> tuple[bytes, list[str]]:
    path = _SOURCE_ROOT.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    imported = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("etmiss"):
            imported += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return source, imported
