"""The population's shared state: its graph, and each agent's profile and memory."""

from collections import ChainMap, Counter
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence, Set
from itertools import chain, filterfalse
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, cast, overload

from harp.graph.edges import Adjacent, Edges
from harp.graph.memo import FEW_CACHED, MOST_CACHED, Memo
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
    World,
)
from harp.protocols.base import slim
from harp.protocols.catalogue import is_low
from harp.protocols.state import State

if TYPE_CHECKING:
    import networkx as nx

T = TypeVar("T")

FRIEND, SELLS = "friend", "sells"
MOST_PASSED_OVER = 50
MOST_COUNTS = 200_000


class Reader(Protocol):
    """What the world needs of a domain."""

    def card(self, item: Item, count: int = 0, rating: float | None = None) -> ItemCard: ...

    def named_in(self, text: str) -> list[str]: ...

    def route(self, item: Item) -> Iterable[Found]: ...

    def scan(self, item: Item, reviews: Iterable[str] = ()) -> Iterable[Found]: ...


class States(Protocol):
    """Where profiles and memories are kept, to be read as they are needed."""

    def profile(self, agent: Address) -> Profile | Payload | None: ...

    def memory(self, agent: Address) -> tuple[Note, ...]: ...


class Bystanders(NamedTuple):
    """Users who take no turn. Each gets a profile from the snapshot, when it is first asked."""

    taking_turns: Container[Address]
    profile: Callable[[UserState], UserProfile]

    def include(self, agent: Address) -> bool:
        return agent.is_user and agent not in self.taking_turns


