"""Running a config: chunks to workers, finished chunks to disk, and results from them."""

import importlib
import os
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, as_completed
from pathlib import Path

from tqdm.auto import tqdm

from etmiss._parallel import process_pool, worker_count
from etmiss.analysis import _output
from etmiss.analysis._chunk import Place, Task, process
from etmiss.analysis._job import Job
from etmiss.analysis._load import Source, load
from etmiss.analysis._store import ChunkStore
from etmiss.analysis._tables import Tables
from etmiss.analysis.config import Config
from etmiss.analysis.results import Results
from etmiss.errors import EtmissError, InputError, LimitError

MAX_CHUNKS = 1_000_000

_LARGEST_CHUNK = 200_000
_SMALLEST_CHUNK = 500
_CHUNKS_TO_SHARE = 32
# Reading this many events takes about as long as starting the workers.
_EVENTS_WORTH_WORKERS = 2_000_000
_ATTEMPTS = 3
_WORKER_MODULES = ("etmiss.analysis._chunk", "etmiss.mem.discriminant")


def run(
    config: Source,
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    executor: Executor | None = None,
    chunk_size: int | None = None,
    progress: bool = False,
) -> Results:
    """Run the analysis that a config describes.

    The results depend on the config and the files alone, and on none of the other arguments.

    Parameters
    ----------
    config
        A TOML file, the same as nested dicts, or a `Config`.
    out
        The folder for the report and the other files. Finished chunks are kept in it until the
        run ends, so that an interrupted run goes on from them. ``None`` writes nothing.
    workers
        The cores to use; all by default.
    executor
        Any ``concurrent.futures`` executor for the chunks and the LSL toys, such as a Dask
        client's ``get_executor()``.
    chunk_size
        The input events in one task.
    progress
        Whether to show progress on standard error.
    """
    cores, config = worker_count(workers), load(config)
    folder = None if out is None else Path(out).expanduser()
    if folder:
        _output.check_folder(folder)
    if config.mem and executor is None and cores > 1:
        # The workers load their libraries while this process opens the files.
        for _ in range(cores):
            process_pool(workers).submit(_import, *_WORKER_MODULES)
    job = Job(config)
    tasks = job.tasks(_chunk_size(job, chunk_size))
    store = ChunkStore(folder, job.config) if folder else None
    done = store.finished(tasks) if store else {}
    if done:
        _say(progress, f"Resuming: {len(done)} of {len(tasks)} chunks are done")
    missing = [task for task in tasks if task.place not in done]
    with tqdm(
        desc="Events", total=_events(missing), unit="", unit_scale=True, disable=not progress
    ) as bar:
        for task, tables in _computed(missing, workers, executor, _needed_later(config, folder)):
            done[task.place] = tables
            if store:
                store.keep(task, tables)
            bar.update(len(task.chunk))
    _say(progress, "Fitting and searching")
    results = job.conclude(tasks, done, workers, executor)
    if folder and store:
        _say(progress, "Writing the report")
        _output.save(results, folder, workers=workers)
        store.clear()
    return results


def _chunk_size(job: Job, given: int | None) -> int:
    """χ makes even a small input worth sharing out. The size is the same for any cores."""
    entries = sum(source.entries for source in job.inputs.values())
    if given is None:
        share = entries // _CHUNKS_TO_SHARE if job.config.mem else _LARGEST_CHUNK
        return min(max(share, _SMALLEST_CHUNK), _LARGEST_CHUNK)
    if given < 1:
        raise InputError(f"the chunk size must be at least 1; got {given}")
    if entries > given * MAX_CHUNKS:
        raise LimitError(
            f"that chunk size makes {entries // given:,} chunks; the limit is {MAX_CHUNKS:,}"
        )
    return given


def _computed(
    tasks: list[Task], workers: int | None, executor: Executor | None, imports: list[str]
) -> Iterator[tuple[Task, Tables]]:
    """Each task's tables as soon as they are ready, with new workers if some are lost.

    This process has nothing to do while it waits, so it makes the ``imports``.
    """
    if executor is None and not _worth_workers(tasks, workers):
        yield from ((task, process(task)) for task in tasks)
        return
    missing: dict[Place, Task] = {task.place: task for task in tasks}
    failures = 0
    while missing:
        futures, before = {}, len(missing)
        try:
            pool = executor or process_pool(workers)
            for task in missing.values():
                futures[pool.submit(process, task)] = task
            _import(*imports)
            for future in as_completed(futures):
                tables = future.result()
                yield missing.pop(futures[future].place), tables
        except BrokenExecutor as error:
            failures = 1 if len(missing) < before else failures + 1
            if executor or failures == _ATTEMPTS:
                raise EtmissError(
                    f"workers died before they finished {next(iter(missing))[1]}; if they ran out "
                    "of memory, use fewer workers or a smaller chunk size"
                ) from error
        except CancelledError as error:
            raise EtmissError(
                "the executor cancelled the chunks, as Dask does when its scheduler is lost; "
                "run again to go on from the finished ones"
            ) from error
        finally:
            for future in futures:
                future.cancel()


def _worth_workers(tasks: list[Task], workers: int | None) -> bool:
    if min(worker_count(workers), len(tasks)) < 2:
        return False
    return bool(workers or tasks[0].config.mem or _events(tasks) > _EVENTS_WORTH_WORKERS)


def _needed_later(config: Config, folder: Path | None) -> list[str]:
    wanted = {"pyhf": config.limit, "etmiss.lsl._search": config.lsl, "etmiss.plot._style": folder}
    return [module for module, user in wanted.items() if user]


def _import(*modules: str) -> None:
    for module in modules:
        importlib.import_module(module)


def _events(tasks: list[Task]) -> int:
    return sum(len(task.chunk) for task in tasks)


def _say(progress: bool, message: str) -> None:
    if progress:
        print(message, file=sys.stderr, flush=True)
