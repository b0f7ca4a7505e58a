"""The default user, learnt from the log. What it takes and what it likes are predicted apart."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, cycle, islice

import numpy as np

from harp.experiments.environments.users.liking import Liking, opinions_in
from harp.experiments.environments.users.signals import FACTORS, Signals, Subjects, weights_for
from harp.graph.factors import ridge_factors, unit
from harp.graph.matrix import Floats, Ints
from harp.graph.walks import fading
from harp.protocols import Address, Past, UserModel, World
from harp.protocols.keyed import keyed_order

MOST_CASES = 5000
LATELY = 0.6
SIGNALS = 7
_STRETCH, _PENALTY = 40, 50


class FittedUser(UserModel):
    """Takes what the log says that it would, and likes what ratings or exposures say it would."""

    def appeal(self, past: Past, user: Address, items: Sequence[Address]) -> list[float]:
        taking = past.derived(_Taking)
        appeal: list[float] = (taking.signals.of(user, items) @ taking.weights).tolist()
        return appeal

    def liking(self, past: Past, user: Address, items: Sequence[Address]) -> list[float]:
        if learnt := past.derived(_liking):
            return learnt.chances(user, items)
        taking = past.derived(_Taking)
        chances: list[float] = (
            1 / (1 + np.exp(taking.usual - taking.personal(user, items)))
        ).tolist()
        return chances

    def rating(self, past: Past, user: Address, items: Sequence[Address]) -> list[float] | None:
        learnt = past.derived(_liking)
        return learnt.ratings(user, items) if learnt and learnt.rated else None


def _liking(past: Past) -> Liking | None:
    opinions = opinions_in(past)
    return Liking(opinions, past.world.seed) if opinions else None


class _MoreSignals(Signals):
    """Also by the last few items, by the ratings, by regression, and by who passed an item over."""

    def __init__(self, world: World, subjects: Subjects, past: Past) -> None:
        super().__init__(world, subjects)
        self._world, self._exposures = world, past.exposures
        self._ridge = ridge_factors(self.matrix, FACTORS, _STRETCH, _PENALTY)
        self._passed = Counter(chain.from_iterable(past.exposures.values()))

    def of(self, user: Address, items: Sequence[Address]) -> Floats:
        passed = np.zeros(len(items))
        if self._passed:
            own = set(self._exposures.get(user, ()))  # left out, since they are cases' negatives
            passed = np.log1p([self._passed[item] - (item in own) for item in items])
        return np.column_stack([super().of(user, items), passed])

    def traits(self, items: Sequence[Address]) -> list[Floats]:
        basic = super().traits(items)
        return [*basic, basic[1], basic[1], unit(self._ridge[self.matrix.columns_of(items)])]

    def tastes(self, user: Address, own: Ints) -> list[Floats]:
        ratings = np.array(
            [edge["rating"] for edge in self._world.interactions(user).values()], float
        )
        opinions = np.nan_to_num(ratings[::-1] - 3) * fading(len(own), 0.95)
        return [
            *super().tastes(user, own),
            unit(fading(len(own), LATELY) @ self._audiences[own]),
            unit(opinions @ self._audiences[own]),
            unit(fading(len(own), 0.9) @ self._ridge[own]),
        ]


class _Taking:
    """Weights come from choices that their signals did not know, and then serve the whole log."""

    def __init__(self, past: Past) -> None:
        subjects, lot = Subjects(past.world), keyed_order(past.world.seed, "taking")
        earlier, signals, chosen = _MoreSignals(past.before_warmup, subjects, past), [], []
        for case in sorted(past.cases, key=lambda case: lot(case.user))[:MOST_CASES]:
            lists = [case.candidates]
            if shown := [i for i in past.exposures.get(case.user, ()) if i != case.target]:
                lists.append((case.target, *islice(cycle(shown[::-1]), len(case.candidates) - 1)))
            signals += [earlier.of(case.user, items) for items in lists]
            chosen += [items.index(case.target) for items in lists]
        self.weights = weights_for(signals, chosen, SIGNALS)
        self.signals = _MoreSignals(past.world, subjects, past)
        targets = [
            each[at, 1:-1] @ self.weights[1:-1] for each, at in zip(signals, chosen, strict=True)
        ]
        self.usual = float(np.median(targets)) if targets else 0.0
        """With nothing to say what was liked, half of what people really took is."""

    def personal(self, user: Address, items: Sequence[Address]) -> Floats:
        """The appeal that does not come from popularity."""
        return self.signals.of(user, items)[:, 1:-1] @ self.weights[1:-1]
