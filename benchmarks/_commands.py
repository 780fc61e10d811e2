"""The wall time and memory of whole commands, their worker processes included."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

ETMISS = (sys.executable, "-m", "etmiss")

_POLL = 0.1


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measured(*command: Any) -> Usage:
    """The memory is the peak of the sum over the command's processes, polled ten times a second."""
    start, peak, cpu = time.perf_counter(), 0, {}
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    with ThreadPoolExecutor(1) as waiter:
        ended = waiter.submit(lambda: (os.waitpid(process.pid, 0)[1], time.perf_counter()))
        while not wait([ended], _POLL).done:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
                cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
    status, end = ended.result()
    if status:
        raise subprocess.CalledProcessError(status, command)
    return Usage(end - start, sum(cpu.values()), peak / 2**20)