class GraphWorld:
    """The runner changes it at barriers only, so every turn reads a snapshot, through `view`."""

    def __init__(
        self, listings: Mapping[str, Item], domain: Reader, seed: int, edges: Edges | None = None
    ) -> None:
        self.seed = seed
        self.listings = listings
        self.edges = edges or Edges()
        self.artifact: Artifact | None = None
        self.roster: object = None
        """The user's own recommenders, which the runner keeps and their stages call."""
        self.unlisted: Container[Address] = ()
        """Items of the data that may be recommended, though no edge or listing names them."""
        self.reserved: Container[str] = ()
        """The ids of items that are yet to come, which no agent's listing may take."""
        self.recalled: dict[Address, tuple[tuple[Address | None, Address], ...]] = {}
        """Each user's picks and targets, in the cases whose outcomes it was told."""
        self.exposures: Callable[[Address, int], Sequence[Address]] | None = None
        """What the data says that a user was shown before a time, and did not choose."""
        self.bystanders: Bystanders | None = None
        self.withdrawn: set[Address] = set()
        self.exposure: Counter[Address] = Counter()
        self.domain = domain
        self._skipped: dict[Address, tuple[Address, ...]] = {}
        self._old_cards: dict[Address, ItemCard] = {}
        """Of items that the last barrier gave new users."""
        self.states: States | None = None
        self.ahead: Callable[[Address], ItemProfile | None] | None = None
        """Gives an item's profile before the barrier that will publish it."""
        self._profiles: dict[Address, Profile | Payload] = {}
        self._memories: dict[Address, tuple[Note, ...]] = {}
        self._due: dict[Address, Profile] = {}
        """Profiles that this process built, until their barrier; `_unread` has them after it."""
        self._unread: dict[Address, Profile] = {}
        self._profiled: set[Address] = set()
        self._noted: set[Address] = set()
        """With `_profiled`, those of whom `states` has anything."""
        self._remembered: tuple[object, Memo[Address, Any]] | None = None
        self._read_profiles = Memo(self._profile)
        self._counts = Memo[Address, int](lambda item: self.edges.standing(item)[0], MOST_COUNTS)
        self.count = self._counts.__getitem__
        """How many users are known to have an item."""
        self._read_memories = Memo(self._memory, FEW_CACHED)
        self._cards, self._adjacent = Memo(self._card), Memo(self.edges.of, FEW_CACHED)
        self.profile = self._read_profiles.__getitem__
        self.memory = self._read_memories.__getitem__
        self.card, self.interactions = self._cards.__getitem__, self._adjacent.__getitem__
        self._derived: dict[Any, Any] = {}
        self._lasting: dict[Any, Any] = {}
        self._links: dict[tuple[Address, str, bool], dict[Address, float]] = {}
        self._others: dict[Address, None] = {}
        """Agents that are neither users nor items, in the order in which they joined."""
        self.view = cast(World, WorldView(self))

    def join(self, interactions: Iterable[Interaction], round: int) -> None:
        """Adds edges, each user's in order of time: that order is the user's history."""
        block, edges = self.edges.add(interactions, round), self.edges
        if self._adjacent or self._cards or self._counts or self._remembered:
            ends = (edges.users, block.user), (edges.items, block.item)
            joined = [side.addresses[at] for side, places in ends for at in set(places.tolist())]
            self._old_cards = {each: self._cards[each] for each in joined if each in self._cards}
            _drop(joined, self._adjacent, self._cards, self._counts)
            self._outdate(joined)
        self.profile_bystanders(self.bystanders)
        self._derived.clear()

    def profile_bystanders(self, bystanders: Bystanders | None) -> None:
        """From now on, and anew from the histories as they now are."""
        if rule := self.bystanders or bystanders:
            _drop(list(filter(rule.include, self._read_profiles)), self._read_profiles)
        self.bystanders = bystanders

    def pass_over(self, user: Address, items: Iterable[Address]) -> None:
        """The user was offered these, and did not take them."""
        self._skipped[user] = (*self._skipped.get(user, ()), *items)[-MOST_PASSED_OVER:]

    def link(self, links: Iterable[Link]) -> None:
        """Adds other edges. An item that only a link names is not yet on offer."""
        for source, target, kind, weight in links:
            self.introduce(end for end in (source, target) if not end.is_item)
            self._links.setdefault((source, kind, False), {})[target] = weight
            self._links.setdefault((target, kind, True), {})[source] = weight
        self._derived.clear()

    def publish(
        self,
        profiles: Mapping[Address, Profile | Payload],
        memories: Mapping[Address, tuple[Note, ...]],
    ) -> None:
        self._profiles.update(profiles)
        self._memories.update(memories)
        self.forget(profiles, memories)

    def recall(self, user: Address, pick: Address | None, target: Address) -> None:
        self.recalled[user] = (*self.recalled.get(user, ()), (pick, target))

    def forget(self, profiles: Collection[Address], memories: Collection[Address]) -> None:
        """These have changed, and are to be read again."""
        self._profiled.update(profiles)
        self._noted.update(memories)
        _drop(profiles, self._read_profiles, self._unread)
        self._unread |= {each: self._due.pop(each) for each in profiles if each in self._due}
        _drop(memories, self._read_memories)
        self._outdate(chain(profiles, memories))

    def expect(self, agent: Address, profile: Profile) -> None:
        """The store will give this after the barrier, so need not be asked."""
        if len(self._due) < MOST_CACHED:
            self._due[agent] = slim(profile)

    def remembering(self, by: object, compute: Callable[[Address], T]) -> Memo[Address, T]:
        """What `by` makes of each item's state, which lasts until that changes."""
        if self._remembered is None or self._remembered[0] is not by:
            self._remembered = by, Memo(compute)
        self._remembered[1].compute = compute
        return self._remembered[1]

    def introduce(self, agents: Iterable[Address]) -> None:
        """Adds agents that have no interaction yet."""
        for agent in agents:
            if agent.is_item or agent.is_user:
                (self.edges.items if agent.is_item else self.edges.users).add(agent)
            else:
                self._others[agent] = None
        self._derived.clear()

    def withdraw(self, items: Iterable[Address]) -> None:
        self.withdrawn.update(items)
        self._derived.clear()

    def restore(self, items: Iterable[Address]) -> None:
        self.withdrawn.difference_update(items)
        self._derived.clear()

    def add_listings(self, items: Mapping[str, Item]) -> None:
        """Puts new items on offer, or replaces the listings of those that are."""
        if not isinstance(self.listings, ChainMap):
            self.listings = ChainMap({}, cast(dict[str, Item], self.listings))
        self.listings.update(items)
        self.introduce(listed := list(map(Address.item, items)))
        _drop(listed, self._cards, self._old_cards)
        self._outdate(listed)
        self._lasting.clear()

    def amend(self, interactions: Sequence[Interaction]) -> None:
        """Gives edges that a loop added another rating and review."""
        self.edges.amend(interactions)
        ends = [end for each in interactions for end in (each.user, each.item)]
        _drop(ends, self._adjacent, self._cards)
        self._outdate(ends)
        self._derived.clear()

    def unused_id(self, stem: str) -> str:
        id = stem
        while id in self.reserved or self.knows(Address.item(id)):
            id += "+"
        return id

    def knows(self, address: Address) -> bool:
        return (
            address in self.edges.items.places
            or address in self.edges.users.places
            or address in self._others
            or (address.is_item and address.id in self.listings)
            or address in self.unlisted
        )

    def strangers(self, agents: Iterable[Address]) -> list[Address]:
        rest = filterfalse(self.edges.items.places.__contains__, agents)
        rest = filterfalse(self.edges.users.places.__contains__, rest)
        return list(filterfalse(self.knows, rest))

    def agents(self, kind: str) -> Sequence[Address]:
        if ("agents", kind) not in self._derived:
            sides = {"user": self.edges.users.addresses, "item": self.edges.items.addresses}
            found = sides.get(kind, (each for each in self._others if each.kind == kind))
            self._derived["agents", kind] = tuple(found)
        return cast(Sequence[Address], self._derived["agents", kind])

    @property
    def graph(self) -> "nx.Graph[Address]":
        """Made for those who ask. A pair has one edge, whose `links` lists all of its links."""
        if "graph" not in self._derived:
            import networkx as nx

            graph: nx.Graph[Address] = nx.Graph()
            for agents in (self.agents("user"), self.agents("item"), self._others):
                graph.add_nodes_from((agent, {"kind": agent.kind}) for agent in agents)
            for block in self.edges.blocks:
                graph.add_edges_from(self.edges.listed(block))
            for link in self.links():
                ends = link.source, link.target
                graph.add_nodes_from((end, {"kind": end.kind}) for end in ends)
                edge = {"kind": link.kind, "weight": link.weight, **graph.get_edge_data(*ends, {})}
                graph.add_edges_from([(*ends, edge | {"links": (*edge.get("links", ()), link)})])
            self._derived["graph"] = nx.freeze(graph)
        return cast("nx.Graph[Address]", self._derived["graph"])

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

    def item(self, address: Address) -> ItemState:
        profile = cast(ItemProfile | None, self.profile(address))
        return ItemState(address, self.card(address), profile, self.memory(address))

    def user(self, address: Address) -> UserState:
        return UserState(
            address,
            _History(self.interactions(address), self.card),
            cast(UserProfile | None, self.profile(address)),
            self.memory(address),
            tuple([self._recollect(address, *each) for each in self.recalled.get(address, ())]),
            self._passed_over(address),
        )

    def listing(self, address: Address) -> Item:
        return self.listings.get(address.id) or Item(id=address.id)

    def dossier(self, address: Address) -> Dossier:
        listing, reviews, ratings = self.listing(address), list[str](), list[float]()
        given = listing.rating is not None and listing.rating_count is not None
        # One user's review or rating would tell that the item has a known user.
        if self.count(address) > 1:
            edges = self.edges.of(address)
            reviews, ratings = edges.reviews(), edges.ratings()
        return Dossier.model_construct(
            item=listing,
            card=self.card(address),
            reviews=tuple(reviews),
            phrases=(*self.domain.route(listing), *self.domain.scan(listing, reviews)),
            rating_count=(listing.rating_count or 0) if given else len(ratings),
        )

    def _profile(self, address: Address) -> Profile | Payload | None:
        if self.ahead and (profile := self.ahead(address)):
            return profile
        if self.bystanders and self.bystanders.include(address):
            if not (edges := self.interactions(address)):
                return None
            history, passed = _History(edges, self.card), self._passed_over(address)
            return self.bystanders.profile(UserState(address, history, passed_over=passed))
        if address not in self._profiled:
            return None
        held = self._unread.pop(address, None) or self._profiles.get(address)
        return held or (self.states.profile(address) if self.states else None)

    def _memory(self, address: Address) -> tuple[Note, ...]:
        if address not in self._noted:
            return ()
        return self._memories.get(address) or (self.states.memory(address) if self.states else ())

    def _card(self, address: Address) -> ItemCard:
        listing, (count, mean) = self.listing(address), self.edges.standing(address)
        count, rating = max(count, 1), mean if listing.rating is None else listing.rating
        if old := self._old_cards.pop(address, None):
            return slim(old.model_copy(update={"count": count, "rating": rating}))
        return slim(self.domain.card(listing, count, rating))

    def _outdate(self, agents: Iterable[Address]) -> None:
        if self._remembered:
            _drop(agents, self._remembered[1])

    def _passed_over(self, user: Address) -> tuple[ItemCard, ...]:
        shown = self._skipped.get(user, ())
        if not (shown or self.exposures):
            return ()
        edges = self.interactions(user)
        if self.exposures and edges:
            # Not at the last known time itself, which a held-out choice may share.
            shown = (*self.exposures(user, edges.details(len(edges) - 1)[0]), *shown)
        return tuple([self.card(item) for item in shown[-MOST_PASSED_OVER:] if item not in edges])

    def _recollect(self, user: Address, pick: Address | None, target: Address) -> Recollection:
        return Recollection(
            pick=self.card(pick) if pick else None,
            target=self.card(target),
            target_profile=cast(ItemProfile | None, self.profile(target)),
            hit=pick == target,
            rating=self.interactions(user).rated.get(target),
        )


