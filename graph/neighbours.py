"""Whom a user hears from, and which of them it keeps."""

import heapq
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from itertools import islice
from typing import ClassVar

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from harp.graph.edges import Edges, Ints
from harp.graph.states import MOST_CACHED
from harp.graph.world import FRIEND, edges_of
from harp.protocols import Address, NeighbourFinder, UserState, World
from harp.protocols.columns import Statement
from harp.protocols.keyed import keyed_lots, keyed_order

MOST_FRIENDS = 200


def recent_items(user: Address, count: int, world: World) -> dict[Address, float]:
    """Oldest first, with base scores that rise to 1 for the latest."""
    recent = list(world.interactions(user))[-count:]
    return {item: (position + 1) / len(recent) for position, item in enumerate(recent)}


class SharedItems(NeighbourFinder):
    """The user's recent items, and the users who share most of them."""

    items: PositiveInt = 100
    """How many of the user's most recent items are neighbours."""
    users: NonNegativeInt = 50
    users_per_item: PositiveInt = 200
    """How many of its users an item shows, so that a hub costs no more than any other item."""
    boost: PositiveFloat = 1.8
    boost_above: NonNegativeInt = 3
    """A user who shares more items than this has its base score multiplied by `boost`."""

    def find(self, me: UserState, world: World) -> Mapping[Address, float]:
        found = recent_items(me.address, self.items, world)
        recent = list(found)
        if not (recent and self.users):
            return found
        shared = world.derived(Audiences).sharing(me.address, recent, self)
        for user in best(shared, self.users, world.seed, me.address):
            count = shared[user]
            found[user] = (self.boost if count > self.boost_above else 1) * count / len(me.history)
        return found


class Friends(SharedItems):
    """The user's recent items, and those whom it follows in `data.files.links`.

    Someone with no interaction has nothing to tell, and is not asked.
    """

    users: NonNegativeInt = 0
    """How many of the users who share most items are heard too."""

    def find(self, me: UserState, world: World) -> Mapping[Address, float]:
        found, linked = dict(super().find(me, world)), world.linked(me.address, FRIEND)
        friends = {each: weight for each, weight in linked.items() if world.interactions(each)}
        closest = max(friends.values(), default=0)
        for friend in best(friends, MOST_FRIENDS, world.seed, me.address):
            if friends[friend] > 0:
                found[friend] = found.get(friend, 0) + friends[friend] / closest
        return found


class NoNeighbours(NeighbourFinder):
    """Hears from nobody."""

    off: ClassVar[bool] = True

    def find(self, me: UserState, world: World) -> Mapping[Address, float]:
        return {}


def shown_users(users: list[Address], most: int, seed: int, item: Address) -> list[Address]:
    """The users that an item shows, so that a hub costs no more than any other item."""
    if len(users) <= most:
        return users
    return heapq.nsmallest(most, users, keyed_order(seed, "shown", item))


class Audiences:
    """Each item's `shown_users`, chosen once. `shown(item, most)` gives their places."""

    def __init__(self, world: World) -> None:
        self._edges = edges_of(world)
        self.shown = lru_cache(MOST_CACHED)(partial(_shown_places, self._edges, world.seed))

    def sharing(
        self, me: Address, items: Sequence[Address], finder: SharedItems
    ) -> dict[Address, int]:
        """How many of these items other users have, for those who could be among the best."""
        shown = np.concatenate([self.shown(item, finder.users_per_item) for item in items])
        places, counts = np.unique(shown[shown != self._edges.users.places[me]], return_counts=True)
        if len(counts) > finder.users:
            leading = counts >= np.partition(counts, -finder.users)[-finder.users]
            places, counts = places[leading], counts[leading]
        users = map(self._edges.users.addresses.__getitem__, places.tolist())
        return dict(zip(users, counts.tolist(), strict=True))


def _shown_places(edges: Edges, seed: int, item: Address, most: int) -> Ints:
    places, users = edges.users_of(item), edges.users
    if len(places) <= most:
        return places
    shown = shown_users([users.addresses[at] for at in places.tolist()], most, seed, item)
    return np.array([users.places[user] for user in shown], places.dtype)


def best(scores: Mapping[Address, float], count: int, seed: int, me: Address) -> list[Address]:
    """The `count` highest scorers, best first. Ties break by keyed hash, never by id."""
    if not (count and scores):
        return []
    bar = sorted(scores.values())[-min(count, len(scores))]
    rivals = [each for each, score in scores.items() if score >= bar]
    ranked = _ranked(rivals, list(map(scores.__getitem__, rivals)), seed, me)
    return [rivals[at] for at in ranked[:count]]


def _ranked(
    agents: Sequence[Address], scores: Sequence[float], seed: int, me: Address
) -> list[int]:
    """Their places, best first."""
    by_lot = sorted(range(len(agents)), key=keyed_lots(agents, seed, "tie", me).__getitem__)
    return sorted(by_lot, key=scores.__getitem__, reverse=True)


def keep(
    said: Sequence[Statement],
    scores: Sequence[float],
    room: NeighbourFinder,
    seed: int,
    me: Address,
) -> list[int]:
    """The places of the top k, with the least numbers of users and items, within the budget."""
    if not said:
        return []
    senders = [each.sender for each in said]
    ranked = _ranked(senders, scores, seed, me)
    quotas = room.min_users + room.min_items
    # A small k shrinks both quotas in proportion, so that neither kind crowds the other out.
    min_users = room.min_users if room.k >= quotas else round(room.k * room.min_users / quotas)
    min_items = min(room.min_items, room.k - min_users)
    reserved = {
        *islice((at for at in ranked if senders[at].startswith("user:")), min_users),
        *islice((at for at in ranked if senders[at].startswith("item:")), min_items),
    }
    kept: set[int] = set()
    tokens_left, most = room.token_budget, room.k
    for at in sorted(ranked, key=reserved.__contains__, reverse=True):
        if len(kept) == most:
            break
        if (size := said[at].tokens) <= tokens_left:
            kept.add(at)
            tokens_left -= size
    return list(filter(kept.__contains__, ranked))
