"""A conditional logit for slates of any size, with a constant for each of any number of items."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack
from scipy.sparse.linalg import LinearOperator, cg

from harp.graph.edges import Floats, Ints

Z = 1.959964
"""Standard errors on each side of a 95% interval."""
_OF_A_TERM, _OF_A_CONSTANT = 0.01, 1.0
"""Ridge penalties. An item that is seldom shown has a constant near 0."""


class Estimate(NamedTuple):
    """With its 95% interval."""

    value: float
    low: float
    high: float


class SparseLogit:
    """Each array has an entry for each option of each slate. An `item` of -1 has no constant."""

    def __init__(
        self, terms: Floats, item: Ints, slate: Ints, chosen: NDArray[np.bool_], chooser: Ints
    ) -> None:
        self._slate, self._chooser, self._chosen = slate, chooser, chosen.astype(float)
        self._choices = np.bincount(slate, self._chosen)
        self._spreads = np.where(terms.std(axis=0) > 0, terms.std(axis=0), 1)
        listed = np.flatnonzero(item >= 0)
        shape = len(item), int(item.max()) + 1
        constants = csr_array((np.ones(len(listed)), (listed, item[listed])), shape)
        self._design = csr_array(hstack([csr_array(terms / self._spreads), constants]))
        self._ridge = np.repeat([_OF_A_TERM, _OF_A_CONSTANT], [terms.shape[1], shape[1]])
        start = np.zeros(len(self._ridge))
        found = minimize(self._misfit, start, jac=True, hessp=self._bend, method="trust-ncg")
        self._fitted, self.loss = found.x, float(found.fun)
        self.weights: Floats = found.x[: terms.shape[1]] / self._spreads
        self.constants: Floats = found.x[terms.shape[1] :]

    def estimate(self, term: int) -> Estimate:
        """The wider of the model's own interval and the one that takes choosers as the unit."""
        size = len(self._fitted)
        curvature = LinearOperator((size, size), lambda v: self._bend(self._fitted, v), dtype=float)
        influence = cg(curvature, np.eye(1, size, term)[0], rtol=1e-8)[0]
        misses = self._chosen - self._choices[self._slate] * self._chances(self._fitted)[0]
        by_chooser = np.bincount(self._chooser, misses * (self._design @ influence))
        half = Z * np.sqrt(max(influence[term], by_chooser @ by_chooser)) / self._spreads[term]
        value = float(self.weights[term])
        return Estimate(value, value - float(half), value + float(half))

    def _chances(self, weights: Floats) -> tuple[Floats, Floats]:
        """Of each option within its slate, and their logarithms."""
        utilities = self._design @ weights
        best = np.full(len(self._choices), -np.inf)
        np.maximum.at(best, self._slate, utilities)
        utilities -= best[self._slate]
        logs = utilities - np.log(np.bincount(self._slate, np.exp(utilities)))[self._slate]
        return np.exp(logs), logs

    def _misfit(self, weights: Floats) -> tuple[float, Floats]:
        chances, logs = self._chances(weights)
        loss = self._ridge @ weights**2 / 2 - self._chosen @ logs
        excess = self._choices[self._slate] * chances - self._chosen
        return float(loss), self._design.T @ excess + self._ridge * weights

    def _bend(self, weights: Floats, direction: Floats) -> Floats:
        """The Hessian, times a direction."""
        chances, moved = self._chances(weights)[0], self._design @ direction
        moved -= np.bincount(self._slate, chances * moved)[self._slate]
        bent = self._design.T @ (self._choices[self._slate] * chances * moved)
        return np.asarray(bent + self._ridge * direction)
