"""Whom a user hears from, and which of them it keeps."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, islice
from typing import ClassVar

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from harp.graph.memo import Memo
from harp.graph.world import FRIEND, edges_of
from harp.protocols import Address, NeighbourFinder, UserState, World
from harp.protocols.columns import Statement
from harp.protocols.keyed import keyed_lots, keyed_order

MOST_FRIENDS = 200
MOST_AUDIENCES = 120_000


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
        audiences = world.derived(_audiences)
        shown = (audiences[item, self.users_per_item] for item in recent if self.users)
        shared, size = Counter(chain.from_iterable(shown)), len(me.history)
        shared.pop(me.address, None)
        for user in best(shared, self.users, world.seed, me.address):
            count = shared[user]
            found[user] = (self.boost if count > self.boost_above else 1) * count / size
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


def _audiences(world: World) -> Memo[tuple[Address, int], Sequence[Address]]:
    """Each item's `shown_users`, chosen once."""
    users_of, seed = edges_of(world).users_of, world.seed
    return Memo(
        lambda asked: shown_users(users_of(asked[0]), asked[1], seed, asked[0]), MOST_AUDIENCES
    )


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
