"""The simplest user: one taste, and no ratings."""

from collections.abc import Sequence
from functools import partial

from harp.experiments.environments.users.past import quantile_of
from harp.experiments.environments.users.signals import PRIOR, Signals, Subjects, weights_for
from harp.protocols import Address, Past, UserModel


class FixedUser(UserModel):
    """Takes by popularity, audience and subject, weighted to predict real choices. Never rates."""

    def appeal(self, past: Past, user: Address, items: Sequence[Address]) -> list[float]:
        taste = past.derived(_Taste)
        appeal: list[float] = (taste.signals.of(user, items) @ taste.weights).tolist()
        return appeal

    def skipping(self, past: Past, user: Address, pickiness: float) -> float:
        return quantile_of(partial(self.appeal, past, user), past.before_warmup, user, pickiness)


class _Taste:
    def __init__(self, past: Past) -> None:
        self.signals = Signals(past.before_warmup, Subjects(past.before_warmup))
        self.weights = weights_for(
            [self.signals.of(case.user, case.candidates) for case in past.cases],
            [case.candidates.index(case.target) for case in past.cases],
            len(PRIOR),
        )
