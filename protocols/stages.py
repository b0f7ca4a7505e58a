"""The slots of the four stages. An implementation is one small class, its fields its settings."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import ClassVar, Self, TypeVar

from pydantic import NonNegativeInt, PositiveInt

from harp.protocols.address import Address
from harp.protocols.base import Frozen, shorten
from harp.protocols.catalogue import Dossier, Experience
from harp.protocols.columns import Kept, Offers
from harp.protocols.dialogue import Dialogue, Question
from harp.protocols.messages import Message
from harp.protocols.payloads import (
    Answer,
    Description,
    Enquiry,
    Facets,
    Offer,
    Pitch,
    Query,
    Ranking,
    Verdict,
    Weight,
)
from harp.protocols.profiles import ItemProfile, UserProfile
from harp.protocols.records import Lesson, Remembered, WarmupRecord
from harp.protocols.requests import AnswerRequest
from harp.protocols.state import Artifact, ItemState, Link, Recollection, UserState
from harp.protocols.views import AgentTurn, Asker, Turn, World

Method = TypeVar("Method", bound=Callable[..., object])


def same_to_everyone(method: Method) -> Method:
    """Marks an agent's `receive`, or a speaker's method, whose answers never depend on who asks.

    Once an agent has given its plain offer or pitch in a phase, HARP repeats that to others without
    calling it again. A method that overrides a marked one is not marked.
    """
    vars(method)["same_to_everyone"] = True
    return method


def is_same_to_everyone(method: object) -> bool:
    function = getattr(method, "__func__", method)  # a bound method is slow to lack an attribute
    return hasattr(function, "same_to_everyone") and not hasattr(function, "__wrapped__")


class Stage(Frozen, ABC):
    """What fills a slot. Its fields are its settings, and it keeps no state between turns."""

    off: ClassVar[bool] = False
    """Whether it does nothing, so that a phase which needs it can be left out."""
    needs_chat: ClassVar[bool] = False
    """Whether it asks questions that the embedded mind cannot answer."""

    @property
    def extra(self) -> str:
        """The optional part of HARP that it needs, if any: `torch` or `semantic`."""
        return ""


class ItemBuilder(Stage):
    """`build.item`: an item makes its profile."""

    @abstractmethod
    async def build(self, dossier: Dossier, mind: Asker) -> ItemProfile | None: ...


class UserBuilder(Stage):
    """`build.user`: a user makes its profile from its history."""

    @abstractmethod
    async def build(
        self, turn: Turn, history: Sequence[Experience], warmups: Sequence[Recollection] = ()
    ) -> UserProfile | None: ...


class Retriever(Stage):
    """`transmit.retrieve`: finds candidates in the whole catalogue, where a case has none."""

    reads_requests: ClassVar[bool] = True
    """Where it does not, `recommend` uses the shipped retriever for a request."""
    heeds_fitting: ClassVar[bool] = True
    """Whether a shipped one keeps to `turn.fitting`. Any other is asked for the whole catalogue."""

    count: PositiveInt = 50

    @abstractmethod
    def retrieve(
        self, turn: Turn, world: World
    ) -> Sequence[Address] | Awaitable[Sequence[Address]]:
        """Up to `count` items, best first. The user's own are dropped. It may be `async`."""


class NeighbourFinder(Stage):
    """`transmit.neighbours`: chooses whom a user hears from, and how many it has room for."""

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
    """`transmit.describe`: what a user or an item says of itself to any neighbour."""

    @abstractmethod
    def describe(self, sender: UserState | ItemState) -> Description: ...


class Speaker(Stage):
    """`transmit.speak`: what an item says to one asker. `turn` is the item's own."""

    @abstractmethod
    async def pitch(self, turn: AgentTurn, pitch: Pitch, enquiry: Enquiry) -> Pitch:
        """What it says as a candidate. `pitch` is what it would say to anyone."""

    @same_to_everyone
    async def offer(self, turn: AgentTurn, offer: Offer, enquiry: Enquiry) -> Offer:
        """What it says as a neighbour."""
        return offer

    async def answer(self, turn: AgentTurn, query: Query) -> Answer:
        """It asks its mind, which is shown its listing, its latest reviews and its memory."""
        me, world = turn.world.item(turn.me.address), turn.world
        reviews = [edge["review"] for edge in world.interactions(me.address).values()]
        listed = world.listings.get(me.address.id)
        request = AnswerRequest(
            question=query.text,
            card=me.card.model_copy(update={"blurb": ""}),
            description=shorten(listed.description, 800) if listed else "",
            reviews=tuple(shorten(each, 300) for each in [*filter(None, reviews)][-5:]),
            memory=tuple(note.text for note in me.memory),
        )
        return Answer(text=shorten((await turn.ask(request)).text, 400))


