"""The slot `environment`: the rules of a closed loop's world. No agent is handed any of this."""

from collections.abc import Iterable, Mapping, Sequence
from inspect import iscoroutinefunction, isfunction
from random import Random
from typing import Any, ClassVar, NamedTuple, Protocol

from harp.protocols.acts import (
    Act,
    Edited,
    Joined,
    Left,
    Listed,
    Rated,
    Refusal,
    Restored,
    SentAct,
    Tip,
    Withdrawn,
)
from harp.protocols.address import Address
from harp.protocols.catalogue import Order
from harp.protocols.events import Event
from harp.protocols.messages import Message, Payload
from harp.protocols.payloads import Answer, Query
from harp.protocols.simulated import Past
from harp.protocols.stages import Stage
from harp.protocols.state import State
from harp.protocols.views import Asker, World

ENVIRONMENT_SLOT = "environment"
HARPS_ACTS = (Listed, Edited, Withdrawn, Restored, Tip, Joined, Left, Rated)


class Choice(NamedTuple):
    """An item that a person would take."""

    item: Address
    rating: float | None = None
    """What it would give the item, out of 5."""
    satisfaction: float = 0.0
    """The chance that it would like the item. No agent may learn this."""


class Person(Protocol):
    """What is hidden from agents about one person."""

    @property
    def held_out(self) -> Sequence[Address]:
        """What it really took after the log ends. A newcomer has none."""

    @property
    def persona(self) -> str:
        """What the data says of its character, if anything."""

    @property
    def like(self) -> Address:
        """The user of the log whose taste it has: its own, unless it is a newcomer."""

    def price_slopes(self, items: Sequence[Address]) -> Sequence[float]:
        """What each item's appeal loses, for each unit of money by which its price rises."""

    def appeal(self, items: Sequence[Address]) -> Sequence[float]:
        """The log-odds of taking each item rather than nothing, before habits and luck."""

    def liking(self, items: Sequence[Address]) -> Sequence[float]:
        """The chance that it would like each."""

    def opinion(self, question: str) -> str:
        """In words, whether it likes the categories that a question names, or else its best."""

    def random(self, *key: str | int) -> Random:
        """Its own luck, for traits and wishes: the same for the same key, in every round."""


class Session(Asker, Protocol):
    """One person's visit. It reads the round's snapshot, and changes it only by its events."""

    @property
    def user(self) -> Address:
        """The visitor's agent, `user:ID`."""

    @property
    def person(self) -> Person:
        """The visitor."""

    @property
    def round(self) -> int:
        """Of the loop, from 1."""

    @property
    def step(self) -> int:
        """0 at first. A step begins with each `recommend`, and with any further slate shown."""

    @property
    def state(self) -> Any:
        """The environment's, which a visit may only read."""

    @property
    def world(self) -> World:
        """The snapshot."""

    @property
    def events(self) -> Sequence[Event]:
        """Of this visit so far."""

    @property
    def is_leaving(self) -> bool:
        """Whether the person has left for good. To offer it another slate then ends the visit."""

    async def recommend(
        self, count: int | None = None, among: Iterable[Address] | None = None
    ) -> Sequence[Address]:
        """The best `count` items, by default `loop.slate`, as the user's agent ranks them.

        It ranks those `among`, or else retrieves from all that this visit has not shown.
        """

    async def choose(
        self, slate: Sequence[Address], most: int = 1, pull: Mapping[Address, float] | None = None
    ) -> Sequence[Choice]:
        """The person takes what it would `prefer`. If that is nothing, its agent is told so."""

    async def prefer(
        self, slate: Sequence[Address], most: int = 1, pull: Mapping[Address, float] | None = None
    ) -> Sequence[Choice]:
        """Shows a slate and any tips, and returns up to `most` items that beat taking nothing.

        `pull` adds to items' appeal, in log-odds. Nothing is taken yet.
        """

    def show(self, slate: Sequence[Address]) -> None:
        """Shows a slate, where the environment's own rule says what is taken."""

    async def take(self, item: Address, rating: float | None = None, **values: Any) -> None:
        """The person takes an item. Its agent is told, and the edge joins at the barrier."""

    async def say(self, payload: Payload) -> None:
        """The person tells its agent something, as `person:ID`. Retrieval heeds a `Preference`."""

    async def tell(self, payload: Payload) -> None:
        """The environment tells the user's agent something, which must be no secret."""

    def leave(self) -> None:
        """The person never comes back."""

    def record(self, kind: str, item: Address | None = None, **values: Any) -> None:
        """Adds an event of the environment's own kind."""

    def random(self, *key: str | int) -> Random:
        """Luck that depends on the seed, the user, the round, the step and the key alone."""


