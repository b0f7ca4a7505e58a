"""One agent's turn, and every message that comes of it. A logged message is a delivered one."""

import time
from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Protocol

from harp.agents.delivery.snapshot import Snapshot
from harp.protocols import (
    ENVIRONMENT,
    STORE,
    Address,
    Case,
    Facets,
    Message,
    Mind,
    Outcome,
    Pitch,
    Ranking,
    Skipped,
    Stopped,
    Weighed,
)
from harp.protocols.columns import NOTHING_HEARD, Gated
from harp.protocols.transcript import Entry, messages_in

Told = Outcome | Skipped
Job = Callable[[], Awaitable[None]]
Posted = list[tuple[Message, list[Address]]]
"""Messages, each with its recipients of one kind."""
PLAYING: ContextVar["Conversation"] = ContextVar("the turn that is being played")


class Router(Protocol):
    async def at(self, kind: str, job: Job) -> None:
        """Has the graph's node for a kind of agent do something, and waits until that is done."""


@dataclass(eq=False, slots=True)
class Exchange:
    """The messages that follow from one question, or from the opening of a turn."""

    asker: Address | None = None
    within: "Exchange | None" = None
    undelivered: dict[str, Posted] = field(default_factory=dict)
    """By kind."""
    answers: list[Entry] = field(default_factory=list)

    def post(self, message: Message, recipients: Iterable[Address]) -> None:
        by_kind: dict[str, list[Address]] = {}
        prefix, those = ":", list[Address]()
        for each in recipients:
            if not each.startswith(prefix):  # most follow one of their kind
                prefix, those = f"{each.kind}:", by_kind.setdefault(each.kind, [])
            those.append(each)
        for kind, those in by_kind.items():
            if kind not in (STORE, ENVIRONMENT):
                self.undelivered.setdefault(kind, []).append((message, those))


@dataclass(eq=False, slots=True)
class Conversation:
    snapshot: Snapshot
    owner: Address
    mind: Mind
    case: Case | None = None
    reveal: Callable[[Ranking | None], Told | Awaitable[Told]] | None = None
    """The environment's answer to the ranking, where it gives one."""
    instruction: str = ""
    persona: str = ""

    # What the owner made of its case. No search of the log stands in for these.
    candidates: tuple[Address, ...] = ()
    pitches: dict[Address, Pitch] = field(default_factory=dict)
    heard: Gated = NOTHING_HEARD
    weighed: Weighed | None = None
    kept: Gated = NOTHING_HEARD
    facets: Facets | None = None
    facets_id: str = ""
    ranking: Ranking | None = None
    failure: str = ""
    """Why there is no ranking."""
    outcome: Outcome | Skipped | None = None
    stop: Stopped | None = None
    """Why the mind could not go on. It ends the turn even if a stage catches it."""

    transcript: list[Entry] = field(default_factory=list)
    sent: list[Message] = field(default_factory=list)
    """The messages that are not in columns."""
    count: int = 0
    size: int = 0
    hops: int = 0
    seconds: float = 0.0
    gate_seconds: float = 0.0
    counted: dict[str, int] = field(default_factory=dict)
    """What went amiss without failing, which the run's summary reports."""
    evidence: dict[str, dict[Address, dict[str, float]]] = field(default_factory=dict)
    """By enquiry, each candidate's figures, which are worked out together."""
    router: Router = field(init=False)
    at: str = "environment"
    """The node that it is at."""
    _since: float = 0.0
    _stem: str = ""

    @property
    def messages(self) -> list[Message]:
        return messages_in(self.transcript)

    def next_ids(self, count: int) -> list[str]:
        start, self.count = self.count, self.count + count
        self._stem = stem = self._stem or Message.make_id(self.snapshot.phase, self.owner, 0)[:-1]
        return [f"{stem}{position}" for position in range(start, self.count)]

    async def visit(self, kind: str, job: Job) -> None:
        """Carries on at the node of a kind. The wait for the rest of the cohort is not timed."""
        if kind == self.at:
            return await job()

        async def timed() -> None:
            self.at = kind
            self.start_clock()
            await job()
            self.stop_clock()

        self.stop_clock()
        await self.router.at(kind, timed)
        return self.start_clock()

    def start_clock(self) -> None:
        PLAYING.set(self)
        self._since = time.perf_counter()

    def stop_clock(self) -> None:
        self.seconds += time.perf_counter() - self._since
