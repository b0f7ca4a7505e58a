"""Interactions as arrays, which are small, and which the workers of one machine can share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from harp.protocols import Address, Interaction

INTERACTION = "interaction"
_EDGES_AT_ONCE = 1 << 20

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]


class Reviews(Protocol):
    def __getitem__(self, row: int, /) -> str: ...


class Details(NamedTuple):
    """Columns of a table, of which a graph may hold only some rows."""

    time: Ints
    rating: Floats
    """NaN for none."""
    review: Reviews

    def of(self, row: int) -> tuple[int, float | None, str]:
        rating = float(self.rating[row])
        return int(self.time[row]), rating if rating == rating else None, self.review[int(row)]


@dataclass(frozen=True)
class Interactions:
    """`user` and `item` are places in `users` and `items`, and `row` is a place in `details`."""

    users: Sequence[Address]
    items: Sequence[Address]
    user: Ints
    item: Ints
    row: Ints
    details: Details

    @classmethod
    def of(cls, given: Iterable[Interaction]) -> Self:
        if isinstance(given, cls):
            return given
        listed = list(given)
        users, items, times, ratings, reviews = zip(*listed, strict=True) if listed else [()] * 5
        places = np.arange(len(listed))
        details = Details(np.array(times, np.int64), np.array(ratings, float), reviews)
        return cls(users, items, places, places, places, details)

    def __iter__(self) -> Iterator[Interaction]:
        for user, item, row in zip(self.user, self.item, self.row, strict=True):
            yield Interaction(self.users[user], self.items[item], *self.details.of(row))


class _Side:
    """The users or the items, in the order in which they joined."""

    def __init__(self) -> None:
        self.addresses: list[Address] = []
        self.places: dict[Address, int] = {}

    def add(self, address: Address) -> int:
        place = self.places.setdefault(address, len(self.addresses))
        if place == len(self.addresses):
            self.addresses.append(address)
        return place

    def code(self, addresses: Sequence[Address], which: Ints) -> Ints:
        first = np.full(len(addresses), len(which), np.int32)
        np.minimum.at(first, which, np.arange(len(which), dtype=np.int32))
        met = np.argsort(first, kind="stable")[: np.count_nonzero(first < len(which))]
        places = np.zeros(len(addresses), np.int32)
        places[met] = [self.add(addresses[each]) for each in met.tolist()]
        return places[which]


class _Groups:
    """The edges of each user, or of each item, oldest first."""

    def __init__(self, own: Ints) -> None:
        self.order: Ints = np.argsort(own, kind="stable").astype(np.int32)
        self.starts: Ints = np.concatenate([[0], np.cumsum(np.bincount(own))])

    def of(self, place: int) -> Ints:
        start, known = self.starts.item, place + 1 < len(self.starts)
        return self.order[start(place) : start(place + 1)] if known else _NONE


_NONE: Ints = np.zeros(0, np.int32)


class Block:
    """Edges that joined together."""

    def __init__(self, user: Ints, item: Ints, row: Ints, details: Details, round: Ints) -> None:
        self.user, self.item, self.row, self.details, self.round = user, item, row, details, round
        self.by_user, self.by_item = _Groups(user), _Groups(item)

    def then(self, later: "Block") -> "Block":
        both = (self, later)
        details = Details(
            np.concatenate([each.details.time[each.row] for each in both]),
            np.concatenate([each.details.rating[each.row] for each in both]),
            [each.details.review[row] for each in both for row in each.row.tolist()],
        )
        return Block(
            np.concatenate([self.user, later.user]),
            np.concatenate([self.item, later.item]),
            np.arange(len(details.time)),
            details,
            np.concatenate([self.round, later.round]),
        )


class Edges:
    """The first edges are one block, which is never copied, and all later ones are another."""

    def __init__(self, *, repeats: bool = False) -> None:
        self.repeats = repeats
        """Whether a user and an item may have several edges."""
        self.users, self.items = _Side(), _Side()
        self.blocks: list[Block] = []
        self._totals: tuple[Ints, Ints, Floats] | None = None

    def add(self, given: Iterable[Interaction], round: int) -> Block:
        new = Interactions.of(given)
        user, item = self.users.code(new.users, new.user), self.items.code(new.items, new.item)
        rounds = np.broadcast_to(np.int16(round), len(user))
        block = Block(user, item, new.row, new.details, rounds)
        self.blocks.append(self.blocks.pop().then(block) if self.blocks[1:] else block)
        self._totals = None
        return block

    @cached_property
    def latest_known(self) -> int:
        """The time of the last of the first edges."""
        first = self.blocks[0]
        return int(first.details.time[first.row].max(initial=0))

    def amend(self, given: Iterable[Interaction]) -> None:
        """Replaces the ratings and reviews of edges in the later block."""
        block = self.blocks[-1]
        times, ratings, reviews = block.details
        ratings, texts = ratings[block.row], [reviews[row] for row in block.row.tolist()]
        for user, item, _, rating, review in given:
            own = block.by_user.of(self.users.places[user])
            edge = int(own[block.item[own] == self.items.places[item]][-1])
            ratings[edge], texts[edge] = np.nan if rating is None else rating, review
        details, rows = Details(times[block.row], ratings, texts), np.arange(len(texts))
        self.blocks[-1] = Block(block.user, block.item, rows, details, block.round)
        self._totals = None

    def count(self, item: Address) -> int:
        """How many users are known to have an item."""
        counts, _, _ = self._totals or self._total()
        place = self.items.places.get(item, len(counts))
        return counts.item(place) if place < len(counts) else 0

    def counts(self, items: Iterable[Address]) -> list[int]:
        """`count` of each."""
        counts, _, _ = self._totals or self._total()
        places = [self.items.places.get(item, len(counts)) for item in items]
        found: list[int] = counts.take(np.array(places, np.intp), mode="clip").tolist()
        return found

    def standing(self, item: Address) -> tuple[int, float | None]:
        """How many users have an item, and the mean of its ratings if there are two or more."""
        counts, rated, sums = self._totals or self._total()
        if (place := self.items.places.get(item, len(counts))) >= len(counts):
            return 0, None
        ratings = rated.item(place)
        return counts.item(place), sums.item(place) / ratings if ratings > 1 else None

    def users_of(self, item: Address) -> Ints:
        """Their places."""
        place = self.items.places[item]
        users = np.concatenate([block.user[block.by_item.of(place)] for block in self.blocks])
        return np.unique(users) if self.repeats else users

    def listed(self, block: Block) -> Iterator[tuple[Address, Address, dict[str, Any]]]:
        """As NetworkX takes them."""
        users, items = self.users.addresses, self.items.addresses
        columns = (each.tolist() for each in (block.user, block.item, block.row, block.round))
        for user, item, row, round in zip(*columns, strict=True):
            yield users[user], items[item], _attributes(*block.details.of(row), round)

    def of(self, address: Address) -> "Adjacent":
        kind = _WithRepeats if self.repeats else Adjacent
        if (place := self.items.places.get(address)) is not None:
            spans = [(b, at, b.user) for b in self.blocks if len(at := b.by_item.of(place))]
            return kind(spans, self.users.addresses)
        if (place := self.users.places.get(address)) is not None:
            spans = [(b, at, b.item) for b in self.blocks if len(at := b.by_user.of(place))]
            return kind(spans, self.items.addresses)
        return Adjacent([], ())

    def _total(self) -> tuple[Ints, Ints, Floats]:
        size = len(self.items.addresses) + 1  # the last is for any item that comes later
        counts, rated, sums = np.zeros(size, np.intp), np.zeros(size, np.intp), np.zeros(size)
        for block in self.blocks:
            for start in range(0, len(block.item), _EDGES_AT_ONCE):
                part = slice(start, start + _EDGES_AT_ONCE)
                items, ratings = block.item[part], block.details.rating[block.row[part]]
                np.add.at(counts, items, 1)
                np.add.at(rated, items[given := ratings == ratings], 1)
                np.add.at(sums, items[given], ratings[given])
        if self.repeats and self.blocks:
            pairs = np.concatenate([b.user.astype(np.int64) * size + b.item for b in self.blocks])
            counts = np.bincount(np.unique(pairs) % size, minlength=size)
        self._totals = counts, rated, sums
        return self._totals


class Adjacent(Mapping[Address, Mapping[str, Any]]):
    """An agent's interactions, oldest first. An edge's attributes are made when they are read."""

    def __init__(self, spans: list[tuple[Block, Ints, Ints]], others: Sequence[Address]) -> None:
        self._spans, self._others = spans, others
        self.size = sum([len(at) for _, at, _ in spans])
        """How many edges there are."""

    @cached_property
    def ends(self) -> list[Address]:
        others = self._others
        return [others[end] for _, at, ends in self._spans for end in ends[at].tolist()]

    def details(self, position: int) -> tuple[int, float | None, str, int]:
        """An edge's time, rating, review and round."""
        for block, at, _ in self._spans:
            if position < len(at):
                edge = at[position]
                return *block.details.of(block.row[edge]), int(block.round[edge])
            position -= len(at)
        raise IndexError(position)

    def columns(self, chosen: slice) -> tuple[list[int], list[float | None], list[str]]:
        """The times, ratings and reviews of some edges."""
        times = [t for b, at, _ in self._spans for t in b.details.time[b.row[at]].tolist()]
        rows = [(b.details.review, row) for b, at, _ in self._spans for row in b.row[at].tolist()]
        ratings = [rating if rating == rating else None for rating in self.given()[chosen]]
        return times[chosen], ratings, [reviews[row] for reviews, row in rows[chosen]]

    def ratings(self) -> list[float]:
        return [rating for rating in self.given() if rating == rating]

    def given(self) -> list[float]:
        """Each edge's rating, or NaN."""
        return [r for b, at, _ in self._spans for r in b.details.rating[b.row[at]].tolist()]

    @cached_property
    def rated(self) -> dict[Address, float]:
        """The ratings that there are, by the other end."""
        pairs = zip(self.ends, self.given(), strict=True)
        return {other: rating for other, rating in pairs if rating == rating}

    def reviews(self) -> list[str]:
        rows = ((b.details.review, b.row[at].tolist()) for b, at, _ in self._spans)
        return [review for reviews, part in rows for row in part if (review := reviews[row])]

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Address]:
        return iter(self.ends)

    def __contains__(self, other: object) -> bool:
        return other in self.positions

    def __getitem__(self, other: Address) -> Mapping[str, Any]:
        return _attributes(*self.details(self.positions[other]))

    @cached_property
    def positions(self) -> dict[Address, int]:
        return dict(zip(self.ends, range(self.size), strict=True))


class _WithRepeats(Adjacent):
    """`ends` has every edge. As a mapping it has each end once, at its latest, with `count`."""

    @cached_property
    def _latest(self) -> dict[Address, int]:
        latest = dict(zip(self.ends, range(self.size), strict=True))
        return {end: latest[end] for end in sorted(latest, key=latest.__getitem__)}

    @cached_property
    def _counts(self) -> Counter[Address]:
        return Counter(self.ends)

    @cached_property
    def positions(self) -> dict[Address, int]:
        return dict(zip(self._latest, range(len(self._latest)), strict=True))

    def __len__(self) -> int:
        return len(self._latest)

    def __iter__(self) -> Iterator[Address]:
        return iter(self._latest)

    def __getitem__(self, other: Address) -> Mapping[str, Any]:
        return _attributes(*self.details(self._latest[other])) | {"count": self._counts[other]}


def _attributes(time: int, rating: float | None, review: str, round: int) -> dict[str, Any]:
    return {"kind": INTERACTION, "time": time, "rating": rating, "review": review, "round": round}
