"""The environment of a closed loop: after the warm-up, simulated users give the outcomes."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.split import Split
from harp.experiments.environments.replay import Environment
from harp.experiments.environments.users.past import RealPast
from harp.experiments.environments.users.people import People
from harp.graph.world import GraphWorld
from harp.protocols import (
    Address,
    Case,
    InputError,
    Interaction,
    Result,
)


def with_added_items(dataset: Dataset, settings: Settings) -> Dataset:
    added = {item.id: item for each in settings.loop.interventions for item in each.add_items}
    return replace(dataset, items={**dataset.items, **added}) if added else dataset


class ClosedLoop(Environment):
    """Round `test_round` is the loop's first. The real test items never join the graph."""

    def __init__(self, dataset: Dataset, settings: Settings, split: Split | None = None) -> None:
        added = {item.id: item for each in settings.loop.interventions for item in each.add_items}
        super().__init__(with_added_items(dataset, settings), settings, split)
        # A stored run's dataset already lists the items that the run adds.
        others = {id for id, item in added.items() if dataset.items.get(id, item) != item}
        if taken := sorted(others | added.keys() & {item.id for item in self.split.catalogue}):
            raise InputError(
                f"Item {taken[0]!r} is in the data already. Give the new one another id."
            )
        self._loop = settings.loop
        self._last_known = cache(self._last_time)

    def meet(self, world: GraphWorld) -> People:
        """Its users, who know only the real log, so are the same whatever the recommender."""
        self._world = world
        return People(RealPast(self, world), self._loop, self._settings.seed, self.users)

    def test_turns(self) -> list[tuple[Address, ...]]:
        return [tuple(self.users)]

    def case(self, user: Address, round: int) -> Case:
        if round < self.test_round:
            return super().case(user, round)
        return Case(candidates=(), final=False)

    def instruction(self, user: Address, *, final: bool) -> str:
        return ""

    def character(self, user: Address) -> str:
        """A user model may know the persona, whether or not the recommender does."""
        return self._about(user).persona

    def items_met(self) -> list[Address]:
        return self.split.catalogue

    def edges(self, round: int, results: Iterable[Result]) -> Iterable[Interaction]:
        if round < self.test_round:
            return super().edges(round, results)
        taken = ((Address.user(result.user), result) for result in results if result.target)
        return (
            Interaction(user, Address.item(r.target), self._last_known(user) + round, r.rating)
            for user, r in taken
        )

    def _last_time(self, user: Address) -> int:
        """Each user carries on from its own last moment, which keeps "current" meaningful."""
        own, known = self._world.interactions(user), self.split.trained[user]
        return own.details(known - 1)[0]
