"""Spreading independent tasks over cores or over a user's executor."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar, cast

import loky

from etmiss.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")

# Enough to keep a large cluster busy without holding every task's input at once.
_MAX_PENDING = 1024


def worker_count(workers: int | None) -> int:
    """The number asked for, or for ``None`` the cores that this process may use."""
    if workers is None:
        return int(loky.cpu_count())
    if workers < 1:
        raise InputError(f"workers must be at least 1, or None for all cores; got {workers}")
    return workers


def process_pool(workers: int | None = None) -> Executor:
    """Worker processes that stay warm between calls and need no ``__main__`` guard."""
    return cast(Executor, loky.get_reusable_executor(worker_count(workers), timeout=300))


def ordered_map(
    function: Callable[[Task], Result], tasks: Iterable[Task], executor: Executor | None
) -> Iterator[Result]:
    """Results in the order of the tasks. Without an executor they are computed here."""
    if executor is None:
        yield from map(function, tasks)
        return
    pending: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            pending.append(executor.submit(function, task))
            if len(pending) >= _MAX_PENDING:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def thread_map(
    function: Callable[[Task], Result], tasks: Iterable[Task], workers: int | None = None
) -> list[Result]:
    """Run a function that releases the GIL on several threads."""
    count = worker_count(workers)
    if count == 1:
        return list(map(function, tasks))
    with ThreadPoolExecutor(count) as pool:
        return list(ordered_map(function, tasks, pool))
