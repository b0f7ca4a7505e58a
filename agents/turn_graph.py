"""The LangGraph graph that carries a cohort of turns. It has a node for each kind of agent.

    START ─ environment ─▶ user ⇄ item ⇄ any other kind ⇄ environment ─▶ END

Its edges lead to whichever kind has most deliveries waiting. A node starts those, and returns as
soon as there is another to make, so a turn that waits for a model holds up no other.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from functools import cache, partial
from inspect import isawaitable
from itertools import chain, islice
from typing import TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from harp.agents.delivery.conversation import Conversation, Exchange, Job
from harp.agents.delivery.idle import IdleScheduler
from harp.agents.delivery.mailbox import Mailbox, Task, deliver
from harp.protocols import ENVIRONMENT, Cue, Sync, Transmit

BUSY_SECONDS = 0.05

Opening = Cue | Task | None
"""How a turn begins, where it has no case."""


@dataclass(slots=True)
class Delivery:
    """Emptied once it is started, since LangGraph's own cycles would keep every message alive."""

    parcel: "tuple[Job, asyncio.Future[asyncio.Future[None]]] | None"


class Cohort(TypedDict):
    conversations: Iterator[Conversation]
    """Those that have not begun."""
    waiting: dict[str, list[Delivery]]
    """By the kind of the recipients."""


@dataclass
class _Router:
    _opening: Opening
    _done: Callable[[Conversation], None]
    _seats: int
    _idle: IdleScheduler | None
    _start: str
    """The node at which turns begin. A task needs nothing of the environment."""
    _outside: Context = field(default_factory=copy_context)
    """Turns run in it, so that an agent's own graph is no subgraph of a node that has returned."""
    _busy_until: float = 0.0
    _failed: bool = False
    turns: list[asyncio.Future[None]] = field(default_factory=list)
    _posted: list[tuple[str, Delivery]] = field(default_factory=list)
    _under_way: int = 0
    _news: asyncio.Event = field(default_factory=asyncio.Event)

    def open(self, conversations: Iterator[Conversation]) -> None:
        seats = (self._seat(conversations) for _ in range(self._seats))
        self.turns = list(map(self.start, seats))
        self._under_way = len(self.turns)

    def start(self, work: Awaitable[None]) -> asyncio.Future[None]:
        return self._outside.run(asyncio.ensure_future, work)

    async def at(self, kind: str, job: Job) -> None:
        started = asyncio.get_running_loop().create_future()
        self._posted.append((kind, Delivery((job, started))))
        self._news.set()
        await (await started)

    async def collect(self, waiting: dict[str, list[Delivery]]) -> dict[str, list[Delivery]]:
        """`waiting`, and what has been posted since. It is empty only when every turn is over."""
        while self._under_way and not (waiting or self._posted):
            self._news.clear()
            await self._news.wait()
        for kind, delivery in self._posted:
            waiting[kind] = [*waiting.get(kind, ()), delivery]
        self._posted.clear()
        return waiting

    async def _seat(self, conversations: Iterator[Conversation]) -> None:
        """Plays one turn after another. After any error, no further turn begins."""
        try:
            turns = partial(self._take_turns, conversations)
            await (turns() if self._start == ENVIRONMENT else self.at(self._start, turns))
        finally:
            self._under_way -= 1
            self._news.set()

    async def _take_turns(self, conversations: Iterator[Conversation]) -> None:
        try:
            while talk := await self._next(conversations):
                talk.router, talk.at = self, self._start
                talk.start_clock()
                await _converse(talk, self._opening)
                if talk.stop:
                    raise talk.stop
                talk.stop_clock()
                self._done(talk)
        except BaseException:
            self._failed = True
            raise

    async def _next(self, conversations: Iterator[Conversation]) -> Conversation | None:
        if self._idle:
            await self._idle.wait()
        elif time.monotonic() > self._busy_until:  # turns that never wait must not hog the loop
            await asyncio.sleep(0)
            self._busy_until = time.monotonic() + BUSY_SECONDS
        return None if self._failed else next(conversations, None)


async def _converse(talk: Conversation, opening: Opening) -> None:
    exchange = Exchange()
    environment = Mailbox(talk, ENVIRONMENT, exchange)

    async def perform(task: Task) -> None:
        await task(mailbox := Mailbox(talk, talk.owner, exchange))
        mailbox.close()

    async def reveal() -> None:
        assert talk.reveal is not None
        told = talk.reveal(talk.ranking)
        talk.outcome = await told if isawaitable(told) else told
        ranked = (m for m in reversed(talk.sent) if m.payload is talk.ranking)
        environment.send(Sync, talk.outcome, [talk.owner], [next(ranked, talk.sent[-1]).id])

    if callable(opening):
        await talk.visit(talk.owner.kind, partial(perform, opening))
    elif first := talk.case or opening:
        environment.send(Transmit, first, [talk.owner])
    await deliver(talk, exchange)
    if talk.reveal:
        await talk.visit(ENVIRONMENT, reveal)
        await deliver(talk, exchange)


async def _node(kind: str, state: Cohort, runtime: Runtime[_Router]) -> dict[str, object]:
    router, waiting = runtime.context, dict(state["waiting"])
    if not router.turns:
        router.open(state["conversations"])
    for delivery in waiting.pop(kind, ()):
        assert delivery.parcel is not None
        (job, started), delivery.parcel = delivery.parcel, None
        if not started.cancelled():
            started.set_result(router.start(job()))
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
    seats: int | None = None,
    when_idle: bool = False,
) -> None:
    """One pass through the graph. `done` hears of each turn as it ends.

    With `seats`, that many turns are under way at once, and each makes room for the next.
    Where turns wait for a model, they begin `when_idle`, so that none delays a request or a reply.
    """
    rest = iter(conversations)
    if not (first := list(islice(rest, seats))):
        return
    start = first[0].owner.kind if callable(opening) else ENVIRONMENT
    router = _Router(opening, done, len(first), IdleScheduler() if when_idle else None, start)
    graph = turn_graph(tuple(first[0].snapshot.pipeline.agents))
    state: Cohort = {"conversations": chain(first, rest), "waiting": {}}
    try:
        # Each conversation has its own limit of hops.
        await graph.ainvoke(state, {"recursion_limit": 10**9}, context=router)
    finally:
        for turn in router.turns:
            turn.cancel()
        ends = await asyncio.gather(*router.turns, return_exceptions=True)
    if error := next(filter(None, ends), None):
        raise error
