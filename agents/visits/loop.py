"""An environment at work: its state, who is in its world, and what happens between visits."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from random import Random
from typing import Any, cast

from harp.agents.acts import Acts, refused
from harp.agents.guards import InvalidOutput, expect, stage_errors
from harp.agents.visits import recording
from harp.agents.visits.luck import LuckWatch
from harp.agents.visits.people import People
from harp.agents.visits.tips import Tips
from harp.graph.world import GraphWorld
from harp.protocols import (
    ENVIRONMENT,
    Act,
    Address,
    Environment,
    Event,
    Interaction,
    Left,
    Order,
    Past,
    Person,
    Refusal,
    SentAct,
    Tip,
    World,
    keyed_random,
)
from harp.protocols.environment import ENVIRONMENT_SLOT
from harp.protocols.events import Step
from harp.protocols.keyed import keyed_order
from harp.protocols.state import State


class Loop:
    """Every process that plays visits has one, and takes it through the same stored events.

    A round goes: any acts, `open`, the visits, `settle`, `measure`, `close`.
    """

    def __init__(
        self,
        environment: Environment,
        world: GraphWorld,
        people: People,
        users: Sequence[Address],
        slate: int,
        first_round: int,
    ) -> None:
        """`first_round` is the run's round that is the loop's round 1."""
        self.environment, self.world, self.people, self.slate = environment, world, people, slate
        self._first_round = first_round
        self.acts = Acts(world, first_round)
        self.tips = Tips(world)
        self.number = 1
        self.everyone = dict.fromkeys(users)
        """The users of all people, with newcomers and those who have left."""
        self.visitors: Sequence[Address] = ()
        self.events: list[Event] = []
        """This round's so far, in the order of the store."""
        self.state: Any = None
        self._has_started = False
        self._contents = b""
        """Of the state, as it was when it last could change."""
        self._unstored: list[Event] = []
        self._visits = slice(0, 0)
        """Where the visits' events are among `events`."""
        self._by_lot: list[Event] = []
        self._newcomers = 0

    def staying(self) -> list[Address]:
        return [user for user in self.everyone if user not in self.acts.left]

    def is_present(self, user: Address) -> bool:
        """Whether it has a person, who can be asked."""
        has_begun = self._has_started and (self.number > 1 or bool(self.visitors))
        return has_begun and user in self.everyone and user not in self.acts.left

    def use(self, environment: Environment) -> None:
        """Other settings keep the state. Another class begins its own."""
        if type(environment) is not type(self.environment):
            self.state, self._has_started = None, False
        self.environment = environment

    def enact(self, acts: Iterable[SentAct]) -> None:
        """Applies or refuses each of the agents' acts."""
        for sent in acts:
            with self._guard():
                try:
                    self.acts.check(sent)
                    self.state = self._kept(self.environment.enact(self._view(), sent), "enact")
                except Refusal as refusal:
                    self.add(refused(sent, refusal, self.number))
                    continue
            self.apply(sent)

    def apply(self, sent: SentAct) -> None:
        for event in self.acts.apply(sent, self.number):
            self.add(event)

    def add(self, event: Event) -> None:
        """Of something that happened outside any turn."""
        self.events.append(event)
        self._unstored.append(event)
        self.people.notice(event)
        if event.kind == "tipped":
            self.tips.add(event)

    def take_unstored(self) -> list[Event]:
        """What `add` has been given since this was last called."""
        events, self._unstored = self._unstored, []
        return events

    def admit(self, like: Address | None = None, id: str = "") -> Address:
        """Adds a person with no history, and the taste of a user of the log."""
        log = self.people.past.world
        if like is not None and not (like.is_user and log.interactions(like)):
            raise Refusal(f"{like!r} is not the address of a user of the log")
        if id and self.world.knows(Address.user(id)):
            raise Refusal(f"there is a user {id!r} already")
        self._newcomers += 1
        user = Address.user(id or f"new-{self.number}-{self._newcomers}")
        while self.world.knows(user):
            user = Address(user + "+")
        like = like or keyed_random(self.world.seed, "newcomer", user).choice(log.agents("user"))
        self.world.introduce([user])
        self.everyone[user] = None
        self.add(Event(self.number, 0, user, "joined", None, "", {"like": like}))
        return user

    def open(self) -> None:
        """Finds this round's visitors."""
        with self._guard():
            given = self.environment.visitors(self._view())
            if given is None:
                raise InvalidOutput("None from visitors(), instead of those who come")
            coming = {expect(user, str) for user in given}
            if strangers := sorted(coming - self.everyone.keys()):
                raise InvalidOutput(f"the visitor {strangers[0]!r}, who is not in `round.people`")
            self._contents = recording.contents(self.state)
        self.visitors = [user for user in self.staying() if user in coming]
        self.acts.commit(self.run_round - 1)

    def settle(self, visits: Sequence[Event]) -> None:
        self._visits = slice(len(self.events), len(self.events) + len(visits))
        self.events += visits
        self.tips.drop(self.visitors)
        with self._guard():
            self._check_state("in a visit")
            self.state = self._kept(self.environment.settle(self._view()), "settle")
            self._contents = recording.contents(self.state)

    def measure(self) -> dict[str, float | None]:
        """The environment's own figures."""
        with self._guard():
            given = self.environment.measure(RoundView(self, may_change=False))
            self._check_state("while the round was measured")
            if not isinstance(given, Mapping):
                raise InvalidOutput(f"{given!r:.60} from measure(), instead of figures by name")
            return {expect(name, str): as_figure(value) for name, value in given.items()}

    def close(self, steps: Sequence[Step], now: Callable[[Address], int]) -> None:
        """Changes the world by the round's visits. `now` gives a user's present moment."""
        world, edges = self.world, dict[tuple[Address, Address], Interaction]()
        world.exposure.update([e.item for e in self.events if e.kind == "shown" and e.item])
        for sale in (event for step in steps for event in step.took if event.item):
            world.sold[cast(Address, sale.item)] += sale.quantity
        world.recalled.clear()  # a reflection looks back on the last round alone
        for user, _, shown, took, _ in steps:
            taken = {event.item: event.values for event in took if event.item}
            world.pass_over(user, [item for item in shown if item not in taken])
            for item, values in taken.items():
                if not values.get("unprompted"):
                    world.recall(user, shown[0] if shown else None, item)
                if item not in world.used_up(user):
                    opinion = values.get("rating"), values.get("review", "")
                    edges[user, item] = Interaction(user, item, now(user), *opinion)
        world.join(edges.values(), self.run_round)
        self.acts.commit(self.run_round)
        self.acts.left.update([event.agent for event in self.events if event.kind == "left"])
        self.people.remember(self.events, steps)
        self.number, self.visitors, self.events = self.number + 1, (), []
        self._visits, self._by_lot, self._newcomers = slice(0, 0), [], 0

    def events_by_lot(self) -> tuple[Event, ...]:
        if not self._by_lot:
            lot = keyed_order(self.world.seed, "visits", self.number)
            lots = {user: lot(user) for user in self.everyone}
            self._by_lot = sorted(self.events[self._visits], key=lambda event: lots[event.agent])
        return (
            *self.events[: self._visits.start],
            *self._by_lot,
            *self.events[self._visits.stop :],
        )

    @property
    def run_round(self) -> int:
        """This round, as the run counts it with its warm-up."""
        return self._first_round + self.number - 1

    def _view(self) -> "RoundView":
        if not self._has_started:  # not sooner, so that `start` sees the world after the warm-up
            self._has_started = True
            self.state = self.environment.start(RoundView(self))
        return RoundView(self)

    def _kept(self, state: Any, method: str) -> Any:
        if state is None and self.state is not None:
            raise InvalidOutput(f"None from {method}(), which would lose its state")
        return state

    def _check_state(self, when: str) -> None:
        """Other processes would not see such a change, and nor would a resumed run."""
        if recording.contents(self.state) != self._contents:
            remedy = "Record an event instead, and change the state in `settle`"
            raise InvalidOutput(f"its state {when}. {remedy}", "changed")

    @contextmanager
    def _guard(self) -> Iterator[None]:
        luck = LuckWatch(self.environment)
        with stage_errors(ENVIRONMENT_SLOT, self.environment, f"round {self.number} of the loop"):
            luck.begin()
            yield
            luck.end()


