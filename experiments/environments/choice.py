"""How simulated users choose. No recommender can see it."""

from collections.abc import Sequence

import numpy as np

from harp.agents.stages.sync.softmax import fit_softmax
from harp.graph.factors import item_factors, svd_factors, unit
from harp.graph.matrix import Floats, Matrix
from harp.graph.text.tfidf import Texts
from harp.graph.walks import fading
from harp.protocols import Address, WarmupRecord, World, keyed_hash

FACTORS = 48
FADE = 0.95
PRIOR = np.array([0.7, 4.0, 2.0])
"""The weights of popularity, audience and subject, where there are too few cases to fit them."""
SAMPLED = 1000


class ChoiceModel:
    """A fixed utility for every user and item, on the scale of log-odds.

    It is the sum of an item's popularity, how alike its audience is to those of the user's items,
    and how alike its subject is to theirs, weighted so as to predict the real warm-up choices.
    """

    def __init__(self, world: World, cases: Sequence[WarmupRecord]) -> None:
        matrix = self._matrix = world.derived(Matrix)
        self._texts = Texts.of(world)
        self._popularity = np.log1p(np.append(matrix.counts, 0))
        self._audiences = item_factors(matrix, FACTORS)
        self._subjects = svd_factors(self._texts.vectors, FACTORS)
        self._rows = self._texts.rows(matrix.items)
        self._likings: dict[Address, tuple[Floats, Floats]] = {}
        self._skips: dict[tuple[Address, float], float] = {}
        ranked = sorted(matrix.items, key=lambda item: keyed_hash(world.seed, "taste", item))
        self._sampled = matrix.columns_of(ranked[:SAMPLED])
        self._sample = self._describe(ranked[:SAMPLED])
        self.weights: Floats = PRIOR
        if cases:
            signals = np.array([self._signals(c.user, self._describe(c.candidates)) for c in cases])
            chosen = np.array([case.candidates.index(case.target) for case in cases])
            self.weights = fit_softmax(signals, chosen, PRIOR, pull=1)

    def utilities(self, user: Address, items: Sequence[Address]) -> Floats:
        return self._signals(user, self._describe(items)) @ self.weights

    def skipping(self, user: Address, quantile: float) -> float:
        """The utility of taking nothing."""
        if (user, quantile) not in self._skips:
            utilities = self._signals(user, self._sample) @ self.weights
            # The user's own items suit it best, and are never offered.
            new = ~np.isin(self._sampled, self._matrix.history(self._matrix.users[user]))
            on_offer = utilities[new] if new.any() else utilities
            self._skips[user, quantile] = float(np.quantile(on_offer, quantile))
        return self._skips[user, quantile]

    def _describe(self, items: Sequence[Address]) -> tuple[Floats, Floats, Floats]:
        columns = self._matrix.columns_of(items)
        return (
            self._popularity[columns],
            self._audiences[columns],
            self._subjects[self._texts.rows(items)],
        )

    def _signals(self, user: Address, items: tuple[Floats, Floats, Floats]) -> Floats:
        if user not in self._likings:
            own = self._matrix.history(self._matrix.users[user])[::-1]
            weights = fading(len(own), FADE)
            vectors = self._audiences[own], self._subjects[self._rows[own]]
            self._likings[user] = unit(weights @ vectors[0]), unit(weights @ vectors[1])
        (audience, subject), (popularity, audiences, subjects) = self._likings[user], items
        return np.stack([popularity, audiences @ audience, subjects @ subject], axis=1)
