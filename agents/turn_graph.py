"""The LangGraph graph that carries a cohort of turns. It has a node for each kind of agent.

    START ─ environment ─▶ user ⇄ item ⇄ any other kind ⇄ environment ─▶ END

Its edges lead to whichever kind has most deliveries waiting. A node starts those, and returns as
soon as there is another to make, so a turn that waits for a model holds up no other.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, islice
from typing import TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from harp.agents.delivery.conversation import PLAYING, Conversation, Exchange
from harp.agents.delivery.host import Host
from harp.agents.delivery.idle import IdleScheduler
from harp.agents.delivery.mailbox import Mailbox
from harp.agents.delivery.turn import deliver
from harp.protocols import ENVIRONMENT, Cue

BUSY_SECONDS = 0.05

Task = Callable[[Mailbox], Awaitable[None]]
"""What an agent does in a turn that has no case."""
Opening = Cue | Task | None
"""How a turn begins, where it has no case."""


Delivery = asyncio.Future[None]
"""A turn that waits at a node. It goes on when this is done."""


class Cohort(TypedDict):
    conversations: Iterator[Conversation]
    """Those that have not begun."""
    waiting: dict[str, list[Delivery]]
    """By the kind of the recipients."""


@dataclass
class _Router:
    _opening: Opening
    _done: Callable[[Conversation], None]
    _concurrency: int
    _idle: IdleScheduler | None
    _start: str
    """The node at which turns begin. A task needs nothing of the environment."""
    _outside: Context = field(default_factory=copy_context)
    """Turns run in it, so that an agent's own graph is no subgraph of a node that has returned."""
    _busy_until: float = 0.0
    _failed: bool = False
    turns: list[asyncio.Future[None]] = field(default_factory=list)
    _posted: dict[str, list[Delivery]] = field(default_factory=dict)
    _under_way: int = 0
    _news: asyncio.Event = field(default_factory=asyncio.Event)

    def open(self, conversations: Iterator[Conversation]) -> None:
        lanes = (self._take_turns(conversations) for _ in range(self._concurrency))
        self.turns = [self._outside.run(asyncio.ensure_future, lane) for lane in lanes]
        self._under_way = len(self.turns)

    async def reach(self, kind: str) -> None:
        delivery = asyncio.get_running_loop().create_future()
        self._posted.setdefault(kind, []).append(delivery)
        self._news.set()
        await delivery

    async def collect(self, waiting: dict[str, list[Delivery]]) -> dict[str, list[Delivery]]:
        """`waiting`, and what has been posted since. It is empty only when every turn is over."""
        while self._under_way and not (waiting or self._posted):
            self._news.clear()
            await self._news.wait()
        for kind, deliveries in self._posted.items():
            waiting[kind] = [*waiting.get(kind, ()), *deliveries]
        self._posted.clear()
        return waiting

    async def _take_turns(self, conversations: Iterator[Conversation]) -> None:
        """Plays one turn after another. After any error, no further turn begins."""
        try:
            if self._start != ENVIRONMENT:
                await self.reach(self._start)
            while conversation := await self._next(conversations):
                conversation.router, conversation.at = self, self._start
                PLAYING.set(conversation)
                conversation.start_clock()
                await _converse(conversation, self._opening)
                if conversation.stop:
                    raise conversation.stop
                conversation.stop_clock()
                self._done(conversation)
        except BaseException:
            self._failed = True
            raise
        finally:
            self._under_way -= 1
            self._news.set()

    async def _next(self, conversations: Iterator[Conversation]) -> Conversation | None:
        if self._idle:
            await self._idle.wait()
        elif time.monotonic() > self._busy_until:  # turns that never wait must not hog the loop
            await asyncio.sleep(0)
            self._busy_until = time.monotonic() + BUSY_SECONDS
        return None if self._failed else next(conversations, None)


async def _converse(conversation: Conversation, opening: Opening) -> None:
    if isinstance(opening, Cue):
        await Host(conversation).cue(opening)
    elif opening:
        mailbox = Mailbox(conversation, conversation.owner, Exchange())
        await conversation.move_to(conversation.owner.kind)
        await opening(mailbox)
        mailbox.close()
        await deliver(conversation, mailbox.exchange)
    elif conversation.script:
        await conversation.script(Host(conversation))
    elif conversation.case:
        await Host(conversation).put(conversation.case)


async def _node(kind: str, state: Cohort, runtime: Runtime[_Router]) -> dict[str, object]:
    router, waiting = runtime.context, dict(state["waiting"])
    if not router.turns:
        router.open(state["conversations"])
    for delivery in waiting.pop(kind, ()):
        if not delivery.cancelled():
            delivery.set_result(None)
    return {"waiting": await router.collect(waiting)}


async def _route(state: Cohort) -> str:
    waiting = state["waiting"]
    return max(waiting, key=lambda kind: len(waiting[kind])) if waiting else END


@cache
def turn_graph(kinds: tuple[str, ...]) -> CompiledStateGraph[Cohort, _Router]:
    graph, nodes = StateGraph(Cohort, context_schema=_Router), [str(ENVIRONMENT), *kinds]
    for kind in nodes:
        graph.add_node(kind, partial(_node, kind))
        graph.add_conditional_edges(kind, _route, [*nodes, END])
    graph.add_edge(START, ENVIRONMENT)
    return graph.compile()


async def play(
    conversations: Iterable[Conversation],
    opening: Opening = None,
    done: Callable[[Conversation], None] = lambda _: None,
    concurrency: int | None = None,
    when_idle: bool = False,
) -> None:
    """One pass through the graph. `done` hears of each turn as it ends.

    `concurrency` turns are under way at once, and each makes room for the next.
    Where turns wait for a model, they begin `when_idle`, so that none delays a request or a reply.
    """
    rest = iter(conversations)
    if not (first := deque(islice(rest, concurrency))):
        return
    start = first[0].owner.kind if callable(opening) else ENVIRONMENT
    router = _Router(opening, done, len(first), IdleScheduler() if when_idle else None, start)
    graph = turn_graph(tuple(first[0].snapshot.pipeline.agents))
    # Taken out as they begin, or the graph's state would keep them until the collector comes.
    emptying = (first.popleft() for _ in range(len(first)))
    state: Cohort = {"conversations": chain(emptying, rest), "waiting": {}}
    try:
        # Each conversation has its own limit of hops.
        await graph.ainvoke(state, {"recursion_limit": 10**9}, context=router)
    finally:
        for turn in router.turns:
            turn.cancel()
        ends = await asyncio.gather(*router.turns, return_exceptions=True)
        router.turns.clear()  # each holds its last conversation, in a cycle through the router
    if error := next(filter(None, ends), None):
        raise error
