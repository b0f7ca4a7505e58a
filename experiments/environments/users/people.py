"""The people of a closed loop: a user model, the behaviours around it, and their keyed luck."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, cast

from scipy.special import expit

from harp.agents.guards import expect, stage_errors
from harp.agents.user_models import chances, decision_from, numbers
from harp.experiments.config.loop import LoopSettings
from harp.experiments.config.slots import make_stage
from harp.experiments.datasets.synthetic import RATING_NOISE
from harp.experiments.environments.users.habits import Habits, Taken
from harp.experiments.environments.users.skipping import Skipping
from harp.protocols import (
    Address,
    Asker,
    Decision,
    Impression,
    Listed,
    Past,
    Pitch,
    SentAct,
    Tip,
    UserModel,
    Visit,
    keyed_hash,
)
from harp.protocols.keyed import keyed_order
from harp.protocols.simulated import USER_SLOT

DISLIKED = 2
MOST_TIPS = 3


class Offered(NamedTuple):
    """A slate, and what a user who reads may read."""

    slate: Sequence[Address]
    about: Callable[[Address], tuple[Pitch, str]]
    """An item's pitch, and the reason for it."""
    mind: Asker
    persona: str = ""


class Response(NamedTuple):
    decision: Decision
    satisfaction: float = 0.0
    """The chance that it likes what it took."""
    why: str = ""


