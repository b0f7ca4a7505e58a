"""Calls a `Scorer`: for one user, or for a batch of those who take a turn in a phase."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from harp.agents.guards import InvalidOutput
from harp.graph.edges import Floats
from harp.protocols import Address, Scorer, World

MOST_USERS = 64
MOST_CELLS = 1 << 20
"""Of a batch's table, so that a large catalogue takes no more memory than a small one."""
BATCHES_KEPT = 4


class Axis:
    """The users or the items of a table."""

    def __init__(self, agents: Sequence[Address]) -> None:
        self.agents = agents

    @cached_property
    def places(self) -> dict[Address, int]:
        return dict(zip(self.agents, range(len(self.agents)), strict=True))


class Scored(NamedTuple):
    catalogue: Axis
    values: Floats

    def of(self, items: Sequence[Address]) -> Floats | None:
        """`None` unless it has them all."""
        places = list(map(self.catalogue.places.get, items))
        return None if None in places else self.values[np.array(places, np.intp)]


class Scores:
    """Of one phase. Batches are fixed by the list of all its users, and never by who plays them."""

    def __init__(self, world: World, users: Callable[[], Sequence[Address]] = tuple) -> None:
        self._world, self._list_users = world, users
        self._catalogue = Axis(())
        self._batch = lru_cache(BATCHES_KEPT)(
            lambda scorer, users, catalogue: table_of(scorer, world, users, catalogue.agents)
        )

    def alone(self, scorer: Scorer, user: Address, items: Sequence[Address]) -> Floats:
        row: Floats = table_of(scorer, self._world, (user,), items)[0]
        return row

    def together(self, scorer: Scorer, user: Address, items: Sequence[Address]) -> Scored:
        if items is not self._catalogue.agents and items != self._catalogue.agents:
            self._catalogue = Axis(items)
        place = self._users.places.get(user)
        if place is None:
            return Scored(self._catalogue, self.alone(scorer, user, items))
        size = min(MOST_USERS, max(1, MOST_CELLS // max(1, len(items))))
        start = place - place % size
        table = self._batch(
            scorer, tuple(self._users.agents[start : start + size]), self._catalogue
        )
        return Scored(self._catalogue, table[place - start])

    @cached_property
    def _users(self) -> Axis:
        return Axis(self._list_users())


def table_of(
    scorer: Scorer, world: World, users: Sequence[Address], items: Sequence[Address]
) -> Floats:
    given = scorer.score(world, users, items)
    try:
        table: Floats = np.asarray(given.toarray() if hasattr(given, "toarray") else given, float)
    except (TypeError, ValueError):
        raise InvalidOutput(f"{given!r:.60} instead of a table of scores") from None
    if table.shape != (len(users), len(items)):
        raise InvalidOutput(
            f"scores of the shape {table.shape}, instead of a row for each of {len(users)} users "
            f"and a column for each of {len(items)} items"
        )
    return table
