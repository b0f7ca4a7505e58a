"""What a stage or an agent is shown: the world as a snapshot, and its own turn."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from harp.protocols.address import Address
from harp.protocols.catalogue import Item
from harp.protocols.messages import Message, Payload
from harp.protocols.mind import ReplyT, Request
from harp.protocols.payloads import Offer, Pitch
from harp.protocols.state import Artifact, ItemState, State, UserState

if TYPE_CHECKING:
    import networkx as nx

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

    def agents(self, kind: str) -> Sequence[Address]:
        """Those of a kind. An item that only a link names is not on offer, and is left out."""

    def user(self, address: Address) -> UserState:
        """Its history, profile, memory and warm-up cases."""

    def item(self, address: Address) -> ItemState:
        """Its card, profile and memory."""

    def interactions(self, address: Address) -> Mapping[Address, Mapping[str, Any]]:
        """A user's items, oldest first, or an item's users: `time`, `rating`, `review`, `round`."""

    def linked(self, address: Address, kind: str, *, back: bool = False) -> Mapping[Address, float]:
        """The targets of its links of a kind, with their weights; or with `back`, the sources."""

    def unused_id(self, stem: str) -> str:
        """An id for a new item: `stem`, with as many `+` after it as it takes to be no other's."""

    def derived(self, compute: Callable[["World"], T], *, lasting: bool = False) -> T:
        """`compute(world)`, such as an index, kept until the graph or else a listing changes."""


class Asker(Protocol):
    """An agent's line to the mind."""

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        """Puts a question to the run's mind. It is cached, budgeted and traced."""


class AgentTurn(Asker, Protocol):
    """What any agent knows and can do, in its own turn or when it answers in another's."""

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

    async def enquire(self, to: Address | Iterable[Address], payload: Payload) -> Sequence[Message]:
        """Sends a `Transmit`, and waits for all that comes back of it. That may be nothing."""


class Turn(AgentTurn, Protocol):
    """What a user agent knows and can do during its turn."""

    @property
    def me(self) -> UserState:
        """Its own state, as the phase began."""

    @property
    def instruction(self) -> str:
        """Its request in plain words, if it has one."""

    @property
    def persona(self) -> str:
        """What the data says of it, if the setting `persona` is on."""

    @property
    def heard(self) -> Sequence["Kept"]:
        """Every neighbour's offer with its gated score, kept or not, once the gate has run."""

    def consult(self, items: Sequence[Address]) -> Sequence[Pitch]:
        """Asks items outside the case for their pitches. It cannot wait, so they get no mind."""


class Kept(NamedTuple):
    """A neighbour that came through the gate."""

    offer: Offer
    score: float
