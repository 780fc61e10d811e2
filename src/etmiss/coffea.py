"""An analysis config as a coffea processor."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from typing import Any

from etmiss import io
from etmiss.analysis._chunk import Place, Task, process
from etmiss.analysis._job import Job
from etmiss.analysis._load import Source
from etmiss.analysis._tables import Key, Tables
from etmiss.analysis.results import Results
from etmiss.errors import InputError, MissingDependencyError

try:
    from coffea.processor import ProcessorABC
except ImportError as error:
    raise MissingDependencyError("etmiss.coffea needs coffea: install etmiss[coffea]") from error

__all__ = ["Processor"]


class Processor(ProcessorABC):  # type: ignore[misc]
    """Runs a config's selection and χ on the chunks that a coffea ``Runner`` deals out.

    The results are those of `etmiss.analysis.run`. Each chunk is read as the config says, so the
    runner's schema plays no part, and ``BaseSchema`` is the quickest::

        processor = etmiss.coffea.Processor("hww.toml")
        runner = Runner(FuturesExecutor(workers=4), schema=BaseSchema)
        results = processor.results(runner(processor.fileset, processor))

    Parameters
    ----------
    config
        A TOML file, the same as nested dicts, or a `Config`.
    """

    def __init__(self, config: Source) -> None:
        self._job = Job(config)
        self._files = {
            (name, file.path): file
            for name, source in self._job.inputs.items()
            for file in source.files
        }
        for file in self._files.values():
            if file.tree is None or not file.path.isascii():
                raise InputError(
                    f"{file.path}: coffea's Runner needs a ROOT file whose path is plain ASCII; "
                    "etmiss.analysis.run takes any"
                )
        # The same holds for the names of its datasets.
        self._samples = {name.encode("unicode_escape").decode(): name for name in self._job.inputs}

    @property
    def fileset(self) -> dict[str, Any]:
        """The config's samples, in the form that a ``Runner`` takes."""
        return {
            dataset: {"files": {file.path: file.tree for file in self._job.inputs[name].files}}
            for dataset, name in self._samples.items()
        }

    def process(self, events: Any) -> dict[Place, Tables]:
        """The selected events of one chunk, under a key that no other chunk has."""
        about = events.metadata
        sample, path = self._samples.get(about["dataset"], ""), about["filename"]
        if (sample, path) not in self._files:
            raise InputError(
                f"{path} is not in the config's sample {about['dataset']!r}: use .fileset"
            )
        chunk = io.Chunk(self._files[sample, path], about["entrystart"], about["entrystop"])
        task = self._job.task(sample, chunk)
        return {task.place: process(task)}

    def postprocess(self, accumulator: Any) -> None:
        """Nothing: a run may be split over several runners, so `results` is a step of its own."""

    def results(
        self,
        output: Mapping[Place, Tables],
        *,
        workers: int | None = None,
        executor: Executor | None = None,
    ) -> Results:
        """The limits and searches, from what the runner returned.

        Parameters
        ----------
        output
            It must cover every event, since the normalisation counts every file.
        workers, executor
            For the LSL scores and toys, as in `etmiss.analysis.run`.
        """
        tasks = list(self._tasks(output))
        # coffea deals out no chunk of an empty file.
        done = {task.place: process(task) for task in tasks if not task.chunk.file.entries}
        return self._job.conclude(tasks, {**output, **done}, workers, executor)

    def _tasks(self, output: Mapping[Place, Tables]) -> Iterator[Task]:
        """The chunks that tile each file."""
        stops: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
        for (sample, path, start), tables in output.items():
            stops[sample, path][start] = start + tables[Key()].cutflow[0].events
        for (sample, path), file in self._files.items():
            if not file.entries:
                yield self._job.task(sample, io.Chunk(file, 0, 0))
            start = 0
            while start < file.entries:
                if start not in stops[sample, path]:
                    raise InputError(
                        f"{path} was not processed from entry {start} on, so the yields would be "
                        "too low: run without maxchunks and skipbadfiles"
                    )
                chunk = io.Chunk(file, start, stops[sample, path][start])
                yield self._job.task(sample, chunk)
                start = chunk.stop
