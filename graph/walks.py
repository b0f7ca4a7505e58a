"""Short walks from a user's items, through the users who share them."""

import numpy as np

from harp.graph.matrix import Floats, Ints, Matrix, spans, sums_by
from harp.protocols import World, keyed_hash

MOST_SHOWN = 400
"""How many of its users an item shows, so that a hub costs no more than any other item."""


def fading(size: int, keep: float) -> Floats:
    """Weights that sum to 1 for a history, newest first, each `keep` times the one before."""
    weights: Floats = keep ** np.arange(size, dtype=float)
    return weights / max(float(weights.sum()), 1.0)


class Walks:
    """Get the current one by `world.derived`."""

    def __init__(self, world: World) -> None:
        matrix = self.matrix = world.derived(Matrix)
        keys = np.array([keyed_hash(world.seed, "walks", user) for user in matrix.users], np.uint64)
        self._edges = np.lexsort((keys[matrix.rows], matrix.columns))
        # One column more, with no users, answers for an item that is not in the graph: column -1.
        self.counts: Ints = np.append(matrix.counts, 0)
        self.shown: Ints = np.minimum(self.counts, MOST_SHOWN)
        self._starts = np.cumsum(self.counts) - self.counts

    def audiences(self, columns: Ints) -> tuple[Ints, Ints]:
        """The edges that these items show, and for each which of the items it is from."""
        places, owners = spans(self._starts[columns], self.shown[columns])
        return self._edges[places], owners

    def reach(self, columns: Ints, weights: Floats) -> Floats:
        """For each user, the chance that a walk from these items goes on to any one of its own."""
        edges, owners = self.audiences(columns)
        users = self.matrix.rows[edges]
        chances = weights[owners] / self.shown[columns][owners] / self.matrix.degrees[users]
        return sums_by(users, chances, len(self.matrix.users))

    def arrivals(self, reach: Floats) -> Floats:
        """For each item, the chance that such a walk ends there."""
        users = np.flatnonzero(reach)
        edges, owners = spans(self.matrix.starts[users], self.matrix.degrees[users])
        return sums_by(self.matrix.columns[edges], reach[users][owners], len(self.matrix.items))
