"""One agent's turn, and every message that comes of it. A logged message is a delivered one."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, cast

from harp.agents.pipeline import Nonsense, Pipeline, blame, expect
from harp.agents.withholding import Withholding
from harp.graph.memo import FEW_CACHED, Memo
from harp.graph.world import GraphWorld
from harp.protocols import (
    Address,
    Case,
    Description,
    Facets,
    ItemProfile,
    ItemState,
    Kept,
    Message,
    Mind,
    Outcome,
    Pitch,
    Ranking,
    Skipped,
    UserState,
    Weighed,
)
from harp.protocols.base import CHARACTERS_PER_TOKEN
from harp.protocols.transcript import Entry, messages_in

MOST_HOPS = 200
LARGEST_MESSAGE = 512 << 10

Told = Outcome | Skipped
Job = Callable[[], Awaitable[None]]
Posted = list[tuple[Message, list[Address]]]
"""Messages, each with its recipients of one kind."""


class Place(NamedTuple):
    """Where a stage went wrong, for an error to name."""

    agent: Address
    round: int
    owner: Address | None = None

    def __str__(self) -> str:
        me, owner = (each.replace(":", " ", 1) for each in (self.agent, self.owner or self.agent))
        return f"{me if me == owner else f'{me}, answering {owner}'} in round {self.round}"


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
    without: Withholding = field(default_factory=Withholding)
    descriptions: Memo[Address, Description] = field(init=False)
    pitches: Memo[Address, Pitch] = field(init=False)
    """What each item would say to anyone, as a candidate."""
    reworded: set[Address] = field(default_factory=set)
    """Those whose descriptions hold notes that their memories do not."""

    def __post_init__(self) -> None:
        self.descriptions, self.pitches = Memo(self._describe), Memo(self._pitch, FEW_CACHED)

    def _describe(self, agent: Address) -> Description:
        state, describer = self.world.state(agent), self.pipeline.describe
        assert isinstance(state, UserState | ItemState)
        with blame("transmit.describe", describer, Place(agent, self.round)):
            said = expect(describer.describe(state), Description)
            size = said.tokens * CHARACTERS_PER_TOKEN + len(said.card.blurb if said.card else "")
            if size > LARGEST_MESSAGE:
                raise Nonsense(f"a description of {size:,} bytes; the limit is {LARGEST_MESSAGE:,}")
        if any(note not in state.memory for note in said.notes):
            self.reworded.add(agent)
        return said

    def _pitch(self, item: Address) -> Pitch:
        said = self.descriptions[item]
        card = said.card or self.world.card(item)
        text = "; ".join(filter(None, [*said.topics, "" if said.text == card.title else said.text]))
        profile = cast(ItemProfile | None, self.world.profile(item))
        return Pitch(sender=item, card=card, notes=said.notes, profile=profile, text=text)


@dataclass(eq=False)
class Exchange:
    """The messages that follow from one question, or from the opening of a turn."""

    asker: Address | None = None
    within: "Exchange | None" = None
    undelivered: dict[str, Posted] = field(default_factory=dict)
    """By kind."""
    answers: list[Entry] = field(default_factory=list)


@dataclass(eq=False)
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
    heard: Sequence[Kept] = ()
    weighed: Weighed | None = None
    kept: Sequence[Kept] = ()
    facets: Facets | None = None
    facets_id: str = ""
    ranking: Ranking | None = None
    failure: str = ""
    """Why there is no ranking."""
    outcome: Outcome | Skipped | None = None

    transcript: list[Entry] = field(default_factory=list)
    sent: list[Message] = field(default_factory=list)
    """The messages that are not in columns."""
    count: int = 0
    size: int = 0
    hops: int = 0
    seconds: float = 0.0
    gate_seconds: float = 0.0
    evidence: dict[str, dict[Address, dict[str, float]]] = field(default_factory=dict)
    """By enquiry, each candidate's figures, which are worked out together."""
    router: Router = field(init=False)
    _at: str = "environment"
    _since: float = 0.0

    @property
    def messages(self) -> list[Message]:
        return messages_in(self.transcript)

    def next_ids(self, count: int) -> list[str]:
        start, self.count = self.count, self.count + count
        stem = Message.make_id(self.snapshot.phase, self.owner, 0)[:-1]
        return [f"{stem}{position}" for position in range(start, self.count)]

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
