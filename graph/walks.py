"""Short walks from a user's items, through the users who share them."""

import numpy as np

from harp.graph.matrix import Floats, Ints, Matrix, spans, sums_by
from harp.graph.neighbours import shown_users
from harp.protocols import World

MOST_SHOWN = 400


def fading(size: int, keep: float) -> Floats:
    """Weights that sum to 1 for a history, newest first, each `keep` times the one before."""
    weights: Floats = keep ** np.arange(size, dtype=float)
    return weights / max(float(weights.sum()), 1.0)


class Walks:
    """Get the current one by `world.derived`."""

    def __init__(self, world: World) -> None:
        matrix = self.matrix = world.derived(Matrix)
        self._edges = np.argsort(matrix.columns, kind="stable")
        # One column more, with no users, answers for an item that is not in the graph: column -1.
        self.counts: Ints = np.append(matrix.counts, 0)
        self.shown: Ints = np.minimum(self.counts, MOST_SHOWN)
        self._starts = np.cumsum(self.counts) - self.counts
        users = list(matrix.users)
        for hub in np.flatnonzero(self.counts > MOST_SHOWN):
            edges = self._edges[self._starts[hub] :][: self.counts[hub]]
            by_user = {users[matrix.rows[edge]]: edge for edge in edges.tolist()}
            shown = shown_users(list(by_user), MOST_SHOWN, world.seed, matrix.addresses[hub])
            edges[:MOST_SHOWN] = [by_user[user] for user in shown]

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
