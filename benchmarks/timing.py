"""Wall time, CPU time and peak memory of a command."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

BYM2 = sys.executable, "-m", "mlflow_bym2"


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float
    peak_mb: float
    output: str

    def __str__(self) -> str:
        return f"{self.wall:.1f} | {self.cpu:.1f} | {self.peak_mb:,.0f}"


def timed(*command: object, **environment: str) -> Timing:
    """Exit status 1, a verdict of governance, counts as done."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), env=os.environ | environment, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        for stream in output, errors:
            stream.seek(0)
        printed = output.read()
        if os.waitstatus_to_exitcode(status) not in (0, 1) or (status and not printed):
            sys.exit(f"{command} failed:\n{errors.read()}")
    return Timing(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, printed)


def apart(work: Callable[..., None], *arguments: object) -> None:
    """Do it in another process. A child's peak memory starts from its parent's, so the parent must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(work, *arguments).result()
