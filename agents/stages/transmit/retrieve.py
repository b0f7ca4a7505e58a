"""Finds candidates in the whole catalogue."""

from collections.abc import Sequence
from typing import ClassVar, cast

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from harp.graph.edges import Adjacent
from harp.graph.matrix import Floats, Ints, Matrix
from harp.graph.text.phrases import wishes
from harp.graph.text.tfidf import Texts
from harp.graph.walks import Walks, fading
from harp.protocols import Address, Retriever, Turn, Unit, World, keyed_hash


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
        return top_unseen(matrix.addresses, matrix.counts.astype(float), self.count, turn, world)


class RandomItems(Retriever):
    """Items drawn at random."""

    off: ClassVar[bool] = True
    reads_requests: ClassVar[bool] = False

    def retrieve(self, turn: Turn, world: World) -> Sequence[Address]:
        items = world.derived(Matrix).addresses
        return top_unseen(items, np.zeros(len(items)), self.count, turn, world)


def top_unseen(
    items: Sequence[Address], scores: Floats, count: int, turn: Turn, world: World
) -> list[Address]:
    """The best items in the graph that the user does not have. Ties break by keyed draw."""
    has, gone = cast(Adjacent, world.interactions(turn.owner)).positions, world.withdrawn
    depth = count + len(has) + len(gone - has.keys() if gone else ())
    on_offer = world.derived(Matrix).items
    key = keyed_hash(turn.seed, "retrieval", turn.owner, turn.round)
    while len(items):
        depth = min(depth, len(items))
        top = np.flatnonzero(scores >= np.partition(scores, -depth)[-depth])
        top = top[np.lexsort((np.random.default_rng(key).random(len(top)), -scores[top]))][:depth]
        ranked = map(items.__getitem__, top.tolist())
        found = [
            item for item in ranked if item not in has and item in on_offer and item not in gone
        ]
        if len(found) >= count or depth == len(items):
            return found[:count]
        depth *= 4
    return []


def _text_rows(world: World) -> Ints:
    return Texts.of(world).rows(world.derived(Matrix).items)


def _relative(scores: Floats) -> Floats:
    return scores / max(float(scores.max(initial=0)), 1e-12)