class People:
    """All that they remember comes by `note` and `hear`, at a barrier, so a run can be replayed."""

    def __init__(
        self, past: Past, loop: LoopSettings, seed: int, users: Sequence[Address] = ()
    ) -> None:
        self.past, self._users = past, users
        self.use(loop)
        self.begin(seed)

    def begin(self, seed: int) -> None:
        """Forgets every round."""
        self._seed = seed
        self.left: set[Address] = set()
        self._taken: defaultdict[Address, list[Taken]] = defaultdict(list)
        self._bad: Counter[Address] = Counter()
        self._tips: dict[Address, dict[Address, float]] = {}
        self._originals: dict[Address, Address] = {}

    def use(self, loop: LoopSettings) -> None:
        self._loop, self.model = loop, cast(UserModel, make_stage(USER_SLOT, loop.user))
        self.reads = type(self.model).read is not UserModel.read
        self._decides = type(self.model).decide is not UserModel.decide
        self.skipping = Skipping(self.model, self.past, loop.pickiness, self._users).of

    def note(self, user: Address, round: int, decision: Decision) -> None:
        if decision.take:
            self._taken[user].append(Taken(self.original(decision.take), round))
        self._bad[user] = self._bad[user] + 1 if _is_bad(decision) else 0
        self._tips.pop(user, None)
        if decision.leave:
            self.left.add(user)

    def hear(self, deeds: Iterable[SentAct]) -> None:
        for _, recipients, act in deeds:
            if isinstance(act, Listed) and act.like:
                self._originals[Address.item(act.item.id)] = self.original(act.like)
            for user in recipients if isinstance(act, Tip) else ():
                tip, tips = cast(Tip, act), self._tips.setdefault(user, {})
                tips[tip.item] = max(tip.pull, tips.get(tip.item, tip.pull))

    def original(self, item: Address) -> Address:
        """The item of the log that tastes are the same for."""
        return self._originals.get(item, item)

    async def respond(
        self,
        user: Address,
        round: int,
        luck: int,
        offered: Offered,
        is_open: Callable[[Address], bool],
    ) -> Response:
        """`luck` keys this round's draws. `is_open` says whether a tipped item can be taken."""
        tips = self._tips_for(user, luck, is_open) if user in self._tips else {}
        items = list(dict.fromkeys([*self._seen(user, luck, offered.slate), *tips]))
        known = list(map(self.original, items))
        with stage_errors(USER_SLOT, self.model, f"user {user.id} in round {round} of the loop"):
            visit = self.visit(user, round, items, offered) if self.reads or self._decides else None
            read = await self.impressions(visit) if visit and self.reads and items else None
            appeal = [each.appeal for each in read] if read else self._appeal(user, known)
            leaning = self._leaning(user, round, known, appeal)
            # Gumbel noise is keyed by its item, so it is the same whoever offers that.
            draws = [
                lean + tips.get(item, 0) - math.log(-math.log(self._draw("whim", user, luck, item)))
                for item, lean in zip([*items, Address("")], [*leaning, 0.0], strict=True)
            ]
            at = draws.index(max(draws))
            decision = self._rated(user, items[at]) if at < len(items) else Decision()
            if self._loop.patience and _is_bad(decision):
                decision = decision._replace(leave=self._bad[user] + 1 >= self._loop.patience)
            if visit and self._decides:
                decision = decision_from(self.model.decide(visit, decision), items)
            if not decision.take:
                return Response(decision, why=max(read).why if read else "")
            at = items.index(decision.take)
            liking = self.liking(user, [known[at]]) or [float(expit(appeal[at]))]
            return Response(decision, liking[0], read[at].why if read else "")

    def visit(self, user: Address, round: int, items: Sequence[Address], offered: Offered) -> Visit:
        about = list(map(offered.about, items))
        pitches, reasons = [pitch for pitch, _ in about], [reason for _, reason in about]
        taken = [each.item for each in self._taken.get(user, ())]
        rest = offered.persona, self._loop.pickiness, offered.mind
        return Visit(self.past, user, round, pitches, reasons, taken, *rest)

    async def impressions(self, visit: Visit) -> Sequence[Impression] | None:
        if (read := await self.model.read(visit)) is not None:
            numbers([expect(each, Impression).appeal for each in read], visit.pitches, "read")
        return read

    def appeal(self, user: Address, items: Sequence[Address]) -> list[float]:
        return numbers(self.model.appeal(self.past, user, items), items, "appeal") if items else []

    def liking(self, user: Address, items: Sequence[Address]) -> list[float] | None:
        given = self.model.liking(self.past, user, items)
        return None if given is None else chances(given, items)

    def rating(self, user: Address, items: Sequence[Address]) -> list[float] | None:
        given = self.model.rating(self.past, user, items)
        return None if given is None else numbers(given, items, "rating")

    def _appeal(self, user: Address, items: Sequence[Address]) -> list[float]:
        """Against taking nothing."""
        if not items:
            return []
        skipping = self.skipping(user)
        return [each - skipping for each in self.appeal(user, items)]

    def _seen(self, user: Address, luck: int, slate: Sequence[Address]) -> Sequence[Address]:
        if not (bias := self._loop.position_bias):
            return slate
        draw = self._draw("attention", user, luck)
        return [item for place, item in enumerate(slate) if draw < (1 - bias) ** place]

    def _tips_for(
        self, user: Address, luck: int, is_open: Callable[[Address], bool]
    ) -> dict[Address, float]:
        tips = self._tips[user]
        heeded = sorted(filter(is_open, tips), key=keyed_order(self._seed, "tips", user, luck))
        return {item: tips[item] for item in heeded[:MOST_TIPS]}

    def _leaning(
        self, user: Address, round: int, items: Sequence[Address], appeal: list[float]
    ) -> list[float]:
        drift, boredom = self._loop.drift, self._loop.boredom
        if not ((drift or boredom) and (taken := self._taken.get(user))):
            return appeal
        habits = self.past.derived(Habits)
        return [
            each
            + (drift and habits.drift(drift, taken, item))
            + (boredom and habits.boredom(boredom, taken, item, round))
            for item, each in zip(items, appeal, strict=True)
        ]

    def _rated(self, user: Address, item: Address) -> Decision:
        if (expected := self.rating(user, [self.original(item)])) is None:
            return Decision(item)
        return Decision(item, rated(expected[0], self._draw("rating", user, item)))

    def _draw(self, purpose: str, *key: str | int) -> float:
        return ((keyed_hash(self._seed, purpose, *key) >> 12) + 0.5) / 2**52


def rated(expected: float, draw: float) -> float:
    """Whole stars, given a uniform draw."""
    return float(min(max(round(expected + RATING_NOISE * math.log(draw / (1 - draw))), 1), 5))


def _is_bad(decision: Decision) -> bool:
    return not decision.take or (decision.rating is not None and decision.rating <= DISLIKED)
