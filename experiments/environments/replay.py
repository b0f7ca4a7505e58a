"""The owner of the cases and their labels. Agents cannot reach it."""

import itertools
import warnings
from bisect import bisect, bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset, User
from harp.experiments.datasets.split import Split
from harp.graph.world import GraphWorld
from harp.protocols import (
    Address,
    Case,
    InputError,
    Interaction,
    Outcome,
    Ranking,
    Result,
    Skipped,
    WarmupRecord,
    World,
    keyed_hash,
    keyed_random,
)
from harp.protocols.errors import unknown
from harp.protocols.results import Standing

_NOBODY = User()


class Environment:
    """Leave-last-out. Rounds 1 to T are the warm-up, and round T + 1 is the test."""

    def __init__(self, dataset: Dataset, settings: Settings) -> None:
        self.dataset = dataset
        self.split = Split(dataset, settings)
        self.test_round = settings.warmup_rounds + 1
        self._settings = settings
        self._cumulative = list(itertools.accumulate(self.split.popularity))
        if settings.negatives == "shipped":
            unlisted = [user for user in self.split.evaluable if not self._has_shipped_case(user)]
            self.split.exclude(
                unlisted, f"has no shipped list that holds its {settings.split} target"
            )
        self.users = self._choose_users()
        """Those who take turns."""

    def case(self, user: Address, round: int) -> Case:
        """It depends on the seed, the user and the round alone."""
        if round == self.test_round and self._settings.negatives == "all":
            return Case(candidates=())
        return self.drawn_case(user, round)

    def drawn_case(self, user: Address, round: int) -> Case:
        final = round == self.test_round
        if final and self._settings.negatives == "shipped":
            items = list(map(Address.item, dict.fromkeys(self._about(user).candidates)))
        else:
            items = [self._held(user, round).item, *self._negatives(user, round)]
        seed, key = self._settings.seed, self._key(user, round)
        items.sort(key=lambda item: keyed_hash(seed, "shuffle", *key, item))
        return Case(candidates=tuple(items), final=final)

    def instruction(self, user: Address, *, final: bool) -> str:
        # An instruction was written from the test item, which the dev split knows nothing of.
        shown = self._settings.instruction_shown
        if self._settings.split == "dev" or shown == "none" or (shown == "test" and not final):
            return ""
        return self._about(user).instruction

    def persona(self, user: Address) -> str:
        return self._about(user).persona if self._settings.persona else ""

    def reveal(self, user: Address, round: int, ranking: Ranking | None) -> Outcome | Skipped:
        held = self._held(user, round)
        order = [placing.item for placing in ranking.placings] if ranking else []
        rank = order.index(held.item) + 1 if order else None
        return Outcome(target=held.item, rank=rank, rating=held.rating, review=held.review)

    def target(self, user: Address, round: int) -> Address:
        return self._held(user, round).item

    def standing(self, user: Address, world: GraphWorld) -> Standing:
        """The test target's place in the whole catalogue, at random and by popularity."""
        count, counts = world.count(self.target(user, self.test_round)), world.derived(self._counts)
        own = [world.count(item) for item in world.interactions(user)]
        above = len(counts) - bisect(counts, count) - sum(each > count for each in own)
        level = bisect(counts, count) - bisect_left(counts, count) - own.count(count)
        draw = keyed_random(self._settings.seed, "standing", user).random
        return Standing(
            count=count,
            random=1 + int(draw() * (len(counts) - len(own))),
            popularity=1 + above + int(draw() * level),
        )

    def edges(self, round: int, results: Sequence[Result]) -> Iterable[Interaction]:
        """What joins the graph when a round ends: everyone's, so that a subset keeps the graph."""
        return (held[round - 1] for held in self.split.held_out.values())

    def unranked(self, round: int) -> Iterator[WarmupRecord]:
        """A warm-up round's cases for all who can be evaluated, where nobody ranks them."""
        for user in self.split.evaluable:
            candidates, target = self.case(user, round).candidates, self.target(user, round)
            yield WarmupRecord(
                user=user, round=round, candidates=candidates, pick=None, target=target
            )

    def items_met(self) -> list[Address]:
        """Those that a user who takes turns has or is shown. No other needs a profile."""
        if self._settings.negatives == "all":
            return self.split.catalogue
        met: set[Address] = set()
        for user in self.users:
            met.update(self.split.touched[user][:-1])
            for round in range(1, self.test_round + 1):
                met.update(self.case(user, round).candidates)
        return sorted(met)

    def _counts(self, world: World) -> list[int]:
        return sorted(len(world.interactions(item)) for item in self.split.catalogue)

    def _about(self, user: Address) -> User:
        return self.dataset.users.get(user.id, _NOBODY)

    def _held(self, user: Address, round: int) -> Interaction:
        return self.split.held_out[user][round - 1]

    def _key(self, user: Address, round: int) -> tuple[str, str, int]:
        # Counted from the end, so that more warm-up rounds leave the test cases as they were.
        return self._settings.split, user, self.test_round - round

    def _negatives(self, user: Address, round: int) -> list[Address]:
        draw = keyed_random(self._settings.seed, "negatives", *self._key(user, round)).random
        catalogue, taken = self.split.catalogue, set(self.split.touched[user])
        negatives: list[Address] = []
        while len(negatives) < self._settings.candidates - 1:
            if self._settings.negatives == "popularity":
                item = catalogue[bisect(self._cumulative, draw() * self._cumulative[-1])]
            else:
                item = catalogue[int(draw() * len(catalogue))]
            if item not in taken:
                taken.add(item)
                negatives.append(item)
        return negatives

    def _choose_users(self) -> list[Address]:
        wanted, evaluable = self._settings.users, self.split.evaluable
        if isinstance(wanted, tuple):
            if not wanted:
                raise InputError("The list of users is empty. Name at least one.")
            return sorted({self._evaluable(user) for user in wanted})
        if not evaluable:
            causes = Counter(self.split.unevaluable.values()).most_common()
            raise InputError(
                "No user can be evaluated: "
                + "; ".join(f"each of {count:,} {cause}" for cause, count in causes)
                + ". Use more data, or change the setting warmup_rounds, candidates or negatives."
            )
        if wanted is None:
            return evaluable
        if wanted > len(evaluable):
            warnings.warn(
                f"Only {len(evaluable):,} users can be evaluated; using all.", stacklevel=1
            )
        seed = self._settings.seed
        return sorted(sorted(evaluable, key=lambda user: keyed_hash(seed, "users", user))[:wanted])

    def _evaluable(self, user_id: str) -> Address:
        user = Address.user(user_id)
        if cause := self.split.unevaluable.get(user):
            raise InputError(f"User {user_id!r} {cause}, so cannot be evaluated. Leave it out.")
        if cause := self.dataset.removed_users.get(user_id):
            raise InputError(f"User {user_id!r} was filtered out of the data: {cause}.")
        if user not in self.split.touched:
            raise unknown("user", user_id, (each.id for each in self.split.evaluable))
        return user

    def _has_shipped_case(self, user: Address) -> bool:
        return self.target(user, self.test_round).id in self._about(user).candidates
