"""What a stage or an agent is shown: the world as a snapshot, and its own turn."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from harp.protocols.address import Address
from harp.protocols.catalogue import Item
from harp.protocols.columns import Kept, Offers, Pitches
from harp.protocols.dialogue import Question
from harp.protocols.messages import Message, Payload
from harp.protocols.mind import ReplyT, Request
from harp.protocols.payloads import (
    Answer,
    Enquiry,
    Facets,
    Offer,
    Outcome,
    Pitch,
    Query,
    Ranking,
    Weighed,
)
from harp.protocols.profiles import UserProfile
from harp.protocols.records import Remembered
from harp.protocols.state import Artifact, ItemState, State, UserState

if TYPE_CHECKING:
    import networkx as nx
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

T = TypeVar("T")


class World(Protocol):
    """The population as it stood when the phase began. It holds nothing that is held out."""

    @property
    def seed(self) -> int:
        """The run's."""

    @property
    def graph(self) -> "nx.Graph[Address]":
        """Every agent and edge, each with its `kind`. Only interactions make a history."""

    @property
    def listings(self) -> Mapping[str, Item]:
        """The dataset's item table, by id."""

    @property
    def withdrawn(self) -> Set[Address]:
        """Items that are no longer on offer. They stay in the graph."""

    @property
    def exposure(self) -> Mapping[Address, int]:
        """In a closed loop, how many slates each item has been on. One on none is left out."""

    @property
    def sold(self) -> Mapping[Address, int]:
        """In a closed loop, how many units of each item have been taken."""

    @property
    def repeats(self) -> bool:
        """Whether a user may choose an item again, which is the setting `data.repeats`."""

    def used_up(self, user: Address) -> Collection[Address]:
        """The items that are not recommended to a user: its own, or with repeats none."""

    def agents(self, kind: str) -> Sequence[Address]:
        """Those of a kind. An item that only a link names is not on offer, and is left out."""

    def user(self, address: Address) -> UserState:
        """Its history, profile, memory and warm-up cases."""

    def item(self, address: Address) -> ItemState:
        """Its card, profile and memory."""

    def interactions(self, address: Address) -> Mapping[Address, Mapping[str, Any]]:
        """A user's items, oldest first, or an item's users: `time`, `rating`, `review`, `round`.

        With repeats, each is there once, as of its latest time, with a `count` of the times.
        """

    def linked(self, address: Address, kind: str, *, back: bool = False) -> Mapping[Address, float]:
        """The targets of its links of a kind, with their weights; or with `back`, the sources."""

    def unused_id(self, stem: str) -> str:
        """An id for a new item: `stem`, with as many `+` after it as it takes to be no other's."""

    def derived(self, compute: Callable[["World"], T], *, lasting: bool = False) -> T:
        """`compute(world)`, such as an index, kept until the graph or else a listing changes."""


class Scorer(ABC):
    """Scores items for many users at once. Name one as the setting `recommender`."""

    @abstractmethod
    def score(
        self, world: World, users: Sequence[Address], items: Sequence[Address]
    ) -> "ArrayLike":
        """A row for each user and a column for each item, on any scale. Higher is better."""

    def for_request(self, request: str) -> "Scorer":
        """The scorer for a user who asks for something in words. By default they are not read."""
        return self


class Asker(Protocol):
    """An agent's line to the mind."""

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        """Puts a question to the run's mind. It is cached, budgeted and traced."""


