"""A conditional logit, with tests and intervals that allow for repeated choices by one chooser."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, softmax

from harp.agents.stages.sync.softmax import fit_softmax, spreads
from harp.experiments.environments.users.sparse_logit import Z
from harp.graph.edges import Floats, Ints

LIMIT = 10.0
"""In log-odds. An interval that reaches it has no bound on that side."""
_LOOSE, _PINNED = 0.002, 1e9
"""Ridge penalties. The first only keeps a weight finite where a term decides every choice."""


class Coefficient(NamedTuple):
    value: float
    low: float
    high: float
    p: float


class ConditionalLogit:
    """`terms` is choices × options × terms. `choosers` numbers who made each choice.

    A term is tested by its score, whose variance is taken over choosers. Unlike Wald's, that test
    and the interval that inverts it hold where a term decides every choice, or none.
    """

    def __init__(self, terms: Floats, chosen: Ints, choosers: Ints) -> None:
        self._terms, self._chosen, self._choosers = terms, chosen, choosers
        self._scale = 2 * np.maximum(spreads(terms), 1e-3) ** 2
        self.weights = self._fit(np.zeros(terms.shape[2]), pinned=None)

    def coefficient(self, term: int) -> Coefficient:
        value = float(np.clip(self.weights[term], -LIMIT, LIMIT))
        low, high = (self._bound(term, value, side) for side in (-1, 1))
        return Coefficient(value, low, high, float(2 * ndtr(-abs(self.z(term, 0)))))

    def z(self, term: int, supposed: float) -> float:
        """The evidence that a term's weight is above the one supposed, as a standard normal."""
        start = self.weights.copy()
        start[term] = supposed
        chances = softmax(self._terms @ self._fit(start, term), axis=1)
        centred = self._terms - np.einsum("co,cot->ct", chances, self._terms)[:, None]
        scores = centred[np.arange(len(centred)), self._chosen]
        rows = (centred * np.sqrt(chances)[..., None]).reshape(-1, len(start))
        information = rows.T @ rows + _LOOSE * np.eye(len(start))
        # What the other terms could explain of this one's score is taken out of it.
        others = np.arange(len(start)) != term
        slopes = np.linalg.solve(information[others][:, others], information[others, term])
        by_chooser = np.bincount(self._choosers, scores[:, term] - scores[:, others] @ slopes)
        # One more chooser is supposed to differ, so that none differing is no certainty.
        return float(by_chooser.sum() / np.sqrt(by_chooser @ by_chooser + 1))

    def _bound(self, term: int, value: float, side: int) -> float:
        """The nearest weight on one side that the test rejects."""

        def beyond(supposed: float) -> float:
            return -side * self.z(term, supposed) - Z

        near, step = value, 0.5
        if beyond(near) > 0:  # the estimate was held back by its ridge, or by the limit
            return near
        while side * near < LIMIT:
            far = float(np.clip(near + side * step, -LIMIT, LIMIT))
            if beyond(far) > 0:
                return float(brentq(beyond, near, far, xtol=1e-3))
            near, step = far, 2 * step
        return side * LIMIT

    def _fit(self, start: Floats, pinned: int | None) -> Floats:
        penalty = np.where(np.arange(len(start)) == pinned, _PINNED, _LOOSE)
        return fit_softmax(self._terms, self._chosen, start, penalty / self._scale)
