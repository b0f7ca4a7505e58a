"""The population's shared state: its graph, and each agent's profile and memory."""

from collections import ChainMap, Counter
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence, Set
from functools import cached_property, partial
from itertools import chain, filterfalse
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from cachebox import LRUCache

from harp.graph.cards import Cards, Reader
from harp.graph.edges import Adjacent, Edges
from harp.graph.history import History
from harp.graph.states import FEW_CACHED, MOST_CACHED, Memories, Profiles, Source, States, drop
from harp.protocols import (
    Address,
    AgentState,
    Artifact,
    Dossier,
    Interaction,
    Item,
    ItemCard,
    ItemProfile,
    ItemState,
    Link,
    Payload,
    Profile,
    Recollection,
    UserProfile,
    UserState,
    World,
)
from harp.protocols.state import State

if TYPE_CHECKING:
    import networkx as nx

T = TypeVar("T")

FRIEND, SELLS = "friend", "sells"
MOST_PASSED_OVER = 50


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
        self.hide_passed = 0
        self.accounts: set[Address] = set()
        """Users that an agent added, with no person behind them."""
        self.recalled: dict[Address, tuple[tuple[Address | None, Address], ...]] = {}
        """Each user's picks and targets, in the cases whose outcomes it was told."""
        self.exposures: Callable[[Address, int], Sequence[Address]] | None = None
        """What the data says that a user was shown before a time, and did not choose."""
        self.bystanders: Bystanders | None = None
        self.withdrawn: set[Address] = set()
        self.exposure: Counter[Address] = Counter()
        self.sold: Counter[Address] = Counter()
        self.domain = domain
        self.states = States()
        self.ahead: Callable[[Address], ItemProfile | None] | None = None
        """Gives an item's profile before the barrier that will publish it."""
        self.count, self.memory = self.edges.count, self.states.memory
        self._skipped: dict[Address, tuple[Address, ...]] = {}
        self._cards = Cards(domain)
        self._adjacent: LRUCache[Address, Adjacent] = LRUCache(FEW_CACHED)
        self._unbuilt: LRUCache[Address, Profile] = LRUCache(MOST_CACHED)
        """The profiles that `ahead` and `bystanders` gave."""
        self._remembered: LRUCache[Address, Any] = LRUCache(MOST_CACHED)
        self._remembered_by: object = None
        self._derived: dict[Any, Any] = {}
        self._lasting: dict[Any, Any] = {}
        self._links: dict[tuple[Address, str, bool], dict[Address, float]] = {}
        self._others: dict[Address, None] = {}
        """Agents that are neither users nor items, in the order in which they joined."""
        self.view = cast(World, WorldView(self))

    def join(self, interactions: Iterable[Interaction], round: int) -> None:
        """Adds edges, each user's in order of time: that order is the user's history."""
        block, edges = self.edges.add(interactions, round), self.edges
        ends = (edges.users, block.user), (edges.items, block.item)
        self._refresh([side.addresses[at] for side, places in ends for at in set(places.tolist())])

    def profile_bystanders(self, bystanders: Bystanders | None) -> None:
        """From now on, and anew from the histories as they now are."""
        self.bystanders = bystanders
        self._unbuilt.clear()

    def pass_over(self, user: Address, items: Iterable[Address]) -> None:
        """The user was offered these, and did not take them."""
        self._skipped[user] = (*self._skipped.get(user, ()), *items)[-MOST_PASSED_OVER:]

    def used_up(self, user: Address) -> Collection[Address]:
        return () if self.edges.repeats else self.interactions(user).positions

    def hidden_from(self, user: Address) -> Sequence[Address]:
        """The items that it last passed over, which are not to be retrieved for it."""
        return self._skipped.get(user, ())[-self.hide_passed :] if self.hide_passed else ()

    def link(self, links: Iterable[Link]) -> None:
        """Adds other edges. An item that only a link names is not yet on offer."""
        for source, target, kind, weight in links:
            self.introduce(end for end in (source, target) if not end.is_item)
            self._links.setdefault((source, kind, False), {})[target] = weight
            self._links.setdefault((target, kind, True), {})[source] = weight
        self._derived.clear()

    def publish(self, profiles: Profiles, memories: Memories) -> None:
        """New profiles and memories, which no store has."""
        self.states.hold(profiles, memories)
        drop(chain(profiles, memories), self._remembered)

    def read_from(
        self, source: Source | None, built: Collection[Address], written: Collection[Address]
    ) -> None:
        """These agents have a new profile in `source`, and these a new note."""
        self.states.move_on(source, built, written)
        drop(chain(built, written), self._remembered)

    def recall(self, user: Address, pick: Address | None, target: Address) -> None:
        self.recalled[user] = (*self.recalled.get(user, ()), (pick, target))

    def remembered(self, by: object) -> LRUCache[Address, Any]:
        """A place for what `by` makes of each item's state, which lasts until that changes."""
        if self._remembered_by is not by:
            self._remembered_by, self._remembered = by, LRUCache(MOST_CACHED)
        return self._remembered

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
        self._cards.relist(listed)
        drop(listed, self._remembered)
        self._lasting.clear()

    def amend(self, interactions: Sequence[Interaction]) -> None:
        """Gives edges that a loop added another rating and review."""
        self.edges.amend(interactions)
        self._refresh([end for each in interactions for end in (each.user, each.item)])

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

    def interactions(self, address: Address) -> Adjacent:
        edges: Adjacent | None = self._adjacent.get(address)
        if edges is None:
            edges = self._adjacent[address] = self.edges.of(address)
        return edges

    def card(self, item: Address) -> ItemCard:
        card: ItemCard | None = self._cards.in_use.get(item)
        return card or self._cards.make(item, self.listing(item), *self.edges.standing(item))

    def profile(self, address: Address) -> Profile | Payload | None:
        if self.ahead and address.is_item:
            return self._made(address, self.ahead) or self.states.profile(address)
        if self.bystanders and self.bystanders.include(address):
            return self._made(address, self._by_rule)
        return self.states.profile(address)

    def item(self, address: Address) -> ItemState:
        profile = cast(ItemProfile | None, self.profile(address))
        return ItemState(address, self.card(address), profile, self.memory(address))

    def user(self, address: Address) -> UserState:
        return UserState(
            address,
            History(self.interactions(address), self.card),
            cast(UserProfile | None, self.profile(address)),
            self.memory(address),
            tuple([self._recollect(address, *each) for each in self.recalled.get(address, ())]),
            _Lazy(partial(self._passed_over, address)),
        )

    def listing(self, address: Address) -> Item:
        return self.listings.get(address.id) or Item(id=address.id)

    def dossier(self, address: Address) -> Dossier:
        listing, reviews, ratings = self.listing(address), [], []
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

    def _made(self, agent: Address, make: Callable[[Address], Profile | None]) -> Profile | None:
        profile: Profile | None = self._unbuilt.get(agent)
        if profile is None and (profile := make(agent)):
            self._unbuilt[agent] = profile
        return profile

    def _by_rule(self, user: Address) -> UserProfile | None:
        edges = self.interactions(user)
        if not (edges and self.bystanders):
            return None
        history, passed = History(edges, self.card), self._passed_over(user)
        return self.bystanders.profile(UserState(user, history, passed_over=passed))

    def _refresh(self, agents: Sequence[Address]) -> None:
        """Their edges have changed."""
        drop(agents, self._cards.in_use)
        drop(agents, self._adjacent)
        drop(agents, self._remembered)
        self._unbuilt.clear()
        self._derived.clear()

    def _passed_over(self, user: Address) -> tuple[ItemCard, ...]:
        shown = self._skipped.get(user, ())
        if not (shown or self.exposures):
            return ()
        edges = self.interactions(user)
        if self.exposures and edges:
            # Not at the last known time itself, which a held-out choice may share.
            shown = (*self.exposures(user, edges.details(edges.size - 1)[0]), *shown)
        return tuple([self.card(item) for item in shown[-MOST_PASSED_OVER:] if item not in edges])

    def _recollect(self, user: Address, pick: Address | None, target: Address) -> Recollection:
        edge = self.interactions(user).get(target)
        return Recollection(
            pick=self.card(pick) if pick else None,
            target=self.card(target),
            target_profile=cast(ItemProfile | None, self.profile(target)),
            hit=pick == target,
            rating=edge["rating"] if edge else None,
        )


class _Lazy(Sequence[ItemCard]):
    """Cards that few stages read, so they are found when one does."""

    def __init__(self, find: Callable[[], Sequence[ItemCard]]) -> None:
        self._find = find

    @cached_property
    def _cards(self) -> Sequence[ItemCard]:
        return self._find()

    def __eq__(self, other: object) -> bool:
        return self._cards == other

    def __len__(self) -> int:
        return len(self._cards)

    def __getitem__(self, at: Any) -> Any:
        return self._cards[at]


class WorldView:
    """A `World`: what stages may read of a `GraphWorld`, and nothing that changes it."""

    def __init__(self, world: GraphWorld) -> None:
        self._world = world
        self.agents, self.user, self.item = world.agents, world.user, world.item
        self.interactions, self.used_up = world.interactions, world.used_up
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

    @property
    def sold(self) -> Mapping[Address, int]:
        return MappingProxyType(self._world.sold)

    @property
    def repeats(self) -> bool:
        return self._world.edges.repeats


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
