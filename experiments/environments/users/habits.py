"""Drift and boredom: what a user has taken changes what draws it."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from statistics import fmean
from typing import NamedTuple

from harp.experiments.environments.users.signals import FACTORS
from harp.experiments.environments.users.skipping import sampled_items
from harp.graph.factors import item_factors
from harp.graph.matrix import Floats, Matrix
from harp.graph.states import MOST_CACHED
from harp.protocols import Address, Past

REACH = 4.0
"""In log-odds, the most that drift can add and that boredom can take away."""
RECOVERY = 0.5
"""The share of its boredom that a user keeps from one round to the next."""
REMEMBERED = 30
_COMPARED = 100


class Taken(NamedTuple):
    item: Address
    round: int


class Habits:
    def __init__(self, past: Past) -> None:
        self._world = past.world
        self._categories = lru_cache(MOST_CACHED)(self._categories_of)
        self._usual = lru_cache(MOST_CACHED)(self._usual_likeness)

    def drift(self, rate: float, taken: Sequence[Taken], item: Address) -> float:
        """Each item taken moves taste by `rate` of the way to itself, and so away from the rest."""
        lean = 0.0
        for old, _ in taken[-REMEMBERED:]:
            lean += rate * (self.likeness(old, item) - self._usual(old) - lean)
        return REACH * lean

    def boredom(self, rate: float, taken: Sequence[Taken], item: Address, round: int) -> float:
        tired = (
            RECOVERY ** (round - then - 1) * self.likeness(old, item) for old, then in taken[-8:]
        )
        return -REACH * rate * min(1.0, sum(tired))

    def likeness(self, one: Address, other: Address) -> float:
        """The cosine of their categories; or where either has none, of their audiences."""
        ours, theirs = self._categories(one), self._categories(other)
        if ours and theirs:
            return float(len(ours & theirs) / (len(ours) * len(theirs)) ** 0.5)
        columns = self._world.derived(Matrix).items
        first, second = (self._audiences[columns.get(item, -1)] for item in (one, other))
        return max(0.0, float(first @ second))

    @cached_property
    def _audiences(self) -> Floats:
        return item_factors(self._world.derived(Matrix), FACTORS)

    def _categories_of(self, item: Address) -> frozenset[str]:
        return frozenset(self._world.item(item).card.categories)

    def _usual_likeness(self, item: Address) -> float:
        others = list(self._world.derived(sampled_items))[:_COMPARED]
        return fmean(self.likeness(item, other) for other in others)
