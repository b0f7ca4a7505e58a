"""Whom a user hears from, and which of them it keeps."""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, islice
from typing import ClassVar

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from harp.graph.world import FRIEND
from harp.protocols import Address, Kept, NeighbourFinder, UserState, World
from harp.protocols.keyed import keyed_order

MOST_FRIENDS = 200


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
        recent = list(world.interactions(me.address))[-self.items :]
        found = {item: (position + 1) / len(recent) for position, item in enumerate(recent)}
        audiences = world.derived(_Audiences)
        shared: Counter[Address] = Counter()
        for item in recent if self.users else ():
            shared.update(audiences.shown_by(item, self.users_per_item))
        del shared[me.address]
        for user in best(shared, self.users, world.seed, me.address):
            boost = self.boost if shared[user] > self.boost_above else 1
            found[user] = boost * shared[user] / len(me.history)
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


class _Audiences:
    """Each item's `shown_users`, chosen once."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._shown: dict[tuple[Address, int], Sequence[Address]] = {}

    def shown_by(self, item: Address, most: int) -> Sequence[Address]:
        if (item, most) not in self._shown:
            users = list(self._world.interactions(item))
            self._shown[item, most] = shown_users(users, most, self._world.seed, item)
        return self._shown[item, most]


def best(scores: Mapping[Address, float], count: int, seed: int, me: Address) -> list[Address]:
    """The `count` highest scorers, best first. Ties break by keyed hash, never by id."""
    chosen: list[Address] = []
    lot = keyed_order(seed, "tie", me)
    for _, group in groupby(sorted(scores, key=scores.__getitem__, reverse=True), scores.get):
        if len(chosen) >= count:
            break
        tied = list(group)
        if len(tied) > 1:
            tied.sort(key=lot)
        chosen += tied
    return chosen[:count]


def keep(gated: Iterable[Kept], room: NeighbourFinder, seed: int, me: Address) -> list[Kept]:
    """The top k by gated score, with the least numbers of users and items, within the budget."""
    by_sender = {entry.offer.sender: entry for entry in gated}
    scores = {sender: entry.score for sender, entry in by_sender.items()}
    ranked = best(scores, len(scores), seed, me)
    quotas = room.min_users + room.min_items
    # A small k shrinks both quotas in proportion, so that neither kind crowds the other out.
    min_users = room.min_users if room.k >= quotas else round(room.k * room.min_users / quotas)
    reserved = {
        *islice((s for s in ranked if s.is_user), min_users),
        *islice((s for s in ranked if s.is_item), min(room.min_items, room.k - min_users)),
    }
    kept: set[Address] = set()
    tokens_left = room.token_budget
    for sender in sorted(ranked, key=reserved.__contains__, reverse=True):
        if len(kept) == room.k:
            break
        size = by_sender[sender].offer.description.tokens
        if size <= tokens_left:
            kept.add(sender)
            tokens_left -= size
    return [by_sender[sender] for sender in ranked if sender in kept]
