"""The slots of the four stages. An implementation is one small class, its fields its settings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol, TypeVar

from pydantic import NonNegativeInt, PositiveInt

from harp.protocols.address import Address
from harp.protocols.base import Frozen
from harp.protocols.catalogue import Dossier, Experience, Item
from harp.protocols.messages import Message, Payload
from harp.protocols.mind import ReplyT, Request
from harp.protocols.payloads import (
    Description,
    Facets,
    Offer,
    Outcome,
    Pitch,
    Ranking,
    Verdict,
    Weight,
    Write,
)
from harp.protocols.profiles import ItemProfile, UserProfile
from harp.protocols.state import Artifact, ItemState, Recollection, UserState, WarmupRecord

if TYPE_CHECKING:
    import networkx as nx

T = TypeVar("T")


class World(Protocol):
    """The population as it stood when the phase began. It holds nothing that is held out."""

    seed: int

    @property
    def graph(self) -> "nx.Graph[Address]":
        """Users and items, joined by edges with `time`, `rating`, `review` and `round`."""

    @property
    def listings(self) -> Mapping[str, Item]:
        """The dataset's item table, by id."""

    def user(self, address: Address) -> UserState: ...

    def item(self, address: Address) -> ItemState: ...

    def derived(self, compute: Callable[["World"], T], *, lasting: bool = False) -> T:
        """`compute(world)`, such as an index, kept until the graph changes or else for good."""


class Asker(Protocol):
    """An agent's line to the mind."""

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        """Puts a question to the run's mind. It is cached, budgeted and traced."""


class Turn(Asker, Protocol):
    """What a user agent knows and can do during its turn."""

    me: UserState
    seed: int
    round: int
    final: bool
    """Whether this is the test case."""
    instruction: str
    persona: str
    artifact: Artifact | None
    """What the `fit` slot left, once it has run."""
    heard: Sequence["Kept"]
    """Every neighbour's offer with its gated score, kept or not, once the gate has weighed them."""

    def consult(self, items: Sequence[Address]) -> Sequence[Pitch]:
        """Asks items outside the case to describe themselves."""

    def send(
        self,
        kind: type[Message],
        payload: Payload,
        to: Iterable[Address] = (),
        parents: Iterable[str] | None = None,
    ) -> Message:
        """Logs a message, by default to itself and following from the last one."""


class Kept(NamedTuple):
    """A neighbour that came through the gate."""

    offer: Offer
    score: float


@dataclass(frozen=True)
class Lesson:
    """All that a user knows of a warm-up case once its target is revealed."""

    outcome: Outcome
    target: Pitch
    facets: Facets
    kept: Sequence[Kept]


@dataclass(frozen=True)
class Remembered:
    writes: Sequence[Write] = ()
    profile: UserProfile | None = None
    """A new profile for the user, if it should change."""


class Stage(Frozen, ABC):
    """An implementation of a slot. It keeps no state between turns."""

    off: ClassVar[bool] = False
    """Whether it does nothing, so that a phase which needs it can be left out."""
    needs_chat: ClassVar[bool] = False
    """Whether it asks questions that the embedded mind cannot answer."""

    @property
    def extra(self) -> str:
        """The optional part of HARP that it needs, if any: `torch` or `semantic`."""
        return ""


class ItemBuilder(Stage):
    @abstractmethod
    async def build(self, dossier: Dossier, mind: Asker) -> ItemProfile | None: ...


class UserBuilder(Stage):
    @abstractmethod
    async def build(
        self, turn: Turn, history: Sequence[Experience], warmups: Sequence[Recollection] = ()
    ) -> UserProfile | None: ...


class Retriever(Stage):
    """Finds candidates where a case has none: in the whole catalogue."""

    reads_requests: ClassVar[bool] = True
    """Where it does not, `recommend` uses the shipped retriever for a request."""

    count: PositiveInt = 50

    @abstractmethod
    def retrieve(self, turn: Turn, world: World) -> Sequence[Address]:
        """Up to `count` items, best first. Those that the user already has are dropped."""


class NeighbourFinder(Stage):
    """Chooses whom a user hears from, and how many of them it has room for."""

    k: NonNegativeInt = 16
    """How many neighbours are kept after the gate."""
    min_users: NonNegativeInt = 4
    min_items: NonNegativeInt = 6
    token_budget: PositiveInt = 1800
    """The room for the kept neighbours' descriptions."""

    @abstractmethod
    def find(self, me: UserState, world: World) -> Mapping[Address, float]:
        """Neighbours with their base scores."""


class Describer(Stage):
    @abstractmethod
    def describe(self, sender: UserState | ItemState) -> Description: ...


class Witness(Stage):
    """What candidates and neighbours can say about one asker in particular."""

    @abstractmethod
    def evidence(
        self, asker: Address, candidates: Sequence[Address], world: World
    ) -> Sequence[dict[str, float]]:
        """For each candidate, numbers about its fit with the asker, by name."""

    def vouch(
        self, asker: Address, sender: Address, candidates: Sequence[Address], world: World
    ) -> dict[Address, float]:
        """The candidates that a neighbouring user speaks for, and how strongly."""
        return {}


class Gate(Stage):
    @abstractmethod
    def weigh(self, me: UserProfile, offer: Offer) -> float | Weight:
        """A neighbour's score. Return a `Weight` to show its channels in the trace."""

    def weigh_all(self, turn: Turn, offers: Sequence[Offer]) -> Sequence[float | Weight]:
        """A score for each offer. A receiver with no profile leaves them at their base."""
        me = turn.me.profile
        return [offer.base if me is None else self.weigh(me, offer) for offer in offers]


class FacetFinder(Stage):
    @abstractmethod
    async def find(self, turn: Turn, kept: Sequence[Kept]) -> Facets: ...


class Ranker(Stage):
    @abstractmethod
    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking: ...


class Rememberer(Stage):
    @abstractmethod
    async def remember(self, turn: Turn, lesson: Lesson) -> Remembered: ...


class Reflector(Stage):
    @abstractmethod
    async def reflect(
        self, turn: Turn, builder: UserBuilder, steps_back: int
    ) -> UserProfile | None:
        """A proposed profile. `steps_back` is 0 on the first pass."""


class Critic(Stage):
    @abstractmethod
    def judge(self, me: UserState, proposal: UserProfile) -> Verdict: ...


class Fitter(Stage):
    @abstractmethod
    def fit(self, world: World, records: Sequence[WarmupRecord]) -> Artifact:
        """One step for the whole population. An edge's `round` says when it became known."""


class Activity(Stage):
    """A turn with no case to rank. Name one in `phases` to add a phase to a method."""

    @abstractmethod
    async def act(self, turn: Turn, world: World, repeat: int) -> None:
        """Sends messages; each `Write` and `UserBuilt` among them takes effect at the barrier."""

    def repeats(self) -> int:
        """How many phases it takes, each with its own barrier."""
        return 1


SLOTS: dict[str, type[Stage]] = {
    "build.item": ItemBuilder,
    "build.user": UserBuilder,
    "transmit.retrieve": Retriever,
    "transmit.neighbours": NeighbourFinder,
    "transmit.describe": Describer,
    "transmit.evidence": Witness,
    "understand.gate": Gate,
    "understand.facets": FacetFinder,
    "understand.rank": Ranker,
    "sync.remember": Rememberer,
    "sync.reflect": Reflector,
    "sync.critic": Critic,
    "sync.fit": Fitter,
}
