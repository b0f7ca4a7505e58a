"""The population's shared state: a NetworkX graph, and each agent's profile and memory."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeVar, cast, overload

import networkx as nx

from harp.protocols import (
    Address,
    Artifact,
    Dossier,
    Experience,
    Found,
    Interaction,
    Item,
    ItemCard,
    ItemProfile,
    ItemState,
    Note,
    Profile,
    Recollection,
    UserProfile,
    UserState,
    WarmupRecord,
    World,
)

T = TypeVar("T")


class Reader(Protocol):
    """What the world needs of a domain."""

    def card(self, item: Item) -> ItemCard: ...

    def named_in(self, text: str) -> list[str]: ...

    def route(self, item: Item) -> Iterable[Found]: ...

    def scan(self, item: Item, reviews: Iterable[str] = ()) -> Iterable[Found]: ...


class GraphWorld:
    """A `World`. The runner changes it at barriers only, so every turn reads a snapshot."""

    def __init__(self, listings: Mapping[str, Item], domain: Reader, seed: int) -> None:
        self.seed = seed
        self.listings = listings
        self.graph: nx.Graph[Address] = nx.Graph()
        self.artifact: Artifact | None = None
        self.records: dict[Address, list[WarmupRecord]] = {}
        self.domain = domain
        self._profiles: dict[Address, Profile] = {}
        self._memories: dict[Address, tuple[Note, ...]] = {}
        self._cards: dict[Address, ItemCard] = {}
        self._derived: dict[Any, Any] = {}
        self._lasting: dict[Any, Any] = {}

    def join(self, interactions: Iterable[Interaction], round: int) -> None:
        """Adds edges, each user's in order of time: that order is the user's history."""
        add_edge, cards = self.graph.add_edge, self._cards
        for user, item, time, rating, review in interactions:
            add_edge(user, item, time=time, rating=rating, review=review, round=round)
            cards.pop(item, None)
        self._derived.clear()

    def publish(
        self,
        profiles: Mapping[Address, Profile],
        memories: Mapping[Address, tuple[Note, ...]],
        records: Iterable[WarmupRecord] = (),
    ) -> None:
        self._profiles.update(profiles)
        self._memories.update(memories)
        for record in records:
            self.records.setdefault(record.user, []).append(record)

    def introduce(self, agents: Iterable[Address]) -> None:
        """Adds agents that have no edge yet."""
        self.graph.add_nodes_from(agents)
        self._derived.clear()

    def derived(self, compute: Callable[[World], T], *, lasting: bool = False) -> T:
        kept = self._lasting if lasting else self._derived
        if compute not in kept:
            kept[compute] = compute(self)
        return cast(T, kept[compute])

    def profile(self, address: Address) -> Profile | None:
        return self._profiles.get(address)

    def memory(self, address: Address) -> tuple[Note, ...]:
        return self._memories.get(address, ())

    def count(self, item: Address) -> int:
        """How many users are known to have the item."""
        return len(self._edges(item))

    def item(self, address: Address) -> ItemState:
        profile = cast(ItemProfile | None, self.profile(address))
        return ItemState(address, self.card(address), profile, self.memory(address))

    def user(self, address: Address) -> UserState:
        return UserState(
            address,
            _History(self._edges(address), self.card),
            cast(UserProfile | None, self.profile(address)),
            self.memory(address),
            tuple(map(self._recollect, self.records.get(address, ()))),
        )

    def card(self, address: Address) -> ItemCard:
        if address not in self._cards:
            listing = self.listing(address)
            rating = listing.rating
            if rating is None and (ratings := self._ratings(address)):
                rating = sum(ratings) / len(ratings)
            known = {"count": self.count(address), "rating": rating}
            self._cards[address] = self.domain.card(listing).model_copy(update=known)
        return self._cards[address]

    def listing(self, address: Address) -> Item:
        return self.listings.get(address.id) or Item(id=address.id)

    def dossier(self, address: Address) -> Dossier:
        listing = self.listing(address)
        given = listing.rating is not None and listing.rating_count is not None
        reviews = tuple(e["review"] for e in self._edges(address).values() if e["review"])
        return Dossier(
            item=listing,
            card=self.card(address),
            reviews=reviews,
            phrases=(*self.domain.route(listing), *self.domain.scan(listing, reviews)),
            rating_count=(listing.rating_count or 0) if given else len(self._ratings(address)),
        )

    def _edges(self, address: Address) -> Mapping[Address, dict[str, Any]]:
        # The graph's own dictionaries, since reading through its views takes several times longer.
        return self.derived(_adjacency).get(address, {})

    def _ratings(self, item: Address) -> list[float]:
        return [e["rating"] for e in self._edges(item).values() if e["rating"] is not None]

    def _recollect(self, record: WarmupRecord) -> Recollection:
        target = self.item(record.target)
        return Recollection(
            pick=self.card(record.pick) if record.pick else None,
            target=target.card,
            target_profile=target.profile,
            hit=record.pick == record.target,
        )


def _adjacency(world: World) -> dict[Address, Mapping[Address, dict[str, Any]]]:
    return dict(world.graph.adjacency())


class _History(Sequence[Experience]):
    """A user's edges in order. Entries are made when read, since most readers want a few."""

    def __init__(
        self, edges: Mapping[Address, dict[str, Any]], card: Callable[[Address], ItemCard]
    ) -> None:
        self._items = list(edges)
        self._edges = edges
        self._card = card

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, at: int) -> Experience: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[Experience]: ...
    def __getitem__(self, at: int | slice) -> Experience | Sequence[Experience]:
        if isinstance(at, slice):
            return [self._entry(item) for item in self._items[at]]
        return self._entry(self._items[at])

    def _entry(self, item: Address) -> Experience:
        edge = self._edges[item]
        return Experience(item, self._card(item), edge["time"], edge["rating"], edge["review"])
