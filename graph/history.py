"""A user's history, as its state holds it."""

from collections.abc import Callable, Mapping, Sequence
from typing import overload

from harp.graph.edges import Adjacent
from harp.protocols import Address, Experience, ItemCard
from harp.protocols.catalogue import is_low


class History(Sequence[Experience]):
    """A user's edges in order. Entries are made when read, since most readers want a few."""

    def __init__(self, edges: Adjacent, card: Callable[[Address], ItemCard]) -> None:
        self._edges, self._card = edges, card

    def __len__(self) -> int:
        return self._edges.size

    @overload
    def __getitem__(self, at: int) -> Experience: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[Experience]: ...
    def __getitem__(self, at: int | slice) -> Experience | Sequence[Experience]:
        if not isinstance(at, slice):
            return self._entry(range(len(self))[at])
        items, details = self._edges.ends[at], self._edges.columns(at)
        return list(map(Experience, items, map(self._card, items), *details))

    def rated(self) -> Mapping[Address, float]:
        return self._edges.rated

    def liked(self, last: int) -> list[ItemCard]:
        latest, card = slice(None, -last - 1, -1), self._card
        rated = zip(self._edges.ends[latest], self._edges.given()[latest], strict=True)
        return [card(item) for item, rating in rated if not is_low(rating)]

    def _entry(self, position: int) -> Experience:
        item = self._edges.ends[position]
        return Experience(item, self._card(item), *self._edges.details(position)[:3])


def latest_liked(history: Sequence[Experience], count: int) -> list[ItemCard]:
    """Of the latest items, those that were not rated low, newest first. No review is read."""
    if isinstance(history, History):
        return history.liked(count)
    return [seen.card for seen in history[: -count - 1 : -1] if not is_low(seen.rating)]


def ratings_in(history: Sequence[Experience]) -> Mapping[Address, float]:
    if isinstance(history, History):
        return history.rated()
    return {s.item: s.rating for s in history if s.rating is not None and s.rating == s.rating}
