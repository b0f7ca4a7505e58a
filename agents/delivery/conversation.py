"""One agent's turn, and every message that comes of it. A logged message is a delivered one."""

import time
from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol

from harp.agents.delivery.snapshot import Snapshot
from harp.agents.scoring import Scored
from harp.protocols import (
    ENVIRONMENT,
    STORE,
    Address,
    Case,
    Event,
    Facets,
    Message,
    Mind,
    Payload,
    Pitches,
    Preference,
    Ranking,
    Scorer,
    Stopped,
    Terms,
    Weighed,
)
from harp.protocols.columns import NOTHING_HEARD, Evidence, Gated
from harp.protocols.transcript import Entry, messages_in

Posted = list[tuple[Message, list[Address]]]
"""Messages, each with its recipients of one kind."""
Script = Callable[[Any], Awaitable[None]]
PLAYING: ContextVar["Conversation"] = ContextVar("the turn that is being played")


class Router(Protocol):
    async def reach(self, kind: str) -> None:
        """Waits until the graph comes to the node for a kind of agent."""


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
        those: list[Address] = []
        prefix = ":"
        for each in recipients:
            if not each.startswith(prefix):  # most follow one of their kind
                prefix, those = f"{each.kind}:", by_kind.setdefault(each.kind, [])
            those.append(each)
        for kind, those in by_kind.items():
            if kind not in (STORE, ENVIRONMENT):
                self.undelivered.setdefault(kind, []).append((message, those))


@dataclass(eq=False, slots=True)
class Step:
    """What the user made of one case. No search of the log stands in for these."""

    case: Case | None = None
    start: int = 0
    """Its first place in `Conversation.sent`."""
    candidates: tuple[Address, ...] = ()
    pitches: Pitches = field(default_factory=Pitches)
    heard: Gated = NOTHING_HEARD
    weighed: Weighed | None = None
    kept: Gated = NOTHING_HEARD
    facets: Facets | None = None
    ranking: Ranking | None = None
    ranking_id: str = ""
    failure: str = ""
    """Why there is no ranking."""
    told: Payload | None = None
    """What the environment last said of it."""


@dataclass(eq=False, slots=True)
class Conversation:
    snapshot: Snapshot
    owner: Address
    mind: Mind
    case: Case | None = None
    """The first that the environment puts."""
    script: Script | None = None
    """What the environment does with its `Host`. By default it puts the case, and no more."""
    instruction: str = ""
    persona: str = ""

    steps: list[Step] = field(default_factory=list)
    step: Step = field(default_factory=Step)
    """The latest."""
    events: list[Event] = field(default_factory=list)
    """In a closed loop, what has happened in it. They hold what no agent may see."""
    visit_step: int = 0
    terms: Terms | None = None
    """Of the conversation with its person, if one was opened."""
    stated: list[Preference] = field(default_factory=list)
    fitting: tuple[tuple[int, int], list[Address]] = ((0, 0), [])
    """How far the visit had got when its candidates were last narrowed, and to which."""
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
    evidence: dict[str, dict[Address, Evidence]] = field(default_factory=dict)
    """By enquiry, each candidate's figures, which are worked out together."""
    scored: dict[Scorer, Scored] = field(default_factory=dict)
    """The owner's scores for the whole catalogue, which its ranker need not work out again."""
    router: Router = field(init=False)
    at: str = "environment"
    """The node that it is at."""
    _since: float = 0.0
    _stem: str = ""

    @property
    def messages(self) -> list[Message]:
        return messages_in(self.transcript)

    def items_of(self, kind: str) -> list[Address]:
        """Those of the events of a kind, such as `shown`."""
        return [event.item for event in self.events if event.kind == kind and event.item]

    def begin_step(self, case: Case) -> None:
        self.step = Step(case, len(self.sent), case.candidates)
        self.steps.append(self.step)

    def next_ids(self, count: int) -> list[str]:
        start, self.count = self.count, self.count + count
        self._stem = stem = self._stem or Message.make_id(self.snapshot.phase, self.owner, 0)[:-1]
        return [f"{stem}{position}" for position in range(start, self.count)]

    async def move_to(self, kind: str) -> None:
        """Carries on at the node of a kind. The wait for the rest of the cohort is not timed."""
        if kind != self.at:
            self.stop_clock()
            await self.router.reach(kind)
            self.at = kind
            self.start_clock()

    def start_clock(self) -> None:
        self._since = time.perf_counter()

    def stop_clock(self) -> None:
        self.seconds += time.perf_counter() - self._since
