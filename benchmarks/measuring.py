"""Runs a population in a process of its own, and says what it took."""

import json
import resource
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from harp.experiments.runner.heap import settle_for_good


class Taken(NamedTuple):
    wall: float
    """Seconds, from the start of the process to its end."""
    cpu: float
    """Of the driver."""
    memory: float
    """The driver's peak, in MiB."""
    store: int
    """Bytes."""
    users: int
    calls: int
    stages: dict[str, float]
    """Seconds for the start, each phase's turns, and the barriers: of CPU, where nothing waits."""


def peak_mib() -> float:
    # On Linux, `ru_maxrss` starts from the peak of the process that spawned this one.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def measure(data: Path | str, store: Path, settings: dict) -> Taken:
    """The store is removed afterwards."""
    command = [sys.executable, "-m", "benchmarks.measuring", data, store, json.dumps(settings)]
    started = time.perf_counter()
    said = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    taken = Taken(time.perf_counter() - started, store=store.stat().st_size, **json.loads(said))
    store.unlink()
    return taken


def verdict(what: str, value: float, target: str, met: bool, unit: str = "x") -> None:
    print(f"{what}: {value:,.2f}{unit} (target {target}: {'met' if met else 'MISSED'})", flush=True)


def at_most(what: str, value: float, limit: float, unit: str = "x") -> None:
    verdict(what, value, f"at most {limit:g}", value <= limit, unit)


def at_least(what: str, value: float, limit: float) -> None:
    verdict(what, value, f"at least {limit:g}", value >= limit)


def _run(data: str, store: str, settings: str) -> None:
    given = json.loads(settings)
    clock = time.perf_counter if {"model", "workers"} & given.keys() else time.process_time
    stages, doing, since = Counter(), "start", clock()

    def watch(now) -> None:
        nonlocal doing, since
        stages[doing] += clock() - since
        doing, since = now.name if now.done < now.turns else "barriers", clock()

    settle_for_good()  # as the command line does
    from harp.experiments import run

    summary = run(data, given, store=store, watch=watch).summary
    stages[doing] += clock() - since
    taken = {"cpu": time.process_time(), "memory": peak_mib(), "stages": stages}
    print(json.dumps({**taken, "users": summary.users, "calls": summary.calls.made}))


if __name__ == "__main__":
    _run(*sys.argv[1:])
