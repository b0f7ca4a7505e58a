"""The owner of the cases and their labels. Agents cannot reach it."""

import heapq
import itertools
import warnings
from bisect import bisect, bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from functools import cached_property, lru_cache

import numpy as np

from harp.experiments.config.settings import Settings
from harp.experiments.config.wording import counted
from harp.experiments.datasets import plausibility
from harp.experiments.datasets.dataset import REPEATED, Dataset, User
from harp.experiments.datasets.split import Split
from harp.experiments.environments.given_lists import Question, questions_in_lists
from harp.graph.states import FEW_CACHED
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
from harp.protocols.keyed import keyed_order
from harp.protocols.results import Standing, habits_first

_NOBODY = User()
_COUNT_REPEATS = " To count an item each time that it was chosen: --set data.repeats=true."


class Replay:
    """Rounds 1 to T are the warm-up. The test takes a round for each ranking asked of a user."""

    measured: list[tuple[Address, list[Address]]] | None = None
    """In a closed loop, each user's first slate from the recommender `loop.acceptance_of`."""
    reserved: Set[str] = frozenset()
    """In a closed loop, the ids that no agent's new item may have."""

    def __init__(self, dataset: Dataset, settings: Settings, split: Split | None = None) -> None:
        self.dataset, self.listings = dataset, dataset.items
        self.split = split or Split(dataset, settings)
        self.test_round = settings.warmup_rounds + 1
        """The first."""
        self._warnings: list[str] = []
        self._settings = settings
        self.drawn_case = lru_cache(FEW_CACHED)(self._draw_case)
        self._cumulative = list(itertools.accumulate(self.split.popularity))
        self._listed = self._given_lists() if settings.negatives == "shipped" else {}
        self.tested = self._choose_users()
        self.users = self.split.warming if settings.users is None else self.tested
        """Those who take turns."""
        self.people = self.users
        """Those, and in a closed loop any who take part in it alone."""
        if "split" in dataset.interactions:
            self._warn_of_new_items()

    @cached_property
    def warnings(self) -> list[str]:
        """What may mean that the cases are not what was meant."""
        return [*self._warnings, *plausibility.warnings_about(self.dataset, self.split)]

    @property
    def notes(self) -> list[str]:
        """All else that was assumed or left out, in reading the data and in splitting it."""
        about = self.dataset.about
        of_reading = [each for each in about.remarks() if each not in about.warnings]
        return [*of_reading, *plausibility.notes_about(self.dataset, self.split)]

    def deciding(self) -> str:
        """The settings on which the known log and the warm-up's cases depend."""
        names = {"seed", "split", "warmup_rounds", "candidates", "negatives", "domain"}
        return self._settings.model_dump_json(include=names)

    def tests(self, user: Address) -> list[Address]:
        return [each.item for each in self.split.held_out[user][self.test_round - 1 :]]

    def rankings(self, user: Address) -> int:
        """How many the test asks of a user."""
        if self._listed:
            return len(self._listed[user])
        return 1 if self._settings.negatives == "all" else len(self.tests(user))

    def test_turns(self) -> list[tuple[Address, ...]]:
        """Those who rank something in each round of the test."""
        rounds: dict[int, list[Address]] = {}
        for user in self.tested:
            for at in range(self.rankings(user)):
                rounds.setdefault(at, []).append(user)
        return list(map(tuple, rounds.values()))

    def case(self, user: Address, round: int) -> Case:
        """It depends on the seed, the user and the round alone."""
        if round >= self.test_round and self._settings.negatives == "all":
            return Case(candidates=())
        return self.drawn_case(user, round)

    def _draw_case(self, user: Address, round: int) -> Case:
        final = round >= self.test_round
        if final and self._listed:
            items = list(self._listed[user][round - self.test_round].items)
        else:
            items = [self.target(user, round), *self._negatives(user, round)]
        again = self._settings.shuffle if final else 0
        purpose = f"shuffle {again}" if again else "shuffle"
        items.sort(key=keyed_order(self._settings.seed, purpose, *self._key(user, round)))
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
        return self.targets(user, round)[0]

    def targets(self, user: Address, round: int) -> list[Address]:
        """Several share a ranking of the whole catalogue, or of a given list that holds them."""
        if round >= self.test_round and self._listed:
            places = self._listed[user][round - self.test_round].targets
            return [self._held(user, self.test_round + at).item for at in places]
        if round >= self.test_round and self._settings.negatives == "all":
            return self.tests(user)
        return [self._held(user, round).item]

    def standings(self, user: Address, world: GraphWorld) -> list[Standing]:
        """The test targets' places in the whole catalogue, at random and by popularity."""
        if self.split.repeats:
            return self._standings_among_all(user, world)
        counts, own = world.derived(self._counts), list(map(world.count, world.interactions(user)))
        theirs = list(map(world.count, self.tests(user)))
        # Under a date, the catalogue lacks the targets that nobody has yet.
        new = theirs.count(0) if self.split.dated else 0
        draw = keyed_random(self._settings.seed, "standing", user).random
        taken: tuple[set[int], set[int]] = set(), set()

        def free(above: int, level: int, places: set[int]) -> int:
            while (place := 1 + above + int(draw() * level)) in places:
                pass
            places.add(place)
            return place

        found = []
        for count in theirs:
            above = len(counts) - bisect(counts, count) - sum(each > count for each in own)
            level = bisect(counts, count) - bisect_left(counts, count) - own.count(count)
            level = max(level + new * (count == 0), theirs.count(count))
            random = free(0, max(len(counts) + new - len(own), len(theirs)), taken[0])
            popularity = free(above, level, taken[1])
            found.append(Standing(count=count, random=random, popularity=popularity))
        return found

    def _standings_among_all(self, user: Address, world: GraphWorld) -> list[Standing]:
        """With repeats, the user's own items are in the running too."""
        items = list(dict.fromkeys([*self.split.catalogue, *self.tests(user)]))
        seed = keyed_hash(self._settings.seed, "standing", user)
        lots, counts = (
            np.random.default_rng(seed).permutation(len(items)),
            world.edges.counts(items),
        )
        by_popularity = [items[at] for at in np.lexsort((lots, np.negative(counts))).tolist()]
        by_habit = habits_first(by_popularity, world.interactions(user).ends)
        return [
            Standing(
                count=world.count(item),
                random=int(lots[items.index(item)]) + 1,
                popularity=by_popularity.index(item) + 1,
                bought_before=by_habit.index(item) + 1,
            )
            for item in self.tests(user)
        ]

    def offerable(self) -> int:
        """How many items a ranking could hold."""
        items = set(self.split.pool)
        has_others = self._settings.negatives != "all" and (self._listed or self.split.dated)
        for user in self.split.evaluable if has_others else ():
            items.update(self.tests(user), *(each.items for each in self._listed.get(user, ())))
        return len(items)

    def edges(self, round: int, results: Iterable[Result]) -> Iterable[Interaction]:
        """What joins the graph when a round ends: everyone's, so that a subset keeps the graph."""
        return self.split.warmup(round)

    def unranked(self, round: int) -> Iterator[WarmupRecord]:
        """A warm-up round's cases for all who can be evaluated, where nobody ranks them."""
        for user in self.split.warming:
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
            met.update(self.split.touched[user][: self.split.trained[user]])
            for round in range(1, self.test_round):
                met.update(self.case(user, round).candidates)
        for round, users in enumerate(self.test_turns(), self.test_round):
            met.update(item for user in users for item in self.case(user, round).candidates)
        return sorted(met)

    def _counts(self, world: World) -> list[int]:
        return sorted(len(world.interactions(item)) for item in self.split.catalogue)

    def _about(self, user: Address) -> User:
        return self.dataset.users.get(user.id, _NOBODY)

    def _held(self, user: Address, round: int) -> Interaction:
        return self.split.held_out[user][round - 1]

    def _key(self, user: Address, round: int) -> tuple[str, str, int | str]:
        if self.split.dated and round >= self.test_round:
            return self._settings.split, user, self.target(user, round)  # not when it came
        # Counted from the end, so that more warm-up rounds leave the test cases as they were.
        return self._settings.split, user, self.test_round - round

    def _negatives(self, user: Address, round: int) -> list[Address]:
        draw = keyed_random(self._settings.seed, "negatives", *self._key(user, round)).random
        catalogue, touched = self.split.pool, self.split.touched[user]
        # Before a date, even avoiding a later item would tell of it.
        early = self.split.dated and round < self.test_round
        taken = set(touched[: self.split.trained[user]] if early else touched)
        wanted = self._settings.candidates - 1
        if self.split.repeats:
            held = self._held(user, round)
            has_baskets = self.dataset.about.baskets
            taken = self.split.chosen_with(held) if has_baskets else {held.item}
            taken.update(() if round < self.test_round else self.tests(user))
            wanted = min(wanted, len(catalogue) - len(taken & self._drawable))
        negatives: list[Address] = []
        while len(negatives) < wanted:
            if self._settings.negatives == "popularity":
                item = catalogue[bisect(self._cumulative, draw() * self._cumulative[-1])]
            else:
                item = catalogue[int(draw() * len(catalogue))]
            if item not in taken:
                taken.add(item)
                negatives.append(item)
        return negatives

    @cached_property
    def _drawable(self) -> set[Address]:
        return set(self.split.pool)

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
                + (_COUNT_REPEATS if REPEATED in self.dataset.about.skipped else "")
            )
        if wanted is None:
            return evaluable
        if wanted > len(evaluable):
            warnings.warn(
                f"Only {len(evaluable):,} users can be evaluated; using all.", stacklevel=1
            )
        return sorted(heapq.nsmallest(wanted, evaluable, keyed_order(self._settings.seed, "users")))

    def _evaluable(self, user_id: str) -> Address:
        user = Address.user(user_id)
        if cause := self.split.unevaluable.get(user):
            raise InputError(f"User {user_id!r} {cause}, so cannot be evaluated. Leave it out.")
        if user not in self.split.touched:
            raise self.dataset.unknown_user(user_id, (each.id for each in self.split.evaluable))
        return user

    def _given_lists(self) -> dict[Address, list[Question]]:
        dataset = self.dataset
        if dataset.candidates is None and not any(u.candidates for u in dataset.users.values()):
            raise InputError(
                f"negatives=shipped needs candidate lists, and {dataset.about.name} has none. Give "
                "a table as data.files.candidates, or name a log's data.columns.impression."
            )
        tests = {user: self.tests(user) for user in self.split.evaluable}
        since = {user.id: self._held(user, self.test_round).time for user in tests}
        found, which = questions_in_lists(dataset, tests, since), self._settings.split
        asked = {(u, at) for u, each in found.items() for one in each for at in one.targets}
        lost = [
            (user, item)
            for user, items in tests.items()
            for at, item in enumerate(items)
            if (user, at) not in asked
        ]
        if lost:
            self._warnings.append(
                f"Skipped, for want of a candidate list that holds the target and a negative: "
                f"{counted(len(lost), f'{which} case')}, such as item {lost[0][1].id!r} of user "
                f"{lost[0][0].id!r}."
            )
        unlisted = [user for user in tests if user not in found]
        self.split.exclude(unlisted, f"has no shipped list that holds its {which} target")
        return found

    def _warn_of_new_items(self) -> None:
        split = self.split
        old = {item for user, each in split.touched.items() for item in each[: split.trained[user]]}
        targets = [item for user in self.tested for item in self.tests(user)]
        if new := [item for item in targets if item not in old]:
            self._warnings.append(
                f"In {len(new):,} of {len(targets):,} cases, such as item {new[0].id!r}, the "
                "target is unknown to the training data. They are scored all the same."
                + " Under a date, no drawn negative is unknown."
                * split.dated
            )
