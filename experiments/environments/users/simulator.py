"""The people of a closed loop: a user model, the behaviours around it, and their keyed luck."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from random import Random
from typing import NamedTuple, Protocol, cast

from scipy.special import expit

from harp.agents.guards import expect, stage_errors
from harp.agents.user_models import chances, decision_from, numbers
from harp.agents.visits.people import About, Look, Response
from harp.experiments.config.loop import USUAL_PICKINESS, LoopSettings
from harp.experiments.config.slots import make_stage
from harp.experiments.datasets.synthetic import RATING_NOISE
from harp.experiments.environments.users import answers
from harp.experiments.environments.users.habits import Habits, Taken
from harp.experiments.environments.users.lookalikes import Lookalikes
from harp.experiments.environments.users.prices import Prices
from harp.experiments.environments.users.skipping import Skipping
from harp.protocols import (
    Address,
    Asker,
    Choice,
    Decision,
    Event,
    Impression,
    Item,
    Order,
    Past,
    UserModel,
    Visit,
    keyed_hash,
    keyed_random,
)
from harp.protocols.catalogue import TERMS
from harp.protocols.events import Step, steps_in
from harp.protocols.simulated import USER_SLOT

DISLIKED = 2
Moment = tuple[int, int]
"""A round and a step."""
_NOTHING_PASSED: dict[Address, Moment] = {}


class RealUsers(Protocol):
    """What the data says of its users, beside the log."""

    test_round: int

    @property
    def people(self) -> Sequence[Address]: ...

    def orders(self) -> Sequence[Order]: ...

    def character(self, user: Address) -> str: ...

    def held_out(self, user: Address) -> Sequence[Address]: ...


class Calibration(NamedTuple):
    """What was fitted to measurements, and not assumed."""

    reluctance: float = 0.0
    """Added to the appeal of taking nothing."""
    acceptance: float | None = None
    """The rate that this gives."""
    position_bias: float | None = None


class UserSimulator:
    """All that people remember comes by `notice` and `remember`, so a run can be replayed."""

    def __init__(self, past: Past, real: RealUsers, loop: LoopSettings, seed: int) -> None:
        self.past, self.real, self.calibration = past, real, Calibration()
        self.use(loop)
        self.begin(seed)

    def begin(self, seed: int) -> None:
        """Forgets every round."""
        self.seed = seed
        self.lookalikes, self.prices = Lookalikes(self.past), Prices(self.past)
        self._models: dict[Address, Address] = {}
        self._taken: defaultdict[Address, list[Taken]] = defaultdict(list)
        self._passed: defaultdict[Address, dict[Address, Moment]] = defaultdict(dict)
        """When each user first read each item that it has not taken."""
        self._bad_slates: Counter[Address] = Counter()
        """In a row."""

    def use(self, loop: LoopSettings) -> None:
        self._loop, self.model = loop, cast(UserModel, make_stage(USER_SLOT, loop.user))
        self.reads = type(self.model).read is not UserModel.read
        self._decides = type(self.model).decide is not UserModel.decide
        self._pickiness = loop.pickiness or USUAL_PICKINESS
        self._skipping = Skipping(self.model, self.past, self._pickiness, self.real.people)

    def notice(self, event: Event) -> None:
        values = event.values
        if event.kind == "joined" and "like" in values:
            self._models[event.agent] = Address(values["like"])
        elif event.kind == "listed":
            like = Address(values["like"]) if "like" in values else None
            self.lookalikes.add(Item.model_validate(values["listing"]), like)
            self.prices.notice(event)
        elif event.kind == "edited" and event.item:
            if not TERMS.issuperset(values["changes"]):
                self.lookalikes.edit(event.item, values["changes"])
            self.prices.notice(event)

    def remember(self, events: Sequence[Event], steps: Sequence[Step]) -> None:
        for event in events:
            round, step, user, kind, item, _, values = event
            if kind == "shown" and item and "read" not in values:
                self._passed[user].setdefault(item, (round, step))
            elif kind == "took" and item:
                self._passed[user].pop(item, None)
                self._taken[user].append(Taken(self.lookalikes.nearest(item), round))
        for each in steps:
            self._bad_slates[each.user] = _streak(self._bad_slates[each.user], each)

    def person(self, user: Address) -> "SimulatedPerson":
        return SimulatedPerson(self, user)

    def orders(self) -> Sequence[Order]:
        return self.real.orders()

    def price_slopes(self, items: Sequence[Address]) -> list[float]:
        return self.prices.slopes(items, self._loop.price_response)

    def model_of(self, user: Address) -> Address:
        """The user of the log whose taste it has: itself, unless it is a newcomer."""
        return self._models.get(user, user)

    def passed_over(self, user: Address) -> Set[Address]:
        return self._passed.get(user, _NOTHING_PASSED).keys()

    async def respond(self, look: Look) -> Response:
        user, read = look.user, self._places_read(look.user, look.slate, look.round, look.step)
        items = list(dict.fromkeys([*look.slate[:read], *look.tips]))
        place = f"user {user.id} in round {look.round} of the loop"
        with stage_errors(USER_SLOT, self.model, place):
            visit, impressions = None, None
            if self.reads or self._decides:
                visit = self.visit(user, look.round, items, look.about, look.mind, look.earlier)
            if visit and self.reads and items:
                impressions = await self.impressions(visit)
            if impressions:
                appeal = self._at_their_prices(items, [each.appeal for each in impressions])
            else:
                appeal = self.margin(user, items)
            decisions = self._decisions(look, items, appeal)
            if visit and self._decides:
                decisions = [decision_from(self.model.decide(visit, e), items) for e in decisions]
            choices = {}
            for item, rating, _ in decisions:
                if item:
                    liking = self.liking(user, [item]) or [expit(appeal[items.index(item)])]
                    choices[item] = Choice(item, rating, float(f"{liking[0]:.4f}"))
        why = ""
        if impressions and choices:
            why = impressions[items.index(next(iter(choices)))].why
        elif impressions:
            why = max(impressions).why
        return Response(list(choices.values()), read, any(each.leave for each in decisions), why)

    def visit(
        self,
        user: Address,
        round: int,
        items: Sequence[Address],
        about: About,
        mind: Asker,
        earlier: Sequence[Event] = (),
    ) -> Visit:
        """What a user model that reads, or has the last word, is shown."""
        said, model = list(map(about, items)), self.model_of(user)
        return Visit(
            past=self.past,
            user=model,
            round=round,
            pitches=[pitch for pitch, _ in said],
            reasons=[reason for _, reason in said],
            taken=[each.item for each in self._taken_by(user, earlier)],
            persona=self.real.character(model),
            pickiness=self._pickiness,
            mind=mind,
        )

    async def impressions(self, visit: Visit) -> Sequence[Impression] | None:
        read = await self.model.read(visit)
        if read is not None:
            numbers([expect(each, Impression).appeal for each in read], visit.pitches, "read")
        return read

    def appeal(self, user: Address, items: Sequence[Address]) -> list[float]:
        if not items:
            return []

        def ask(known: Sequence[Address]) -> list[float]:
            given = self.model.appeal(self.past, self.model_of(user), known)
            return numbers(given, known, "appeal")

        return self.lookalikes.judge(items, ask) or []

    def margin(self, user: Address, items: Sequence[Address]) -> list[float]:
        """Each item's appeal at its present price, less that of taking nothing."""
        if not items:
            return []
        skipping = self._skipping.of(self.model_of(user)) + self.calibration.reluctance
        return self._at_their_prices(items, [each - skipping for each in self.appeal(user, items)])

    def keenness(self, user: Address, slate: Sequence[Address], round: int) -> float:
        """By how much the best of a slate beats taking nothing, with that round's luck."""
        items = slate[: self._places_read(user, slate, round, 1)]
        with stage_errors(USER_SLOT, self.model, f"user {user.id}"):
            margins = self.margin(user, items)
        # An item that stands in for another must have luck of its own.
        lots = [(item, at) if item in items[:at] else (item,) for at, item in enumerate(items)]
        draws = [m + self._whim(user, round, *lot) for m, lot in zip(margins, lots, strict=True)]
        return max(draws, default=-math.inf) - self._whim_to_skip(user, (round, 1))

    def liking(self, user: Address, items: Sequence[Address]) -> list[float] | None:
        def ask(known: Sequence[Address]) -> list[float] | None:
            given = self.model.liking(self.past, self.model_of(user), known)
            return None if given is None else chances(given, known)

        return self.lookalikes.judge(items, ask)

    def rating(self, user: Address, items: Sequence[Address]) -> list[float] | None:
        def ask(known: Sequence[Address]) -> list[float] | None:
            given = self.model.rating(self.past, self.model_of(user), known)
            return None if given is None else numbers(given, known, "rating")

        return self.lookalikes.judge(items, ask)

    def _at_their_prices(self, items: Sequence[Address], appeal: list[float]) -> list[float]:
        return self.prices.applied(items, appeal, self._loop.price_response)

    def _decisions(self, look: Look, items: list[Address], appeal: list[float]) -> list[Decision]:
        """The best items that beat taking nothing, or else the one decision to take none."""
        user, now = look.user, (look.round, look.step)
        passed = self._passed_before(look) if self._loop.remembers else _NOTHING_PASSED
        moments = {now, *(passed[item] for item in items if item in passed)}
        bars = {moment: self._whim_to_skip(user, moment) for moment in moments}
        bar, draws = bars[now], {}
        for item, lean in zip(items, self._leaning(look, items, appeal), strict=True):
            then = passed.get(item, now)
            draw = lean + look.pull.get(item, 0) + self._whim(user, then[0], item)
            if then != now:  # it stands to taking nothing just as it did then
                draw += bar - bars[then]
            if draw >= bar:
                draws[item] = draw
        best = sorted(draws, key=lambda item: -draws[item])[: look.most]
        decisions = [self._rated(user, item) for item in best] or [Decision()]
        if self._loop.patience and not any(e.take and _is_good(e.rating) for e in decisions):
            streak = self._bad_slates[user]
            for step in steps_in(look.earlier):
                streak = _streak(streak, step)
            leave = streak + 1 >= self._loop.patience
            decisions = [each._replace(leave=leave) for each in decisions]
        return decisions

    def _passed_before(self, look: Look) -> dict[Address, Moment]:
        before = self._passed.get(look.user, _NOTHING_PASSED)
        if look.step == 1:
            return before
        read = (e for e in reversed(look.earlier) if e.kind == "shown" and "read" not in e.values)
        return {e.item: (e.round, e.step) for e in read if e.item} | before

    def _taken_by(self, user: Address, earlier: Sequence[Event]) -> list[Taken]:
        """What this visit took is as fresh as what the last round's did."""
        took = [e for e in earlier if e.kind == "took"]
        lately = [Taken(self.lookalikes.nearest(e.item), e.round - 1) for e in took if e.item]
        return [*self._taken.get(user, ()), *lately]

    def _leaning(self, look: Look, items: Sequence[Address], appeal: list[float]) -> list[float]:
        drift, boredom = self._loop.drift, self._loop.boredom
        taken = self._taken_by(look.user, look.earlier) if drift or boredom else []
        if not taken:
            return appeal
        habits, leaning = self.past.derived(Habits), []
        for item, lean in zip(map(self.lookalikes.nearest, items), appeal, strict=True):
            if drift:
                lean += habits.drift(drift, taken, item)
            if boredom:
                lean += habits.boredom(boredom, taken, item, look.round)
            leaning.append(lean)
        return leaning

    def _places_read(self, user: Address, slate: Sequence[Address], round: int, step: int) -> int:
        given = self._loop.position_bias
        if not (bias := self.calibration.position_bias if given is None else given):
            return len(slate)
        draw = self._draw("attention", user, self._luck(round), *_after_first(step))
        return sum(draw < (1 - bias) ** place for place in range(len(slate)))

    def _rated(self, user: Address, item: Address) -> Decision:
        expected = self.rating(user, [item])
        if expected is None:
            return Decision(item)
        return Decision(item, rated(expected[0], self._draw("rating", user, item)))

    def _whim(self, user: Address, round: int, *what: str | int) -> float:
        """Gumbel noise. It is keyed by its item, so it is the same whoever offers that."""
        return -math.log(-math.log(self._draw("whim", user, self._luck(round), *what)))

    def _whim_to_skip(self, user: Address, moment: Moment) -> float:
        round, step = moment
        return self._whim(user, round, "", *_after_first(step))

    def _luck(self, round: int) -> int:
        """Draws are keyed by the run's round, which counts the warm-up's."""
        return self.real.test_round + round - 1

    def _draw(self, purpose: str, *key: str | int) -> float:
        return ((keyed_hash(self.seed, purpose, *key) >> 12) + 0.5) / 2**52


