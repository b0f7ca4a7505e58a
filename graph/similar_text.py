"""Neighbours by likeness of text, which finds kindred users who have no item in common."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt, PositiveInt

from harp.graph.neighbours import best
from harp.graph.text.phrases import fold, split
from harp.protocols import Address, Item, NeighbourFinder, UserState, World

Vector = dict[str, float]
Postings = dict[str, tuple[NDArray[np.intp], NDArray[np.float64]]]

DESCRIPTION_READ = 300
TERMS_OF_A_USER = 48


class SimilarText(NeighbourFinder):
    """The user's items that are most typical of it, and the users whose items read most alike."""

    items: PositiveInt = 100
    """How many of a user's most recent items make up its text, and are its neighbours."""
    users: NonNegativeInt = 50

    def find(self, me: UserState, world: World) -> Mapping[Address, float]:
        texts = world.derived(_Texts)
        recent = [experience.item for experience in me.history[-self.items :]]
        mine = texts.blend(recent)
        found = {item: _cosine(mine, texts.items[item]) for item in recent}
        alike = texts.alike(mine, self.items, self.users + 1)
        alike.pop(me.address, None)
        return found | {
            user: alike[user] for user in best(alike, self.users, world.seed, me.address)
        }


class _Texts:
    """TF-IDF vectors of the items in the graph, and an index of users by term."""

    def __init__(self, world: World) -> None:
        self._graph = world.graph
        self._users = [node for node in world.graph if node.is_user]
        items = (node for node in world.graph if node.is_item)
        terms = {item: _terms(world.listings.get(item.id)) for item in items}
        spread = Counter(term for found in terms.values() for term in found)
        # A term that one item has makes nothing alike, and would crowd out those that do.
        idf = {term: math.log(len(terms) / n) for term, n in spread.items() if 1 < n < len(terms)}
        self.items = {
            item: _unit({term: idf[term] for term in found if term in idf})
            for item, found in terms.items()
        }
        self._postings: dict[int, Postings] = {}

    def blend(self, items: Iterable[Address]) -> Vector:
        total: defaultdict[str, float] = defaultdict(float)
        for item in items:
            for term, weight in self.items[item].items():
                total[term] += weight
        return _unit(dict(sorted(total.items(), key=lambda each: -each[1])[:TERMS_OF_A_USER]))

    def alike(self, vector: Vector, window: int, count: int) -> dict[Address, float]:
        """The `count` users nearest to a vector, and any who tie with the last of them."""
        if window not in self._postings:
            self._postings[window] = self._index(window)
        postings, scores = self._postings[window], np.zeros(len(self._users))
        for term in filter(postings.__contains__, vector):
            users, weights = postings[term]
            scores[users] += vector[term] * weights
        scores = scores.round(6)
        least = np.partition(scores, -count)[-count] if len(scores) > count else 0
        chosen = np.flatnonzero((scores >= least) & (scores > 0))
        return {self._users[at]: float(scores[at]) for at in chosen}

    def _index(self, window: int) -> Postings:
        lists: defaultdict[str, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
        for at, user in enumerate(self._users):
            for term, weight in self.blend(list(self._graph.adj[user])[-window:]).items():
                lists[term][0].append(at)
                lists[term][1].append(weight)
        return {term: (np.array(at), np.array(weights)) for term, (at, weights) in lists.items()}


def _terms(item: Item | None) -> list[str]:
    parts = (*item.categories, item.title, item.description[:DESCRIPTION_READ]) if item else ()
    return list(dict.fromkeys(map(fold, split(" ".join(parts)))))


def _unit(vector: Vector) -> Vector:
    length = math.hypot(*vector.values())
    return {term: weight / length for term, weight in vector.items()}


def _cosine(one: Vector, other: Vector) -> float:
    return round(sum(weight * one.get(term, 0) for term, weight in other.items()), 6)
