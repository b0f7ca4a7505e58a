"""The population's shared state: a NetworkX graph, and each agent's profile and memory."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Protocol, TypeVar, cast, overload

import networkx as nx

from harp.protocols import (
    Address,
    AgentState,
    Artifact,
    Dossier,
    Experience,
    Found,
    Interaction,
    Item,
    ItemCard,
    ItemProfile,
    ItemState,
    Link,
    Note,
    Payload,
    Profile,
    Recollection,
    UserProfile,
    UserState,
    WarmupRecord,
    World,
)
from harp.protocols.state import State

T = TypeVar("T")
Edges = Mapping[Address, dict[str, Any]]

INTERACTION = "interaction"
FRIEND = "friend"


class Reader(Protocol):
    """What the world needs of a domain."""

    def card(self, item: Item) -> ItemCard: ...

    def named_in(self, text: str) -> list[str]: ...

    def route(self, item: Item) -> Iterable[Found]: ...

    def scan(self, item: Item, reviews: Iterable[str] = ()) -> Iterable[Found]: ...


class GraphWorld:
    """The runner changes it at barriers only, so every turn reads a snapshot, through `view`."""

    def __init__(self, listings: Mapping[str, Item], domain: Reader, seed: int) -> None:
        self.seed = seed
        self.listings = listings
        self.graph: nx.Graph[Address] = nx.Graph()
        self.artifact: Artifact | None = None
        self.records: dict[Address, list[WarmupRecord]] = {}
        self.domain = domain
        self._profiles: dict[Address, Profile | Payload] = {}
        self._memories: dict[Address, tuple[Note, ...]] = {}
        self._cards: dict[Address, ItemCard] = {}
        self._derived: dict[Any, Any] = {}
        self._lasting: dict[Any, Any] = {}
        self._links: dict[tuple[Address, str, bool], dict[Address, float]] = {}
        self._linked: set[Address] = set()
        self._only_linked: set[Address] = set()
        self._adjacency: dict[Address, Edges] | None = None
        self.view = cast(World, WorldView(self))

    def join(self, interactions: Iterable[Interaction], round: int) -> None:
        """Adds edges, each user's in order of time: that order is the user's history."""
        graph, cards, linked = self.graph, self._cards, self._linked
        for user, item, time, rating, review in interactions:
            links = {}
            if user in linked or item in linked:
                self._only_linked -= {user, item}
                if graph.has_edge(user, item):  # it must come last in the history
                    links = {"links": graph[user][item].get("links", ())}
                    graph.remove_edge(user, item)
            graph.add_edge(
                user, item, kind=INTERACTION, time=time, rating=rating, review=review, round=round
            )
            if links:
                graph[user][item].update(links)
            cards.pop(item, None)
        self._changed()

    def link(self, links: Iterable[Link]) -> None:
        """Adds other edges. NetworkX has one edge for a pair, whose `links` lists them all."""
        for link in links:
            source, target, kind, weight = link
            ends = (source, target)
            self._only_linked.update(e for e in ends if e.is_item and e not in self.graph)
            self._linked.update(ends)
            self._links.setdefault((source, kind, False), {})[target] = weight
            self._links.setdefault((target, kind, True), {})[source] = weight
            edge = {"kind": kind, "weight": weight, **self.graph.get_edge_data(*ends, {})}
            self.graph.add_edge(source, target, **edge | {"links": (*edge.get("links", ()), link)})
        self._changed()

    def publish(
        self,
        profiles: Mapping[Address, Profile | Payload],
        memories: Mapping[Address, tuple[Note, ...]],
        records: Iterable[WarmupRecord] = (),
    ) -> None:
        self._profiles.update(profiles)
        self._memories.update(memories)
        for record in records:
            self.records.setdefault(record.user, []).append(record)

    def introduce(self, agents: Iterable[Address]) -> None:
        """Adds agents that have no edge yet."""
        self.graph.add_nodes_from(added := list(agents))
        self._only_linked.difference_update(added)
        self._changed()

    def knows(self, address: Address) -> bool:
        return address in self.graph or (address.is_item and address.id in self.listings)

    def agents(self, kind: str) -> Sequence[Address]:
        if ("agents", kind) not in self._derived:
            prefix, absent = kind + ":", self._only_linked
            found = (each for each in self.graph if each.startswith(prefix) and each not in absent)
            self._derived["agents", kind] = tuple(found)
        return cast(Sequence[Address], self._derived["agents", kind])

    def linked(self, address: Address, kind: str, *, back: bool = False) -> Mapping[Address, float]:
        return MappingProxyType(self._links.get((address, kind, back), {}))

    def links(self) -> list[Link]:
        return [
            Link(source, target, kind, weight)
            for (source, kind, back), targets in self._links.items()
            for target, weight in targets.items()
            if not back
        ]

    def state(self, address: Address) -> State:
        if address.is_item or address.is_user:
            return self.item(address) if address.is_item else self.user(address)
        return AgentState(address, cast(Payload, self.profile(address)), self.memory(address))

    def derived(self, compute: Callable[[World], T], *, lasting: bool = False) -> T:
        kept = self._lasting if lasting else self._derived
        if compute not in kept:
            kept[compute] = compute(self.view)
        return cast(T, kept[compute])

    def profile(self, address: Address) -> Profile | Payload | None:
        return self._profiles.get(address)

    def memory(self, address: Address) -> tuple[Note, ...]:
        return self._memories.get(address, ())

    def count(self, item: Address) -> int:
        """How many users are known to have the item."""
        return len(self.interactions(item))

    def item(self, address: Address) -> ItemState:
        profile = cast(ItemProfile | None, self.profile(address))
        return ItemState(address, self.card(address), profile, self.memory(address))

    def user(self, address: Address) -> UserState:
        return UserState(
            address,
            _History(self.interactions(address), self.card),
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
        reviews = tuple(e["review"] for e in self.interactions(address).values() if e["review"])
        return Dossier(
            item=listing,
            card=self.card(address),
            reviews=reviews,
            phrases=(*self.domain.route(listing), *self.domain.scan(listing, reviews)),
            rating_count=(listing.rating_count or 0) if given else len(self._ratings(address)),
        )

    def interactions(self, address: Address) -> Edges:
        if self._adjacency is None:
            # The graph's own dictionaries, since reading through its views is several times slower.
            self._adjacency = dict(self.graph.adjacency())
            for each in self._linked:
                edges = self._adjacency[each].items()
                self._adjacency[each] = {to: e for to, e in edges if e["kind"] == INTERACTION}
        return self._adjacency.get(address, {})

    def _changed(self) -> None:
        self._derived.clear()
        self._adjacency = None

    def _ratings(self, item: Address) -> list[float]:
        return [e["rating"] for e in self.interactions(item).values() if e["rating"] is not None]

    def _recollect(self, record: WarmupRecord) -> Recollection:
        target = self.item(record.target)
        return Recollection(
            pick=self.card(record.pick) if record.pick else None,
            target=target.card,
            target_profile=target.profile,
            hit=record.pick == record.target,
        )


class WorldView:
    """A `World`: what stages may read of a `GraphWorld`, and nothing that changes it."""

    def __init__(self, world: GraphWorld) -> None:
        self._world = world
        self.agents, self.user, self.item = world.agents, world.user, world.item
        self.linked, self.derived = world.linked, world.derived

    @property
    def seed(self) -> int:
        return self._world.seed

    @property
    def listings(self) -> Mapping[str, Item]:
        return MappingProxyType(self._world.listings)

    @property
    def graph(self) -> "nx.Graph[Address]":
        return self.derived(self._frozen)

    def interactions(self, address: Address) -> Edges:
        return MappingProxyType(self._world.interactions(address))

    def _frozen(self, _: World) -> "nx.Graph[Address]":
        for node, about in self._world.graph.nodes.items():
            about["kind"] = node.kind
        return self._world.graph.copy(as_view=True)


class _History(Sequence[Experience]):
    """A user's edges in order. Entries are made when read, since most readers want a few."""

    def __init__(self, edges: Edges, card: Callable[[Address], ItemCard]) -> None:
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