class WorldView:
    """A `World`: what stages may read of a `GraphWorld`, and nothing that changes it."""

    def __init__(self, world: GraphWorld) -> None:
        self._world = world
        self.agents, self.user, self.item = world.agents, world.user, world.item
        self.linked, self.derived, self.unused_id = world.linked, world.derived, world.unused_id

    @property
    def seed(self) -> int:
        return self._world.seed

    @property
    def listings(self) -> Mapping[str, Item]:
        return MappingProxyType(self._world.listings)

    @property
    def graph(self) -> "nx.Graph[Address]":
        return self._world.graph

    @property
    def withdrawn(self) -> Set[Address]:
        return self.derived(_withdrawn)

    @property
    def exposure(self) -> Mapping[Address, int]:
        return MappingProxyType(self._world.exposure)

    def interactions(self, address: Address) -> Adjacent:
        return self._world.interactions(address)


def _drop(agents: Iterable[Address], *caches: dict[Address, Any]) -> None:
    for cache in caches:
        for agent in agents if cache else ():
            cache.pop(agent, None)


def _withdrawn(world: World) -> frozenset[Address]:
    return frozenset(cast(WorldView, world)._world.withdrawn)


def profile_of(world: World, item: Address) -> ItemProfile | None:
    """`world.item(item).profile`, without reading the item's memory."""
    return cast(ItemProfile | None, cast(WorldView, world)._world.profile(item))


