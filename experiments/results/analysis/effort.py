"""What a method takes: time for a query, and calls and tokens whoever paid for them."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from harp.experiments.results.stored_run import Run
from harp.experiments.results.summary import first_test


class Latency(NamedTuple):
    mean: float
    """Seconds for a test case, from the question to the ranking."""
    p95: float
    gate: float
    """The mean seconds of that which go to the gate."""


class Effort(NamedTuple):
    """For each user, with cached calls counted as if they had been made."""

    calls: float
    tokens: float
    dollars: float | None


def latency(run: Run) -> Latency | None:
    with run.opened() as (store, record):
        tallies, first = store.log(record.id).tallies(), first_test(record)
        timed = [t for phase, t in tallies if phase >= first and "seconds" in t]
    if not timed:
        return None
    seconds = [each["seconds"] for each in timed]
    gate = np.mean([each.get("gate_seconds", 0) for each in timed])
    return Latency(float(np.mean(seconds)), float(np.quantile(seconds, 0.95)), float(gate))


def effort(run: Run) -> Effort:
    summary, used = run.summary, Counter[str]()
    with run.opened() as (store, record):
        for _, counts in store.log(record.id).tallies():
            used.update(counts)
    calls, users = summary.calls.made + summary.calls.cached, max(1, summary.users)
    return Effort(calls / users, used["tokens"] / users, used["nanodollars"] / 1e9 / users or None)
