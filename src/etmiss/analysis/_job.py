"""A config made ready to run: its files are found, and its expressions tried on them."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor

from etmiss import io
from etmiss.analysis import _mem
from etmiss.analysis._chunk import Place, Task, process
from etmiss.analysis._inputs import find_inputs
from etmiss.analysis._load import Source, load
from etmiss.analysis._tables import Tables, join
from etmiss.analysis.results import Results, conclude


class Job:
    """What `run` and the coffea processor share. A wrong file, branch or name stops it at once."""

    def __init__(self, source: Source) -> None:
        self.config = load(source)
        self.inputs = find_inputs(self.config)
        self.methods = _mem.Methods(self.config) if self.config.mem else None
        for name, found in self.inputs.items():
            process(self.task(name, io.Chunk(found.files[0], 0, 0)))

    def task(self, sample: str, chunk: io.Chunk) -> Task:
        return Task(self.config, self.methods, sample, chunk)

    def tasks(self, size: int) -> list[Task]:
        return [
            self.task(name, chunk)
            for name, found in self.inputs.items()
            for chunk in io.chunks(found.files, size)
        ]

    def conclude(
        self,
        tasks: Iterable[Task],
        done: Mapping[Place, Tables],
        workers: int | None,
        executor: Executor | None,
    ) -> Results:
        """The results, from every task of every sample in the order of their files."""
        chunks: dict[str, list[Tables]] = {name: [] for name in self.inputs}
        for task in tasks:
            chunks[task.sample].append(done[task.place])
        tables = {name: join(each) for name, each in chunks.items()}
        return conclude(self.config, self.inputs, tables, workers, executor)