def card_of(world: World, item: Address) -> ItemCard:
    """`world.item(item).card`, likewise."""
    return cast(WorldView, world)._world.card(item)


def roster_of(world: World) -> object:
    return cast(WorldView, world)._world.roster


def edges_of(world: World) -> Edges:
    """The arrays behind a view, for the shipped stages that work on many edges at once."""
    return cast(WorldView, world)._world.edges


class _History(Sequence[Experience]):
    """A user's edges in order. Entries are made when read, since most readers want a few."""

    def __init__(self, edges: Adjacent, card: Callable[[Address], ItemCard]) -> None:
        self._edges, self._card = edges, card

    def __len__(self) -> int:
        return len(self._edges)

    @overload
    def __getitem__(self, at: int) -> Experience: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[Experience]: ...
    def __getitem__(self, at: int | slice) -> Experience | Sequence[Experience]:
        if not isinstance(at, slice):
            return self._entry(range(len(self._edges))[at])
        items, details = self._edges.ends[at], self._edges.columns(at)
        return list(map(Experience, items, map(self._card, items), *details))

    def items(self) -> Sequence[Address]:
        return self._edges.ends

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
    if isinstance(history, _History):
        return history.liked(count)
    return [seen.card for seen in history[: -count - 1 : -1] if not is_low(seen.rating)]


def items_in(history: Sequence[Experience]) -> Sequence[Address]:
    return history.items() if isinstance(history, _History) else [seen.item for seen in history]


def ratings_in(history: Sequence[Experience]) -> Mapping[Address, float]:
    if isinstance(history, _History):
        return history.rated()
    return {s.item: s.rating for s in history if s.rating is not None and s.rating == s.rating}
