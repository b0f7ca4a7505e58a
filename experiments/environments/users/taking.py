"""How much an item draws a user, learnt from the choices in the log."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, cycle, islice

import numpy as np

from harp.experiments.environments.users.signals import (
    FACTORS,
    Likeness,
    Signals,
    Space,
    audience_space,
    subject_space,
    weights_for,
)
from harp.graph.factors import ridge_factors
from harp.graph.matrix import Floats, Matrix
from harp.protocols import Address, Past, WarmupRecord, World
from harp.protocols.keyed import keyed_order

MOST_CASES = 5000
SIGNALS = 7
"""Popularity, five likenesses, and how many others passed the item over."""
_LIKENESSES = slice(1, -1)
_STRETCH, _PENALTY = 40, 50


class Taking:
    """Weights come from choices that their signals did not know, and then serve the whole log."""

    def __init__(self, past: Past) -> None:
        self._exposures = past.exposures
        self._passed = Counter(chain.from_iterable(past.exposures.values()))
        subjects = subject_space(past)
        self._fit(past, _signals_in(past.before_warmup, subjects))
        self._signals = _signals_in(past.world, subjects)

    def appeal(self, users: Sequence[Address], items: Sequence[Address]) -> Floats:
        """Users by items, in log-odds."""
        appeal = self._signals.of(users, items) @ self._weights[:-1]
        if self._passed:
            appeal += self._weights[-1] * np.array([self._passes(user, items) for user in users])
        return appeal

    def fit_to_taste(self, user: Address, items: Sequence[Address]) -> Floats:
        """The appeal that does not come from popularity, less that of a usual real choice."""
        likenesses = self._signals.of([user], items)[0, :, 1:]
        return likenesses @ self._weights[_LIKENESSES] - self._usual

    def _fit(self, past: Past, earlier: Signals) -> None:
        lot = keyed_order(past.world.seed, "taking")
        cases = sorted(past.cases, key=lambda case: lot(case.user))[:MOST_CASES]
        earlier.meet(case.user for case in cases)
        tables, chosen = [], []
        for case in cases:
            for items in self._choice_sets(case):
                signals = earlier.of([case.user], items)[0]
                tables.append(np.column_stack([signals, self._passes(case.user, items)]))
                chosen.append(items.index(case.target))
        self._weights = weights_for(tables, chosen, SIGNALS)
        targets = [table[at, _LIKENESSES] for table, at in zip(tables, chosen, strict=True)]
        self._usual = float(np.median(targets @ self._weights[_LIKENESSES])) if targets else 0.0

    def _choice_sets(self, case: WarmupRecord) -> Iterator[Sequence[Address]]:
        """The target among drawn items, and among as many that the user was really shown."""
        yield case.candidates
        shown = [item for item in self._exposures.get(case.user, ()) if item != case.target]
        if shown:
            yield case.target, *islice(cycle(reversed(shown)), len(case.candidates) - 1)

    def _passes(self, user: Address, items: Sequence[Address]) -> Floats:
        own = set(self._exposures.get(user, ()))  # left out, since they are cases' negatives
        return np.log1p([self._passed[item] - (item in own) for item in items])


def _signals_in(world: World, subjects: Space) -> Signals:
    matrix = world.derived(Matrix)
    audiences = audience_space(matrix)
    predictors = ridge_factors(matrix, FACTORS, _STRETCH, _PENALTY)
    likenesses = [
        Likeness(audiences),
        Likeness(subjects),
        Likeness(audiences, fade=0.6),
        Likeness(audiences, by_rating=True),
        Likeness(Space(predictors, matrix.columns_of), fade=0.9),
    ]
    return Signals(matrix, likenesses)
