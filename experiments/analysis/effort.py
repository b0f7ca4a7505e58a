"""What a method takes: time for a query, and calls and tokens whoever paid for them."""

import heapq
from typing import NamedTuple

import numpy as np

from harp.experiments.runs import Run
from harp.protocols import keyed_hash

TURNS_SAMPLED = 50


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
        tallies = store.log(record.id).tallies()
        timed = [t for phase, t in tallies if phase == len(record.phases) - 1 and "seconds" in t]
    if not timed:
        return None
    seconds = [each["seconds"] for each in timed]
    gate = np.mean([each.get("gate_seconds", 0) for each in timed])
    return Latency(float(np.mean(seconds)), float(np.quantile(seconds, 0.95)), float(gate))


def effort(run: Run) -> Effort:
    """Exact for a run that paid for all its calls; otherwise tokens come from a sample of turns."""
    summary = run.summary
    calls, users = summary.calls, max(1, summary.users)
    tokens: float = calls.prompt_tokens + calls.completion_tokens
    cost = calls.cost
    if calls.cached:
        tokens, cost = _sampled(run)
    return Effort((calls.made + calls.cached) / users, tokens / users, cost and cost / users)


def _sampled(run: Run) -> tuple[float, float | None]:
    tokens = dollars = 0.0
    with run.opened() as (store, record):
        log = store.log(record.id)
        for phase in range(len(record.phases)):
            agents = log.agents(phase)
            drawn = heapq.nsmallest(TURNS_SAMPLED, agents, lambda a: keyed_hash(0, "effort", a))
            turns = [messages for agent in drawn if (messages := log.messages(phase, agent))]
            for reference in (call for turn in turns for m in turn for call in m.calls):
                if call := store.calls.get(reference.id):
                    weight = len(agents) / len(turns)
                    tokens += weight * (call.prompt_tokens + call.completion_tokens)
                    dollars += weight * (call.cost or 0)
    return tokens, dollars or None
