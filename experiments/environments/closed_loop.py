"""The environment of a closed loop: after the warm-up, a model of taste gives the outcomes."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.split import Split
from harp.experiments.environments.choice import ChoiceModel
from harp.experiments.environments.replay import Environment
from harp.protocols import (
    Address,
    Case,
    InputError,
    Interaction,
    Outcome,
    Ranking,
    Result,
    Skipped,
    World,
    keyed_hash,
)


class ClosedLoop(Environment):
    """Round `test_round` is the loop's first. The real test items never join the graph."""

    choices: ChoiceModel

    def __init__(self, dataset: Dataset, settings: Settings, split: Split | None = None) -> None:
        added = {item.id: item for each in settings.loop.interventions for item in each.add_items}
        listed = replace(dataset, items={**dataset.items, **added}) if added else dataset
        super().__init__(listed, settings, split)
        # A stored run's dataset already lists the items that the run adds.
        others = {id for id, item in added.items() if dataset.items.get(id, item) != item}
        if taken := sorted(others | added.keys() & {item.id for item in self.split.catalogue}):
            raise InputError(
                f"Item {taken[0]!r} is in the data already. Give the new one another id."
            )
        self._loop = settings.loop

    def fit_choices(self, world: World) -> None:
        """From the graph before warm-up, so that it is the same whatever the recommender."""
        warmups = self._settings.warmup_rounds
        self._last_known = {
            user: held[warmups - 1].time
            if warmups
            else [*world.interactions(user).values()][-1]["time"]
            for user, held in self.split.held_out.items()
        }
        self.choices = ChoiceModel(world, list(self.unranked(1)) if self.test_round > 1 else [])

    def agreement(self) -> float:
        """How often the model of taste puts first what the real user chose in the test case."""
        hits = 0
        for user in self.split.evaluable:
            candidates = self.drawn_case(user, self.test_round).candidates
            favourite = candidates[int(self.choices.utilities(user, candidates).argmax())]
            hits += favourite == self.target(user, self.test_round)
        return hits / len(self.split.evaluable)

    def test_turns(self) -> list[tuple[Address, ...]]:
        return [tuple(self.users)]

    def case(self, user: Address, round: int) -> Case:
        if round < self.test_round:
            return super().case(user, round)
        return Case(candidates=(), final=False)

    def instruction(self, user: Address, *, final: bool) -> str:
        return ""

    def items_met(self) -> list[Address]:
        return self.split.catalogue

    def reveal(self, user: Address, round: int, ranking: Ranking | None) -> Outcome | Skipped:
        """A draw from the softmax over the slate's items and skipping."""
        if round < self.test_round:
            return super().reveal(user, round, ranking)
        slate = tuple(each.item for each in ranking.placings[: self._loop.slate]) if ranking else ()
        appeal = [
            *self.choices.utilities(user, slate),
            self.choices.skipping(user, self._loop.pickiness),
        ]
        # Gumbel noise is keyed by its item, so it is the same whichever recommender offers that.
        keys = (keyed_hash(self._settings.seed, "whim", user, round, each) for each in (*slate, ""))
        noise = -np.log(-np.log([((key >> 12) + 0.5) / 2**52 for key in keys]))
        choice = int(np.argmax(appeal + noise))
        return (
            Outcome(target=slate[choice], rank=choice + 1)
            if slate[choice:]
            else Skipped(slate=slate)
        )

    def edges(self, round: int, results: Iterable[Result]) -> Iterable[Interaction]:
        if round < self.test_round:
            return super().edges(round, results)
        # Each user carries on from its own last moment, which keeps "current" meaningful.
        accepted = ((Address.user(r.user), Address.item(r.target)) for r in results if r.target)
        return (Interaction(user, item, self._last_known[user] + round) for user, item in accepted)
