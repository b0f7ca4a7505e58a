"""What a user model learns from, apart from the world that the recommender sees."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from harp.experiments.datasets.dataset import Dataset
from harp.experiments.environments.replay import Replay
from harp.graph.edges import Edges
from harp.graph.world import FRIEND, GraphWorld
from harp.protocols import Address, Interaction, Past, WarmupRecord, World

T = TypeVar("T")

_LAST_LEARNT: WeakKeyDictionary[Dataset, tuple[str, dict[Any, Any]]] = WeakKeyDictionary()
"""A study's variants meet the same users, who need be fitted only once for each seed."""


class RealPast:
    """A `Past`. With `everything`, no row of the log is held out of its world."""

    def __init__(
        self,
        environment: Replay,
        live: GraphWorld,
        everything: Iterable[Interaction] | None = None,
    ) -> None:
        self.data, self._live, self._everything = environment, live, everything
        self.dataset = environment.dataset
        self._derived: dict[Any, Any] = {}
        if everything is None:
            key = environment.deciding()
            if (last := _LAST_LEARNT.get(self.dataset)) and last[0] == key:
                self._derived = last[1]
            _LAST_LEARNT[self.dataset] = key, self._derived

    @cached_property
    def world(self) -> World:
        if self._everything is not None:
            return self._world_of(Edges(repeats=self.data.split.repeats), [self._everything])
        rounds = range(1, self.data.test_round)
        return self._world_of(self._first_edges(), map(self.data.split.warmup, rounds))

    @cached_property
    def before_warmup(self) -> World:
        return self._world_of(self._first_edges(), ())

    @cached_property
    def cases(self) -> Sequence[WarmupRecord]:
        return list(self.data.unranked(1)) if self.data.test_round > 1 else []

    @cached_property
    def exposures(self) -> Mapping[Address, Sequence[Address]]:
        found: dict[Address, list[Address]] = {}
        dataset, holds_out = self.dataset, self._everything is None
        if (rows := dataset.training_exposures() if holds_out else dataset.exposures) is not None:
            if holds_out:  # what was shown beside a test item is held out with it
                last = self.data.split.known_rows().groupby("user")["time"].max()
                rows = rows[rows["time"] <= rows["user"].map(last)]
            for user, item in rows[["user", "item"]].drop_duplicates().to_numpy().tolist():
                found.setdefault(Address.user(user), []).append(Address.item(item))
        return found

    def derived(self, compute: Callable[[Past], T]) -> T:
        if compute not in self._derived:
            self._derived[compute] = compute(self)
        return cast(T, self._derived[compute])

    def _first_edges(self) -> Edges:
        """The live world's first block, which never changes, so need not be copied."""
        live, edges = self._live.edges, Edges(repeats=self.data.split.repeats)
        edges.blocks = live.blocks[:1]
        first = edges.blocks[0]
        for side, of, used in (
            (edges.users, live.users, first.user),
            (edges.items, live.items, first.item),
        ):
            for address in of.addresses[: int(used.max(initial=-1)) + 1]:
                side.add(address)
        return edges

    def _world_of(self, edges: Edges, rounds: Iterable[Iterable[Interaction]]) -> World:
        world = GraphWorld(self.data.listings, self._live.domain, self._live.seed, edges)
        for round, interactions in enumerate(rounds, len(edges.blocks)):
            world.join(interactions, round)
        world.link(link for link in self._live.links() if link.kind == FRIEND)
        return world.view
