"""Items' cards, of which only those in use are held as objects."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any, Protocol

from cachebox import LRUCache

from harp.graph.states import MOST_CACHED, drop
from harp.protocols import Address, Found, Item, ItemCard
from harp.protocols.base import slim

_READ_ONCE = tuple(
    name for name in ItemCard.model_fields if name not in ("blurb", "count", "rating")
)
_values_of = attrgetter(*_READ_ONCE)


class Reader(Protocol):
    """What the world needs of a domain."""

    def card(self, item: Item, count: int = 0, rating: float | None = None) -> ItemCard: ...

    def blurb(self, item: Item) -> str: ...

    def named_in(self, text: str) -> list[str]: ...

    def route(self, item: Item) -> Iterable[Found]: ...

    def scan(self, item: Item, reviews: Iterable[str] = ()) -> Iterable[Found]: ...


class Cards:
    def __init__(self, domain: Reader) -> None:
        self._domain = domain
        self.in_use: LRUCache[Address, ItemCard] = LRUCache(MOST_CACHED)
        self._read: dict[Address, tuple[Any, ...]] = {}
        """What the domain found in each listing: most of a card's cost, and little of its size."""

    def make(self, item: Address, listing: Item, count: int, mean: float | None) -> ItemCard:
        count, rating = max(count, 1), mean if listing.rating is None else listing.rating
        if values := self._read.get(item):
            known = dict(zip(_READ_ONCE, values, strict=True))
            card = ItemCard(**known, blurb=self._domain.blurb(listing), count=count, rating=rating)
        else:
            card = self._domain.card(listing, count, rating)
            self._read[item] = _values_of(card)
        self.in_use[item] = slim(card)
        return card

    def relist(self, items: Sequence[Address]) -> None:
        """Their listings have changed."""
        drop(items, self.in_use)
        for item in items:
            self._read.pop(item, None)
