"""The appeal of taking nothing, which an item must beat."""

from collections.abc import Sequence
from heapq import nsmallest

import numpy as np

from harp.agents.user_models import numbers, table
from harp.graph.edges import Floats
from harp.protocols import Address, Past, UserModel, World
from harp.protocols.keyed import keyed_order

SAMPLED = 1000
USERS_AT_ONCE = 64


class Skipping:
    """Each of `users` is worked out with those beside it, since they will soon be asked too."""

    def __init__(
        self, model: UserModel, past: Past, pickiness: float, users: Sequence[Address] = ()
    ) -> None:
        self._model, self._past, self._pickiness = model, past, pickiness
        self._bars: dict[Address, float] = {}
        batches = (users[at : at + USERS_AT_ONCE] for at in range(0, len(users), USERS_AT_ONCE))
        self._batches = {user: batch for batch in batches for user in batch}

    def of(self, user: Address) -> float:
        if user not in self._bars:
            self._work_out(self._batches.get(user, [user]))
        return self._bars[user]

    def _work_out(self, users: Sequence[Address]) -> None:
        model, past = self._model, self._past
        for user in users:
            if (bar := model.skipping(past, user, self._pickiness)) is not None:
                (self._bars[user],) = numbers([bar], [user], "skipping")
        if rest := [user for user in users if user not in self._bars]:
            items = list(past.world.derived(sampled_items))
            rows = table(model.appeals(past, rest, items), rest, items)
            for user, appeal in zip(rest, rows, strict=True):
                self._bars[user] = quantile_of(appeal, past.world, user, self._pickiness)


def sampled_items(world: World) -> dict[Address, int]:
    """Those that stand for the catalogue, each with its place among them."""
    sampled = nsmallest(SAMPLED, world.agents("item"), keyed_order(world.seed, "taste"))
    return {item: place for place, item in enumerate(sampled)}


def quantile_of(appeal: Floats, world: World, user: Address, quantile: float) -> float:
    """Of the sampled items' appeal. The user's own are left out, since they are never offered."""
    places = world.derived(sampled_items)
    new = np.delete(appeal, [places[item] for item in world.interactions(user) if item in places])
    return float(np.quantile(new if len(new) else appeal, quantile))