class Round(Protocol):
    """A round, as the environment and measures see it between visits."""

    @property
    def number(self) -> int:
        """From 1."""

    @property
    def state(self) -> Any:
        """The environment's latest. For `measure`, it is what `settle` has just returned."""

    @property
    def world(self) -> World:
        """As the visits found it: what they took joins it after `measure`."""

    @property
    def past(self) -> Past:
        """The real log."""

    @property
    def orders(self) -> Sequence[Order]:
        """The log as orders, oldest first. Unlike `past`, it has each user's last one too.

        It lacks only what a date or the data's own split holds out.
        """

    @property
    def people(self) -> Sequence[Address]:
        """The user of each person who had not left as the round began. No account is among them."""

    @property
    def visitors(self) -> Sequence[Address]:
        """Those who came this round, once `visitors` has said."""

    @property
    def events(self) -> Sequence[Event]:
        """This round's so far. Visits are in an order drawn by lot, so none always comes first."""

    def person(self, user: Address) -> Person:
        """The hidden truth about one of the people."""

    def agent(self, address: Address) -> State:
        """Any agent's profile and memory."""

    def newcomer(self, like: Address | None = None) -> Address:
        """Adds a person with no history and the taste of a user of the log, by default any."""

    def act(self, act: Act) -> None:
        """Changes the world on the environment's own authority, as by `Withdrawn`."""

    def record(
        self, kind: str, agent: Address | None = None, item: Address | None = None, **values: Any
    ) -> None:
        """Adds an event of the environment's own kind, or `took` for a sale that it confirms.

        A sale may have a `quantity` and a `price`. If it is `unprompted`, it joins the user's
        history, and the user's agent takes no turn to learn of it.
        """

    def random(self, *key: str | int) -> Random:
        """Luck that depends on the seed, the round and the key alone."""


class Environment(Stage):
    """The rules of a world. Its fields are its settings, and it keeps nothing on itself.

    Its state is what `start`, `settle` and `enact` return. HARP calls them again on the stored
    events to resume or fork a run, and in every worker.
    """

    most_steps: ClassVar[int] = 200
    """A visit with more is taken to be endless."""
    offers_every_listing: ClassVar[bool] = False
    """Whether items that nobody has can be recommended, and so need profiles too."""
    repeats: ClassVar[bool] = False
    """Whether people take items again, which turns the setting `data.repeats` on."""
    includes_everyone: ClassVar[bool] = False
    """Whether users with too few items to be tested take part. Only visitors then reflect."""
    has_user_model: ClassVar[bool] = True
    """False where its own rules decide all that people do, and `loop.user` plays no part."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in ("start", "visitors", "visit", "answer", "settle", "enact", "measure"):
            if getattr(cls, name) is getattr(Environment, name) and _has_method(cls, f"{name}s"):
                raise TypeError(f"HARP would never call {cls.__name__}.{name}s. Call it {name}.")
            waits = iscoroutinefunction(getattr(Environment, name))
            if iscoroutinefunction(getattr(cls, name)) != waits:
                right = "async def" if waits else "def"
                raise TypeError(f"{cls.__name__}.{name} must be written as `{right} {name}`.")

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise TypeError(f"an environment cannot set self.{name}: return state from settle()")
        super().__setattr__(name, value)

    def start(self, round: Round) -> Any:
        """The state before the first visit."""
        return None

    def visitors(self, round: Round) -> Iterable[Address]:
        """Who comes this round. By default, all who have not left."""
        return round.people

    async def visit(self, session: Session) -> None:
        """What happens in one visit. By default, one slate."""
        await session.choose(await session.recommend())

    async def answer(self, session: Session, question: Message) -> Payload | None:
        """What the person replies to an agent. By default, its opinion on a `Query`."""
        if isinstance(question.payload, Query):
            return Answer(text=session.person.opinion(question.payload.text))
        return None

    def settle(self, round: Round) -> Any:
        """The next state, from `round.state` and `round.events`, once the visits are over."""
        return round.state

    def enact(self, round: Round, sent: SentAct) -> Any:
        """The state once an agent's act stands, or else a `Refusal`. By default HARP's own do."""
        if not isinstance(sent.act, HARPS_ACTS):
            raise Refusal(f"the environment {type(self).__name__} has no rule for it")
        return round.state

    def measure(self, round: Round) -> Mapping[str, float | None]:
        """Figures to add to the built-in ones. `None` is undefined in this round."""
        return {}


def _has_method(kind: type, name: str) -> bool:
    return isfunction(vars(kind).get(name))
