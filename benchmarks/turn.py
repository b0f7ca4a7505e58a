"""One user's turn: the gate beside its pairwise oracle, and the whole beside an empty graph.

python -m benchmarks.turn [DATA]

Times are CPU time, over users of the first shape, whose caches are as warm as they are in mid-run.
"""

import asyncio
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from benchmarks.measuring import at_least, at_most
from benchmarks.shapes import YELP, write
from harp.agents import turn
from harp.agents.minds.embedded import EmbeddedMind
from harp.experiments import run
from harp.experiments.runner.driver import changes_of
from harp.experiments.runner.heap import settled_heap
from harp.experiments.runner.populate import populate
from harp.protocols import Description, Offer
from harp.store.packing import Packer
from tests.support import pairwise

USERS_TIMED = 500
NODES = ("_enquire", "_items_answer", "_users_answer", "_understand", "_reveal", "_sync")


def empty_graph():
    """The same nodes and edges, with nothing done in them."""

    async def nothing(state, runtime):
        return {"messages": []}

    with ExitStack() as patches:
        for node in NODES:
            patches.enter_context(patch.object(turn, node, nothing))
        return turn.turn_graph.__wrapped__()


async def time_turns(population, index: int) -> None:
    phase, mind, graph, packer = population.phases[index], EmbeddedMind(), empty_graph(), Packer(0)
    context, times = SimpleNamespace(case=True, reveal=phase.reveals), Counter()

    async def timed(name, work):
        started = time.process_time()
        outcome = await work
        times[name] += time.process_time() - started
        return outcome

    async def whole(user):
        await population.play(index, [user], mind, packer)
        packer.take()

    users = population.agents(index)
    with patch("harp.experiments.runner.population.play", lambda s: timed("turn", turn.play(s))):
        for left, user in reversed(list(enumerate(users, 1))):
            if left == USERS_TIMED:
                times.clear()
            await timed("packed", whole(user))
            await timed("empty", graph.ainvoke({"messages": []}, context=context))
    each = ", ".join(f"{k} {v / min(USERS_TIMED, len(users)) * 1e3:.1f}" for k, v in times.items())
    print(f"{phase.name}, in ms: {each}")
    at_most(f"An embedded {phase.name} turn", times["turn"] / times["empty"], 3)
    at_most("The same, with its case drawn and its row packed", times["packed"] / times["empty"], 3)


def time_gate(population) -> None:
    world, pipeline, ours, plain = population.world, population.pipeline, 0.0, 0.0
    users, silence = population.environment.users[:USERS_TIMED], Description()
    for user in users:
        started = time.process_time()
        me = world.user(user)
        found = pipeline.neighbours.find(me, world)
        ours += time.process_time() - started
        offers = [
            Offer(sender=sender, base=base, description=silence, profile=world.profile(sender))
            for sender, base in found.items()
        ]
        started = time.process_time()
        pipeline.gate.weigh_all(SimpleNamespace(me=me), offers)
        between = time.process_time()
        pairwise.gated(world, user)
        ours, plain = ours + between - started, plain + time.process_time() - between
    print(f"Neighbours and gate: {ours / len(users) * 1e3:.2f} ms a user")
    at_least("Their speed beside the pairwise version", plain / ours, 5)


def main(data: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder, settled_heap():
        source = data or write(YELP, Path(folder, "data"))
        finished = run(source, domain="" if data else YELP.domain, store=Path(folder, "harp.db"))
        population = populate(finished.dataset(), finished.settings)
        with finished.opened() as (store, record):
            for index, phase in enumerate(population.phases):
                if phase.name == "test":
                    time_gate(population)
                if phase.kind == "case":
                    asyncio.run(time_turns(population, index))
                population.pass_barrier(index, changes_of(population, store.log(record.id), index))


if __name__ == "__main__":
    main(*sys.argv[1:])