class Witness(Stage):
    """`transmit.evidence`: what candidates and neighbours can say about one asker in particular."""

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
    """`understand.gate`: scores each neighbour's offer. The user keeps those that score highest."""

    @abstractmethod
    def weigh(self, me: UserProfile, offer: Offer) -> float | Weight:
        """A neighbour's score. Return a `Weight` to show its channels in the trace.

        The highest `transmit.neighbours.k` are kept, with that stage's least numbers of users
        and items. So a score of 0 puts a neighbour last, and does not cut it while there is room.
        """

    def weigh_all(self, turn: Turn, offers: Sequence[Offer]) -> Sequence[float | Weight]:
        """A score for each offer. A receiver with no profile leaves them at their base."""
        if (me := turn.me.profile) is None:
            return Offers.of(offers).bases
        return [self.weigh(me, offer) for offer in offers]


class FacetFinder(Stage):
    """`understand.facets`: sums up what the kept neighbours say of the user's taste."""

    @abstractmethod
    async def find(self, turn: Turn, kept: Sequence[Kept]) -> Facets: ...


class Questioner(Stage):
    """`understand.ask`: in a conversation, it either questions the person or recommends."""

    remembers: NonNegativeInt = 8
    """How many of the attributes that the person asked for are kept in its profile."""

    @abstractmethod
    async def ask(self, turn: Turn, dialogue: Dialogue) -> Question | None:
        """The next question, or `None` to recommend now."""


class Ranker(Stage):
    """`understand.rank`: puts the candidates in order."""

    @abstractmethod
    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking: ...


class Rememberer(Stage):
    """`sync.remember`: writes notes to memories, once an outcome is known."""

    @abstractmethod
    async def remember(self, turn: Turn, lesson: Lesson) -> Remembered: ...


class Reflector(Stage):
    """`sync.reflect`: proposes a new profile for a user, after outcomes."""

    @abstractmethod
    async def reflect(
        self, turn: Turn, builder: UserBuilder, steps_back: int
    ) -> UserProfile | None:
        """A proposed profile. `steps_back` is 0 on the first pass."""


class Critic(Stage):
    """`sync.critic`: accepts or refuses a profile that reflection proposes."""

    @abstractmethod
    def judge(self, me: UserState, proposal: UserProfile) -> Verdict: ...


class Fitter(Stage):
    """`sync.fit`: fits something to the whole population, such as a model or weights."""

    @abstractmethod
    def fit(self, world: World, records: Sequence[WarmupRecord]) -> Artifact:
        """One step for the whole population. An edge's `round` says when it became known."""


class Learner(Stage):
    """Beside any slot's interface, it makes a stage that is fitted when the warm-up ends."""

    @abstractmethod
    def learn(self, world: World, records: Sequence[WarmupRecord]) -> Self:
        """The stage with other settings, as by `model_copy`. It takes this one's place."""


class Agent(Stage):
    """A kind of agent. The setting `agents.KIND` names the class that serves every `KIND:ID`."""

    speaks_for: ClassVar[str] = ""
    """A kind of link. Items at its far end send this agent their answers, to be passed on."""

    after: tuple[str, ...] = ()
    """The phases after which each agent of the kind takes a turn, which begins with a `Cue`.
    A round of a closed loop is `offer`, and its start is `opening`."""

    def join(self, world: World) -> Iterable[Address | Link]:
        """The agents and links that it adds to the graph, before the first phase."""
        return ()

    @abstractmethod
    async def receive(self, turn: AgentTurn, inbox: Sequence[Message]) -> None:
        """The one way in. A note in the inbox is kept, unless it is `Refused` or `Reworded`."""


class Activity(Stage):
    """A turn with no case to rank. Name one in `phases` to add a phase to a method."""

    @abstractmethod
    async def act(self, turn: Turn, world: World, repeat: int) -> None:
        """Sends messages; each `Write` and `UserBuilt` among them takes effect at the barrier."""

    def repeats(self) -> int:
        """How many phases it takes, each with its own barrier."""
        return 1


ASK_SLOT = "understand.ask"
SLOTS: dict[str, type[Stage]] = {
    "build.item": ItemBuilder,
    "build.user": UserBuilder,
    "transmit.retrieve": Retriever,
    "transmit.neighbours": NeighbourFinder,
    "transmit.describe": Describer,
    "transmit.speak": Speaker,
    "transmit.evidence": Witness,
    ASK_SLOT: Questioner,
    "understand.gate": Gate,
    "understand.facets": FacetFinder,
    "understand.rank": Ranker,
    "sync.remember": Rememberer,
    "sync.reflect": Reflector,
    "sync.critic": Critic,
    "sync.fit": Fitter,
}
GROUPS: dict[str, type[Stage]] = {"activities": Activity, "agents": Agent}
"""Settings under which a method names as many stages as it likes."""
