"""Neighbours whose histories are like what a user has taken lately."""

from collections.abc import Mapping

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from harp.graph.matrix import Matrix
from harp.graph.neighbours import Audiences, best, recent_items
from harp.protocols import Address, NeighbourFinder, Unit, UserState, World


class SimilarUsers(NeighbourFinder):
    """The user's recent items, and the users whose histories have the highest cosine with them."""

    items: PositiveInt = 40
    """How many of the user's most recent items are neighbours, and are looked for in others."""
    fade: Unit = 0.95
    """What each of those counts for in the cosine, against the one after it."""
    users: NonNegativeInt = 120
    users_per_item: PositiveInt = 1000
    """How many of its users an item shows, so that a hub costs no more than any other item."""

    def find(self, me: UserState, world: World) -> Mapping[Address, float]:
        found = recent_items(me.address, self.items, world)
        recent = list(found)
        if not (recent and self.users):
            return found
        cosines = self._cosines(me.address, recent, world)
        closest = best(cosines, self.users, world.seed, me.address)
        return found | {user: cosines[user] for user in closest}

    def _cosines(self, me: Address, recent: list[Address], world: World) -> dict[Address, float]:
        """Of the users who could be among the closest."""
        matrix, audiences = world.derived(Matrix), world.derived(Audiences)
        weights = self.fade ** np.arange(len(recent))[::-1]
        shown = [audiences.shown(item, self.users_per_item) for item in recent]
        rows, row_of_edge = np.unique(np.concatenate(shown), return_inverse=True)
        shared = np.bincount(row_of_edge, np.repeat(weights, list(map(len, shown))))
        cosines = (shared / np.sqrt(matrix.degrees[rows] * (weights @ weights))).round(6)
        cosines[rows == matrix.users[me]] = 0
        least = np.sort(cosines)[-self.users :][0]
        leading = (cosines >= least) & (cosines > 0)
        users = map(world.agents("user").__getitem__, rows[leading].tolist())
        return dict(zip(users, cosines[leading].tolist(), strict=True))
