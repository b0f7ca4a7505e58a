"""How people judge a new or edited item: as the items of the log that its listing reads like.

So a user model is only ever asked about items that it has learnt from.
"""

import heapq
from collections.abc import Callable, Sequence

import numpy as np

from harp.graph.matrix import Matrix
from harp.graph.text.tfidf import count_terms, terms_of
from harp.protocols import Address, Item, Past
from harp.protocols.keyed import keyed_order

Mix = dict[Address, float]
"""Items of the log, with weights that sum to 1."""

NEAREST = 5
SHARPNESS = 8
"""The power of the cosine by which the nearest are weighed, so that a copy is mostly its model."""
OBSCURE = 10
"""How many of the least taken items stand for whatever a listing does not say."""


class Lookalikes:
    def __init__(self, past: Past) -> None:
        self._past = past
        self._mixes: dict[Address, Mix] = {}
        self._first: dict[Address, tuple[Item, Mix]] = {}
        """What each new or edited item first said, and how that was judged."""
        self._listings: dict[Address, Item] = {}

    def __contains__(self, item: Address) -> bool:
        """Whether it is new or edited."""
        return item in self._mixes

    def add(self, listing: Item, like: Address | None) -> None:
        item = Address.item(listing.id)
        if like:
            mix = self._mixes.get(like, {like: 1.0})
        else:
            mix = self._past.derived(_Listings).mix_for(listing)
        self._mixes[item], self._listings[item], self._first[item] = mix, listing, (listing, mix)

    def edit(self, item: Address, changes: dict[str, object]) -> None:
        """It stays itself as far as it still says what it first did."""
        if item not in self._first:
            self._listings[item] = self._past.world.listings.get(item.id) or Item(id=item.id)
            self._first[item] = self._listings[item], {item: 1.0}
        listing = Item.model_validate(self._listings[item].model_dump() | changes)
        (first, first_mix), known = self._first[item], self._past.derived(_Listings)
        kept = known.share_said(first, listing)
        self._listings[item] = listing
        self._mixes[item] = _blended(first_mix, known.mix_for(listing), kept)

    def nearest(self, item: Address) -> Address:
        """The one item of the log that it is most like."""
        mix = self._mixes.get(item)
        return max(mix, key=mix.__getitem__) if mix else item

    def judge(
        self, items: Sequence[Address], ask: Callable[[Sequence[Address]], list[float] | None]
    ) -> list[float] | None:
        """What `ask` says of items of the log, averaged over each of these items' mix."""
        if not self._mixes or self._mixes.keys().isdisjoint(items):
            return ask(items)
        mixes = [self._mixes.get(item) or {item: 1.0} for item in items]
        if (values := ask([known for mix in mixes for known in mix])) is None:
            return None
        answers = iter(values)
        return [sum(weight * next(answers) for weight in mix.values()) for mix in mixes]


class _Listings:
    """Those of the items that someone in the log has, as TF-IDF vectors."""

    def __init__(self, past: Past) -> None:
        from sklearn.feature_extraction.text import TfidfTransformer

        world, matrix = past.world, past.world.derived(Matrix)
        lot = keyed_order(world.seed, "lookalikes")
        self._items = sorted(matrix.items, key=lot)  # so that no tie goes by id or popularity
        self._listings = [world.listings.get(i.id) or Item(id=i.id) for i in self._items]
        counts, self._columns = count_terms(map(terms_of, self._listings))
        weigher = TfidfTransformer().fit(counts)
        self._vectors, self._idf = weigher.transform(counts), weigher.idf_
        taken = dict(zip(matrix.items, matrix.counts.tolist(), strict=True))
        obscure = heapq.nsmallest(OBSCURE, self._items, key=taken.__getitem__)
        self._obscure = dict.fromkeys(obscure, 1 / len(obscure))

    def mix_for(self, listing: Item) -> Mix:
        query = np.zeros(len(self._idf))
        for term, weight in self._weights(listing).items():
            if term in self._columns:
                query[self._columns[term]] = weight
        likeness = self._vectors @ query
        rows = [row for row in np.argsort(-likeness, kind="stable")[:NEAREST] if likeness[row] > 0]
        if not rows:
            return self._obscure
        weights = (likeness[rows] / likeness[rows[0]]) ** SHARPNESS
        shares = (weights / weights.sum()).tolist()
        nearest = {self._items[row]: share for row, share in zip(rows, shares, strict=True)}
        return _blended(nearest, self._obscure, self.share_said(self._listings[rows[0]], listing))

    def share_said(self, known: Item, listing: Item) -> float:
        """How much of what one listing says the other says too. Rare words count most."""
        weights, said = self._weights(known), set(terms_of(listing))
        total = sum(weight**2 for weight in weights.values())
        shared = sum(weight**2 for term, weight in weights.items() if term in said)
        return shared / total if total else 1.0

    def _weights(self, listing: Item) -> dict[str, float]:
        weights: dict[str, float] = {}
        rarest = float(self._idf.max())
        for term in terms_of(listing):
            idf = float(self._idf[self._columns[term]]) if term in self._columns else rarest
            weights[term] = weights.get(term, 0.0) + idf
        return weights


def _blended(first: Mix, second: Mix, share: float) -> Mix:
    mix = {item: share * weight for item, weight in first.items()}
    for item, weight in second.items():
        mix[item] = mix.get(item, 0.0) + (1 - share) * weight
    return {item: weight for item, weight in mix.items() if weight > 0}
