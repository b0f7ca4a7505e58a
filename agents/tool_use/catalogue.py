"""The items that an agent's tools can name and find."""

from collections.abc import Iterator, Sequence

import numpy as np

from harp.graph.text.tfidf import Texts
from harp.protocols import Address, World, keyed_hash


class Catalogue:
    """The items in the graph, under labels that say nothing of their ids."""

    def __init__(self, world: World) -> None:
        self._world = world
        known = world.agents("item")
        order = np.random.default_rng(keyed_hash(world.seed, "labels")).permutation(len(known))
        self.items = {f"I{number}": known[at] for number, at in enumerate(order.tolist(), 1)}
        self.labels = {item: label for label, item in self.items.items()}
        self._counts = self._users_of(list(self.labels))
        self._rows = Texts.of(world).rows(self.labels)

    def search(self, query: str, candidates: Sequence[Address]) -> Iterator[Address]:
        """Those that meet most of the query come first, and among them the most popular.

        A candidate that nobody has yet is found like any other. Were it missing, that would mark
        it as the held-out item.
        """
        texts, new = Texts.of(self._world), [each for each in candidates if each not in self.labels]
        items = [*self.labels, *new]
        counts = np.concatenate([self._counts, self._users_of(new)])
        met = np.ones(len(items))
        if query.strip():
            met = texts.meeting(query)[np.concatenate([self._rows, texts.rows(new)])]
        # Drawn for each place, so that such a candidate does not stand last among its equals.
        lots = np.random.default_rng(keyed_hash(self._world.seed, "search")).random(len(items))
        return (items[at] for at in np.lexsort((lots, -counts, -met)) if met[at] > 0)

    def _users_of(self, items: Sequence[Address]) -> list[int]:
        """None counts as one, as on a card."""
        return [max(1, len(self._world.interactions(item))) for item in items]