class SimulatedPerson(NamedTuple):
    """A `Person`."""

    simulator: UserSimulator
    user: Address

    @property
    def held_out(self) -> Sequence[Address]:
        return self.simulator.real.held_out(self.user)

    @property
    def persona(self) -> str:
        return self.simulator.real.character(self.simulator.model_of(self.user))

    @property
    def like(self) -> Address:
        return self.simulator.model_of(self.user)

    def price_slopes(self, items: Sequence[Address]) -> list[float]:
        return self.simulator.price_slopes(list(map(Address, items)))

    def appeal(self, items: Sequence[Address]) -> list[float]:
        with self._guard():
            return self.simulator.margin(self.user, list(map(Address, items)))

    def liking(self, items: Sequence[Address]) -> list[float]:
        with self._guard():
            given = self.simulator.liking(self.user, list(map(Address, items))) if items else []
        return given or [float(expit(each)) for each in self.appeal(items)]

    def opinion(self, question: str) -> str:
        return answers.opinion(self.simulator.past, self.appeal, question)

    def random(self, *key: str | int) -> Random:
        return keyed_random(self.simulator.seed, "person", self.user, *key)

    def _guard(self) -> stage_errors:
        return stage_errors(USER_SLOT, self.simulator.model, f"user {self.user.id}")


def rated(expected: float, draw: float) -> float:
    """Whole stars, given a uniform draw."""
    return float(min(max(round(expected + RATING_NOISE * math.log(draw / (1 - draw))), 1), 5))


def _after_first(step: int) -> tuple[int, ...]:
    """A first step has the luck that a visit of one slate would have."""
    return (step,) if step > 1 else ()


def _is_good(rating: float | None) -> bool:
    return rating is None or rating > DISLIKED


def _streak(bad_slates: int, step: Step) -> int:
    """How many slates in a row were bad, after this step."""
    if any(_is_good(event.values.get("rating")) for event in step.took):
        return 0
    return bad_slates + 1 if step.is_slate else bad_slates
