"""The pages about a whole population: who is heard, what flows, and how far a message went."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from harp.experiments.results.stored_run import Run
from harp.experiments.results.trace.reader import Trace
from harp.experiments.results.trace.spread import reach_of, spread
from harp.experiments.results.trace.survey import Exposure, Survey, exposure, survey
from harp.experiments.viewer.cascade import cascade
from harp.experiments.viewer.paging import paged
from harp.protocols import STAGES, Address, InputError
from harp.protocols.errors import unknown

AGENTS_SHOWN = 10
OTHERS_SHOWN = 200
HOPS_SHOWN = 4


def population_page(trace: Trace, show: str, page: int) -> dict[str, Any]:
    record = trace.record
    found, items = _surveyed(Run(record.name, trace.store.path), (record.created, record.seconds))
    lists = {
        "": items,
        "never": sorted((i for i in items if not i.shown), key=lambda i: -i.candidate),
    }
    if show not in lists:
        raise unknown("filter", show, ["never"])
    listed, heard = paged(lists[show], page, 20), found.heard[:AGENTS_SHOWN]
    cut, unheard = found.most_cut()[:AGENTS_SHOWN], found.unheard()
    trace.learn(
        [
            *(each.item for each in listed.rows),
            *(each.agent for each in heard + cut + unheard[:AGENTS_SHOWN]),
        ]
    )
    rounds = sorted({flow.round for flow in found.flows})
    ways: dict[tuple[str, str, str], Counter[int]] = {}
    for (round, stage, sender, recipient), count in found.flows.items():
        ways.setdefault((stage, sender, recipient), Counter())[round] = count
    return {
        "heard": heard,
        "cut": cut,
        "asked": len(found.heard),
        "unheard": len(unheard),
        "never": unheard[:AGENTS_SHOWN],
        "rounds": rounds,
        "ways": sorted(ways.items(), key=lambda way: (STAGES.index(way[0][0]), -way[1].total())),
        "busiest": max(found.flows.values(), default=1),
        "items": listed,
        "counts": {name: len(each) for name, each in lists.items()},
        "most_shown": max((each.shown for each in items), default=0) or 1,
        "show": show,
        "others": _other_agents(trace)[:OTHERS_SHOWN],
    }


def events_page(
    trace: Trace, round: int | None, wanted: Mapping[str, str], page: int
) -> dict[str, Any]:
    """`wanted` has a `kind`, an `agent` and an `item`'s id, each of which may be empty."""
    if not trace.settings.loop.rounds:
        raise InputError(f"Run {trace.record.name!r} is not a closed loop, so it has no events.")
    item = Address.item(wanted["item"]) if wanted["item"] else None
    kinds, found = Counter[str](), []
    for event in trace.log.events(round=round, agent=wanted["agent"] or None):
        if item in (None, event.item):
            kinds[event.kind] += 1
            if wanted["kind"] in ("", event.kind):
                found.append(event)
    listed = paged(found, page)
    trace.learn(each.item for each in listed.rows if each.item)
    query = {"run": trace.record.name, "round": round, **wanted}
    return {"events": listed, "kinds": kinds, "query": query}


def spread_page(trace: Trace, message: str, hops: int | None, page: int) -> dict[str, Any]:
    origin, most = trace.message(message), hops or HOPS_SHOWN
    reached = spread(trace, message, most)
    drawn, steps = cascade(origin.sender, reached), paged(reached, page)
    trace.learn(agent for each in steps.rows for agent in (each.agent, each.source))
    trace.learn(node.agent for node in drawn.nodes)
    return {
        "message": origin,
        "steps": steps,
        "cascade": drawn,
        "hops": most,
        "goes_on": any(each.hops == most for each in reached),
        "reach": reach_of(reached),
    }


def _other_agents(trace: Trace) -> list[tuple[Address, int]]:
    """Those that are neither users nor items, each with its events, the busiest first."""
    counts = Counter(event.agent for event in trace.log.barrier_events())
    counts.update(dict.fromkeys((link.source for link in trace.links()), 0))
    for phase, info in enumerate(trace.record.phases):
        if info.name.endswith(" turns"):
            counts.update(dict.fromkeys(trace.log.agents(phase), 0))
    return [(a, n) for a, n in counts.most_common() if a.id and not (a.is_user or a.is_item)]


@lru_cache(maxsize=4)
def _surveyed(run: Run, version: tuple[float, float]) -> tuple[Survey, list[Exposure]]:
    with run.traced() as trace:
        return survey(trace), exposure(trace)
