"""Finds candidates in the whole catalogue."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import filterfalse, islice, repeat
from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from harp.graph.matrix import Floats, Ints, Matrix
from harp.graph.text.phrases import wishes
from harp.graph.text.tfidf import Texts
from harp.graph.walks import Walks, fading
from harp.protocols import Address, Retriever, Turn, Unit, World, keyed_hash

DEPTHS_CACHED = 512

Leaders = tuple[Ints, Floats]
"""The places of the highest scores, with all that tie the last, and those scores negated."""


class GraphAndText(Retriever):
    """Items that meet the request, then those that walks reach and those whose text is alike."""

    history: PositiveInt = 50
    fade: Unit = 0.85
    """What each item of the history counts for, against the one after it."""
    text_weight: NonNegativeFloat = 0.5
    request_weight: NonNegativeFloat = 10

    def retrieve(self, turn: Turn, world: World) -> Sequence[Address]:
        walks, texts, rows = world.derived(Walks), Texts.of(world), world.derived(_text_rows)
        matrix = walks.matrix
        recent = matrix.history(matrix.users[turn.me.address])[::-1][: self.history]
        weights = fading(len(recent), self.fade)
        walked = walks.arrivals(walks.reach(recent, weights))
        alike = texts.alike(rows[recent], weights)[rows]
        if not world.repeats:
            walked[recent] = alike[recent] = 0
        # A little popularity settles what nothing else does, as for a user with no history.
        scores = _relative(np.sqrt(walked)) + self.text_weight * _relative(alike)
        scores += 0.05 * _relative(np.log1p(matrix.counts))
        if turn.instruction:
            wanted, unwanted = map(texts.meeting, wishes(turn.instruction))
            scores += self.request_weight * (wanted - unwanted)[rows]
        return top_unseen(matrix.addresses, scores, self.count, turn, world)


class MostPopular(Retriever):
    """The items that most users have."""

    reads_requests: ClassVar[bool] = False

    def retrieve(self, turn: Turn, world: World) -> Sequence[Address]:
        matrix = world.derived(Matrix)
        if turn.fitting is not None:
            return top_unseen(matrix.addresses, 1.0 * matrix.counts, self.count, turn, world)
        return _drawn(matrix.addresses, world.derived(_most_popular), self.count, turn, world)


class RandomItems(Retriever):
    """Items drawn at random."""

    off: ClassVar[bool] = True
    reads_requests: ClassVar[bool] = False

    def retrieve(self, turn: Turn, world: World) -> Sequence[Address]:
        items = world.derived(Matrix).addresses
        return top_unseen(items, np.zeros(len(items)), self.count, turn, world)


def top_unseen(
    items: Sequence[Address],
    scores: Floats,
    count: int,
    turn: Turn,
    world: World,
    *,
    all_on_offer: bool = False,
) -> list[Address]:
    """The best items that the user may be offered. Ties break by keyed draw.

    Unless they are `all_on_offer`, those that are not in the graph are left out. In a conversation
    it keeps to the items that fit, of which any that has no score gets the lowest.
    """
    if (fitting := turn.fitting) is not None:
        known, lowest = dict(zip(items, scores.tolist(), strict=True)), scores.min()
        items, all_on_offer = fitting, True
        scores = np.fromiter(map(known.get, fitting, repeat(lowest)), float, len(fitting))
    return _drawn(items, partial(_leaders, scores), count, turn, world, all_on_offer)


def _drawn(
    items: Sequence[Address],
    leaders: Callable[[int], Leaders],
    count: int,
    turn: Turn,
    world: World,
    all_on_offer: bool = False,
) -> list[Address]:
    has, gone = world.used_up(turn.address), world.withdrawn
    depth = count + len(has) + sum(item not in has for item in gone)
    on_offer = world.derived(Matrix).items
    key = keyed_hash(turn.seed, "retrieval", turn.address, turn.round)
    while len(items):
        top, behind = leaders(depth := min(depth, len(items)))
        top = top[np.lexsort((np.random.default_rng(key).random(len(top)), behind))][:depth]
        unseen = filterfalse(has.__contains__, map(items.__getitem__, top.tolist()))
        listed = unseen if all_on_offer else filter(on_offer.__contains__, unseen)
        offered = filterfalse(gone.__contains__, listed)
        if len(found := list(islice(offered, count))) == count or depth == len(items):
            return found
        depth *= 4
    return []


def _leaders(scores: Floats, depth: int) -> Leaders:
    return _at_least(scores, np.partition(scores, -depth)[-depth])


def _at_least(scores: Floats, least: float) -> Leaders:
    top = np.flatnonzero(scores >= least)
    return top, -scores[top]


def _most_popular(world: World) -> Callable[[int], Leaders]:
    """The same for every user, and few counts are distinct, so each is worked out once a phase."""
    counts = world.derived(Matrix).counts.astype(float)
    ordered, at_least = np.sort(counts), lru_cache(DEPTHS_CACHED)(partial(_at_least, counts))
    return lambda depth: at_least(ordered.item(-depth))


def _text_rows(world: World) -> Ints:
    return Texts.of(world).rows(world.derived(Matrix).items)


def _relative(scores: Floats) -> Floats:
    return scores / max(float(scores.max(initial=0)), 1e-12)
