"""One agent's turn, and every message that comes of it. A logged message is a delivered one."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from harp.agents.pipeline import Pipeline
from harp.graph.world import GraphWorld
from harp.protocols import (
    Address,
    Case,
    Description,
    Facets,
    Kept,
    Message,
    Mind,
    Outcome,
    Pitch,
    Ranking,
    Skipped,
    Weighed,
)

MOST_HOPS = 200

Job = Callable[[], Awaitable[None]]


class Router(Protocol):
    async def at(self, kind: str, job: Job) -> None:
        """Has the graph's node for a kind of agent do something, and waits until that is done."""


@dataclass
class Snapshot:
    """What all the turns of one phase share."""

    world: GraphWorld
    pipeline: Pipeline
    phase: int
    round: int
    most_hops: int = MOST_HOPS
    descriptions: dict[Address, tuple[Description, bool]] = field(default_factory=dict)
    """What each agent says of itself, and whether its notes are just as its memory has them."""


@dataclass(eq=False)
class Exchange:
    """The messages that follow from one question, or from the opening of a turn."""

    asker: Address | None = None
    within: "Exchange | None" = None
    undelivered: dict[str, dict[Address, list[Message]]] = field(default_factory=dict)
    """By kind, and then by recipient."""
    answers: list[Message] = field(default_factory=list)


@dataclass(eq=False)
class Conversation:
    snapshot: Snapshot
    owner: Address
    mind: Mind
    case: Case | None = None
    reveal: Callable[[Ranking | None], Outcome | Skipped] | None = None
    """The environment's answer to the ranking, where it gives one."""
    instruction: str = ""
    persona: str = ""

    # What the owner made of its case. No search of the log stands in for these.
    candidates: tuple[Address, ...] = ()
    pitches: dict[Address, Pitch] = field(default_factory=dict)
    heard: Sequence[Kept] = ()
    weighed: Weighed | None = None
    kept: Sequence[Kept] = ()
    facets: Facets | None = None
    facets_id: str = ""
    ranking: Ranking | None = None
    failure: str = ""
    """Why there is no ranking."""
    outcome: Outcome | Skipped | None = None

    messages: list[Message] = field(default_factory=list)
    sealed: list[bytes | None] = field(default_factory=list)
    """Each payload's JSON as it was sent; `None` for an answer that the snapshot's keys give."""
    size: int = 0
    hops: int = 0
    seconds: float = 0.0
    gate_seconds: float = 0.0
    evidence: dict[str, dict[Address, dict[str, float]]] = field(default_factory=dict)
    """By enquiry, each candidate's figures, which are worked out together."""
    router: Router = field(init=False)
    _at: str = "environment"
    _since: float = 0.0

    async def visit(self, kind: str, job: Job) -> None:
        """Carries on at the node of a kind. The wait for the rest of the cohort is not timed."""
        if kind == self._at:
            return await job()

        async def timed() -> None:
            self._at = kind
            self.start_clock()
            await job()
            self.stop_clock()

        self.stop_clock()
        await self.router.at(kind, timed)
        return self.start_clock()

    def start_clock(self) -> None:
        self._since = time.perf_counter()

    def stop_clock(self) -> None:
        self.seconds += time.perf_counter() - self._since
