"""Runs the `harp` command, of this checkout or of the last release, and says what it took."""

import io
import json
import os
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import psutil

RELEASE = "973b740"
ROOT = Path(__file__).parents[1]
PACKAGES = ("protocols", "graph", "store", "agents", "experiments")
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Taken(NamedTuple):
    wall: float
    cpu: float
    """Seconds, of the driver and of the workers that it waited for."""
    memory: float
    """The peak of all its processes together, in GiB, sampled."""
    driver_memory: float
    worker_memory: float
    """The most that one worker had to itself, without the file that they all map."""
    store: int
    """Bytes."""
    said: dict | list

    def __str__(self) -> str:
        return f"{self.wall:.1f} s, {self.cpu:.1f} s of CPU, {self.memory:.2f} GiB"


@cache
def _released() -> Path:
    """A folder from which `harp` is the release, on the same libraries as this checkout."""
    folder = ROOT / "build" / RELEASE
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", RELEASE, *PACKAGES], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as opened:
            opened.extractall(folder / "harp", filter="data")
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return folder


def environment(release: bool = False) -> dict[str, str]:
    """With as many threads as the libraries choose, whatever the shell says."""
    given = {name: value for name, value in os.environ.items() if name not in THREAD_LIMITS}
    return given | {"PYTHONPATH": str(_released())} if release else given


def measure(
    *words: object,
    settings: Mapping[str, object] | None = None,
    release: bool = False,
    store: Path | None = None,
) -> Taken:
    """In a new store, unless one is named."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "said").open("w+") as said:
        store = store or Path(folder, "harp.db")
        given = [w for k, v in (settings or {}).items() for w in ("--set", f"{k}={json.dumps(v)}")]
        command = ["-m", "harp.experiments.cli", *words, *given, "--store", store, "--json"]
        env = environment(release)
        before, started, peaks = os.times(), time.perf_counter(), [0.0] * 3
        process = psutil.Popen(
            [sys.executable, *map(str, command)], stdout=said, env=env, cwd=folder
        )
        while True:
            try:
                if process.wait(0.1 if peaks[0] < 1 else 1):
                    raise SystemExit(f"harp {words[0]} failed")
                break
            except psutil.TimeoutExpired:
                with suppress(psutil.Error):
                    driver, workers = process.memory_info().rss, process.children()
                    # A page that several map counts once.
                    shares = (each.memory_full_info().pss for each in (process, *workers))
                    own = max([0, *map(_unshared, workers)])
                    now = max(driver, sum(shares)) if workers else driver, driver, own
                    peaks = [max(a, b / 2**30) for a, b in zip(peaks, now, strict=True)]
        wall, after = time.perf_counter() - started, os.times()
        cpu = sum(after[2:4]) - sum(before[2:4])
        said.seek(0)
        return Taken(wall, cpu, *peaks, store.stat().st_size, json.load(said))


def _unshared(process: psutil.Process) -> int:
    info = process.memory_info()
    return info.rss - getattr(info, "shared", 0)


def side_by_side(work: Callable, cases: Iterable) -> list:
    """On two processes, for the parts that count right answers and time nothing."""
    with ProcessPoolExecutor(2, get_context("spawn")) as processes:
        return list(processes.map(work, cases))


def peak_mib() -> float:
    """Of this process. On Linux, `ru_maxrss` starts from the peak of the one that spawned it."""
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def ratio(what: str, value: float) -> None:
    print(f"  {what}: {value:,.2f}x", flush=True)
