"""Chunks, workers, clusters, and what survives when one of them fails."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pytest
import uproot

from etmiss import analysis
from etmiss._parallel import process_pool
from etmiss.analysis import _run
from etmiss.analysis._store import ChunkStore
from etmiss.errors import EtmissError, LimitError, ReadError


class Counting(ThreadPoolExecutor):
    calls = 0

    def submit(self, *arguments):
        self.calls += 1
        return super().submit(*arguments)


def interrupt(config, out, monkeypatch, after=5):
    """Leave the first chunks of a run in the folder."""
    done, process = [], _run.process

    def until_interrupted(task):
        if len(done) == after:
            raise KeyboardInterrupt
        done.append(task)
        return process(task)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(_run, "process", until_interrupted)
        analysis.run(config, out, chunk_size=500, workers=1)


def chunks_in(out):
    return sorted(out.glob(".etmiss-chunks/*.npz"))


@pytest.fixture
def plain(config):
    """Twelve chunks of 500, and little to draw."""
    del config["limit"]
    return config | {"output": {"events": "none"}}


def test_results_are_identical_for_any_chunks_and_workers(config, numbers):
    config["systematics"] = {"jes": {"up": {"scale": {"jets": 1.1}}}}
    expected = numbers(analysis.run(config, workers=1))
    assert numbers(analysis.run(config, workers=2, chunk_size=999)) == expected
    with ThreadPoolExecutor(3) as threads:
        assert numbers(analysis.run(config, executor=threads, chunk_size=333)) == expected


def test_chi_is_identical_in_other_processes(hww, numbers):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        found = analysis.run(hww, executor=pool, chunk_size=4000)
    assert numbers(found) == numbers(analysis.run(hww, workers=1, chunk_size=100_000))


def test_an_interrupted_run_goes_on_from_its_chunks(plain, tmp_path, monkeypatch, numbers):
    out, counting = tmp_path / "out", Counting()
    interrupt(plain, out, monkeypatch)
    assert [path.name for path in out.iterdir()] == [".etmiss-chunks"]
    chunks_in(out)[0].write_bytes(chunks_in(out)[0].read_bytes()[:100])
    resumed = analysis.run(plain, out, chunk_size=500, executor=counting)
    assert counting.calls == 12 - 4
    assert numbers(resumed) == numbers(analysis.run(plain))
    assert chunks_in(out) == []


def test_chunks_are_not_reused_after_the_config_changed(plain, tmp_path, monkeypatch):
    interrupt(plain, tmp_path / "out", monkeypatch)
    plain["selection"]["cuts"]["MET"], counting = "met.pt > 31", Counting()
    analysis.run(plain, tmp_path / "out", chunk_size=500, executor=counting)
    assert counting.calls == 12


def test_chunks_are_not_reused_after_their_file_changed(
    plain, folder, tmp_path, monkeypatch, write_sample, numbers
):
    interrupt(plain, tmp_path / "out", monkeypatch)
    write_sample(folder / "signal.root", 8, 1500, 60)
    counting = Counting()
    resumed = analysis.run(plain, tmp_path / "out", chunk_size=500, executor=counting)
    assert counting.calls == 12 - 2
    assert numbers(resumed) == numbers(analysis.run(plain))


def test_a_killed_command_resumes(toml, tmp_path):
    out = tmp_path / "out"
    command = [sys.executable, "-m", "etmiss", "run", toml, "--out", out]
    command += ["--workers", "1", "--chunk-size", "150"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as first:
        while len(chunks_in(out)) < 3 and first.poll() is None:
            time.sleep(0.005)
        first.kill()
    assert not (out / "results.json").exists()
    second = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Resuming" in second.stderr
    assert str(analysis.run(toml)) in second.stdout


def kill_after_the_first_chunk(pid, monkeypatch):
    """Returns a list that is empty once the process has been killed."""
    victims, keep = [pid], ChunkStore.keep

    def keep_then_kill(*arguments):
        keep(*arguments)
        if victims:
            os.kill(victims.pop(), signal.SIGKILL)

    monkeypatch.setattr(ChunkStore, "keep", keep_then_kill)
    return victims


def test_a_lost_worker_loses_nothing(plain, tmp_path, monkeypatch, numbers):
    victims = kill_after_the_first_chunk(process_pool(2).submit(os.getpid).result(), monkeypatch)
    found = analysis.run(plain, tmp_path / "out", workers=2, chunk_size=100)
    assert not victims
    assert numbers(found) == numbers(analysis.run(plain, workers=1))


def test_a_broken_executor_of_the_users_gets_a_message(plain):
    with (
        ProcessPoolExecutor(1, get_context("spawn"), os._exit, (1,)) as pool,
        pytest.raises(EtmissError, match="workers died"),
    ):
        analysis.run(plain, executor=pool)


def test_a_lost_dask_worker_loses_nothing(plain, dask_client, tmp_path, monkeypatch, numbers):
    victims = kill_after_the_first_chunk(min(dask_client.run(os.getpid).values()), monkeypatch)
    executor = dask_client.get_executor()
    found = analysis.run(plain, tmp_path / "out", executor=executor, chunk_size=100)
    assert not victims
    assert numbers(found) == numbers(analysis.run(plain, workers=1))
    dask_client.wait_for_workers(2, timeout=120)


def test_a_truncated_file_is_named(plain, folder):
    path = folder / "top_b.root"
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(ReadError, match=r"sample 'top'.*top_b\.root.*truncated"):
        analysis.run(plain)


def test_damage_inside_a_file_is_named_by_the_worker_that_meets_it(plain, folder, tmp_path):
    path = folder / "top_b.root"
    with uproot.open(path) as file:
        start = int(file["Events"]["MET_pt"].member("fBasketSeek")[0]) + 500
    content = path.read_bytes()
    path.write_bytes(content[:start] + bytes(500) + content[start + 500 :])
    with pytest.raises(ReadError, match=r"sample 'top'.*top_b\.root.*damaged"):
        analysis.run(plain, tmp_path / "out", workers=2)
    assert not (tmp_path / "out/results.json").exists()


def test_too_many_chunks_are_refused(plain, monkeypatch):
    monkeypatch.setattr("etmiss.analysis._run.MAX_CHUNKS", 1000)
    with pytest.raises(LimitError, match="5,900 chunks; the limit is 1,000"):
        analysis.run(plain, chunk_size=1)
