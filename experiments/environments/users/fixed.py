"""The simplest user: one taste, and no ratings."""

from collections.abc import Sequence

import numpy as np

from harp.experiments.environments.users.signals import (
    PRIOR,
    Likeness,
    Signals,
    audience_space,
    subject_space,
    weights_for,
)
from harp.experiments.environments.users.skipping import quantile_of, sampled_items
from harp.graph.matrix import Matrix
from harp.protocols import Address, Past, UserModel


class FixedUser(UserModel):
    """Takes by popularity, audience and subject, weighted to predict real choices. Never rates."""

    def appeal(self, past: Past, user: Address, items: Sequence[Address]) -> list[float]:
        taste = past.derived(_Taste)
        appeal: list[float] = (taste.signals.of([user], items)[0] @ taste.weights).tolist()
        return appeal

    def skipping(self, past: Past, user: Address, pickiness: float) -> float:
        world = past.before_warmup
        appeal = self.appeal(past, user, list(world.derived(sampled_items)))
        return quantile_of(np.array(appeal), world, user, pickiness)


class _Taste:
    def __init__(self, past: Past) -> None:
        world, cases = past.before_warmup, past.cases
        matrix = world.derived(Matrix)
        likenesses = Likeness(audience_space(matrix)), Likeness(subject_space(past))
        self.signals = Signals(matrix, likenesses)
        self.signals.meet(case.user for case in cases)
        self.weights = weights_for(
            [self.signals.of([case.user], case.candidates)[0] for case in cases],
            [case.candidates.index(case.target) for case in cases],
            len(PRIOR),
        )