class RoundView:
    """A `Round`: what an environment or a measure may read and do between visits."""

    def __init__(self, loop: Loop, *, may_change: bool = True) -> None:
        self._loop, self._may_change = loop, may_change
        self.number = loop.number
        self._people: Sequence[Address] | None = None
        self._events: tuple[Event, ...] = ()
        self._shown: dict[tuple[Address, Address | None], Event] | None = None

    @property
    def state(self) -> Any:
        return self._loop.state

    @property
    def world(self) -> World:
        return self._loop.world.view

    @property
    def past(self) -> Past:
        return self._loop.people.past

    @property
    def orders(self) -> Sequence[Order]:
        return self._loop.people.orders()

    @property
    def people(self) -> Sequence[Address]:
        if self._people is None:
            self._people = tuple(self._loop.staying())
        return self._people

    @property
    def visitors(self) -> Sequence[Address]:
        return tuple(self._loop.visitors)

    @property
    def events(self) -> Sequence[Event]:
        if len(self._events) != len(self._loop.events):
            self._events = self._loop.events_by_lot()
        return self._events

    def person(self, user: Address) -> Person:
        return self._loop.people.person(self._of_a_person(user))

    def agent(self, address: Address) -> State:
        if not self._loop.world.knows(address := Address(address)):
            raise InvalidOutput(f"{address!r}, which is not a known agent", "asked about")
        return self._loop.world.state(address)

    def newcomer(self, like: Address | None = None) -> Address:
        self._check_may_change()
        self._people = None
        return self._loop.admit(like and Address(like))

    def act(self, act: Act) -> None:
        self._check_may_change()
        recipients = tuple(self.people) if isinstance(act, Tip) else ()
        sent = SentAct(ENVIRONMENT, recipients, expect(act, Act))
        try:
            self._loop.acts.check(sent)
        except Refusal as refusal:
            raise InvalidOutput(f"a {act.kind} that cannot stand: {refusal}", "did") from None
        if isinstance(act, Left):
            self._people = None
        self._loop.apply(sent)

    def record(
        self, kind: str, agent: Address | None = None, item: Address | None = None, **values: Any
    ) -> None:
        self._check_may_change()
        agent = ENVIRONMENT if agent is None else Address(agent)
        if item is not None:
            (item,) = recording.known_items(self._loop.world, [item], "recorded")
        if kind == "took":
            self._loop.add(self._took(self._of_a_person(agent), item, values))
        else:
            kind, values = recording.own_kind(kind), recording.as_stored(values)
            self._loop.add(Event(self.number, 0, agent, kind, item, "", values))

    def random(self, *key: str | int) -> Random:
        return keyed_random(self._loop.world.seed, "round", self.number, *key)

    def _took(self, user: Address, item: Address | None, values: dict[str, Any]) -> Event:
        """It belongs to the step that showed the item, if one did."""
        if item is None:
            raise InvalidOutput("'took' with no item", "recorded")
        if "satisfaction" not in values:
            values["satisfaction"] = round(self.person(user).liking([item])[0], 4)
        if self._shown is None:
            self._shown = {(e.agent, e.item): e for e in self._loop.events if e.kind == "shown"}
        shown = self._shown.get((user, item), Event(self.number, 0, user, "", item))
        return shown._replace(kind="took", values=recording.of_a_take(values))

    def _of_a_person(self, user: Address) -> Address:
        if user not in self._loop.everyone:
            raise InvalidOutput(f"{user!r:.60}, who is not one of the people", "named")
        return Address(user)

    def _check_may_change(self) -> None:
        if not self._may_change:
            raise InvalidOutput("to change the world while measuring it. Use `settle`", "tried")


def as_figure(value: Any) -> float | None:
    if value is None:
        return None
    if not (hasattr(value, "__float__") and math.isfinite(value)):
        raise InvalidOutput(f"{value!r:.60} instead of a finite number, or None for undefined")
    return value if type(value) is int else float(value)