class Stages(Protocol):
    """Runs what fills each slot, for one agent. A `MindFailure` is logged before it is raised."""

    async def ask(self) -> Question | None:
        """In a conversation, the next question for the person; or else `None`."""

    def note_wishes(self) -> UserProfile | None:
        """The profile with what the person has asked for in this visit, if that changes it."""

    async def retrieve(self) -> tuple[Address, ...]:
        """Candidates from the whole catalogue, which the user lacks."""

    def find_neighbours(self) -> dict[Address, float]:
        """Whom the user hears from, with their base scores."""

    async def offer(self, asked: Message) -> Offer:
        """What a user or an item says as a neighbour, to the message of an `Enquiry`."""

    async def pitch(self, asked: Message) -> Pitch:
        """What an item says as a candidate. If its mind fails, it says what it would to anyone."""

    async def answer(self, query: Query) -> Answer:
        """What an item says to a question in words."""

    def weigh(self, offers: Offers) -> tuple[Weighed, Sequence[Kept]]:
        """The gate's weights, and the offers that it keeps, best first."""

    async def find_facets(self, kept: Sequence[Kept]) -> Facets:
        """What those say about the user's taste."""

    async def rank(self, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        """Every candidate of the case once. One that made no pitch comes last."""

    async def remember(self, outcome: Outcome) -> Remembered:
        """The notes to write, given all that the user made of the case."""


class AgentTurn(Asker, Protocol):
    """What any agent knows and can do, in its own turn or when it answers in another's."""

    @property
    def address(self) -> Address:
        """Its own."""

    @property
    def stages(self) -> Stages:
        """The method's."""

    @property
    def me(self) -> State:
        """Its own state, as the phase began."""

    @property
    def owner(self) -> Address:
        """Whose turn it is. For an item that answers, it is the user who asks."""

    @property
    def world(self) -> World:
        """The snapshot."""

    @property
    def seed(self) -> int:
        """The run's, for `keyed_random`."""

    @property
    def round(self) -> int:
        """0 before the warm-up."""

    @property
    def final(self) -> bool:
        """Whether this is the test case."""

    @property
    def artifact(self) -> Artifact | None:
        """What the `fit` slot left, once it has run."""

    def send(
        self,
        kind: type[Message],
        payload: Payload,
        to: Iterable[Address] = (),
        parents: Iterable[str] | None = None,
    ) -> Message:
        """Sends a message, by default to itself, and following from the one in hand."""

    def reply(self, message: Message, payload: Payload) -> Message:
        """Sends a message back to the sender of another."""

    def answer(self, asked: Message, said: Offer | Pitch) -> None:
        """Replies to an `Enquiry`, through the agent that speaks for it if one does."""

    def ids_of(self, kind: type[Payload]) -> list[str]:
        """Of the messages with such a payload that it has sent since the case was put."""

    async def enquire(self, to: Address | Iterable[Address], payload: Payload) -> Sequence[Message]:
        """Sends a `Transmit`, and waits for all that comes back of it. That may be nothing."""


class Turn(AgentTurn, Protocol):
    """What a user agent knows and can do during its turn."""

    @property
    def me(self) -> UserState:
        """Its own state, as the phase began."""

    @property
    def instruction(self) -> str:
        """Its request in plain words, if it has one. In a conversation, all that was stated."""

    @property
    def persona(self) -> str:
        """What the data says of it, if the setting `persona` is on."""

    @property
    def heard(self) -> Sequence[Kept]:
        """Every neighbour's offer with its gated score, kept or not, once the gate has run."""

    @property
    def kept(self) -> Sequence[Kept]:
        """Those of them that the gate kept, best first."""

    @property
    def shown(self) -> Sequence[Address]:
        """What this visit has shown its person so far. None of it is retrieved again."""

    @property
    def taken(self) -> Sequence[Address]:
        """What the person has taken in this visit. It joins the history at the barrier."""

    @property
    def fitting(self) -> Sequence[Address] | None:
        """Once the person has stated a `Preference`, the only items that may be retrieved."""

    @property
    def said(self) -> Sequence[Message]:
        """What it and its person have said in this turn, and what the environment has told it."""

    async def survey(self, enquiry: Enquiry) -> tuple[Offers, Pitches]:
        """Sends an enquiry to its neighbours and candidates, and waits for their answers."""

    def scores(
        self, scorer: Scorer, items: Sequence[Address], *, for_all: bool = False
    ) -> "NDArray[np.floating[Any]]":
        """The user's scores. Items that are the same `for_all` users are scored in batches."""

    def consult(self, items: Sequence[Address]) -> Sequence[Pitch]:
        """Asks items outside the case for their pitches. It cannot wait, so they get no mind."""
