"""Takes a closed loop's measures, as each round ends."""

import json
import math
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean

from harp.agents.guards import InvalidOutput, stage_errors
from harp.experiments.config import registry
from harp.experiments.config.metrics import label
from harp.experiments.environments import measures
from harp.experiments.environments.closed_loop import ClosedLoop
from harp.experiments.environments.measures import RECENT, Slate, entropy, gini
from harp.experiments.environments.users.people import People
from harp.experiments.environments.users.truth import Truth, truth_in
from harp.graph.world import GraphWorld
from harp.protocols import Address, InputError, World
from harp.protocols.base import is_shipped

Measure = Callable[[Sequence[Slate], World], float]
"""Given a round's slates, and the world as the round began."""


class Gauge:
    def __init__(
        self, environment: ClosedLoop, world: GraphWorld, people: People, own: Sequence[str]
    ) -> None:
        self._world, self._people, self._users = world, people, environment.users
        self._has_links = environment.dataset.links is not None
        self._head = measures.head_of({i.id: world.count(i) for i in environment.split.catalogue})
        self._sellers: dict[Address, str] = {}
        self._own = _own_measures(own)

    def read(self, slates: Sequence[Slate]) -> tuple[dict[str, float], bytes]:
        """The figures, and each user's entropy. Those who left keep their place in every mean."""
        world, everyone = self._world, len(self._users)
        taken = {slate.user: slate.accepted for slate in slates}
        interests = {user.id: self._interests(user, taken.get(user.id)) for user in self._users}
        exposure = world.exposure + Counter(Address.item(i) for s in slates for i in s.items)
        accepted = sum(slate.accepted in slate.items for slate in slates)
        figures = measures.measure(
            [slate.items for slate in slates],
            accepted=accepted,
            exposure=exposure,
            catalogue=len({*world.agents("item"), *exposure}),
            head=self._head,
            interests=list(interests.values()),
        )
        figures["satisfaction"] = math.fsum(slate.satisfaction for slate in slates) / everyone
        figures["retention"] = sum(not slate.left for slate in slates) / everyone
        if truth := self._people.past.derived(truth_in):
            figures["regret"] = self._regret(truth, slates)
        if self._has_links:
            figures["tipped"] = (sum(map(bool, taken.values())) - accepted) / everyone
        figures |= self._of_sellers(exposure)
        for name, function in self._own.items():
            with stage_errors("loop.measures", function, "a round's slates"):
                value = function(list(slates), world.view)
                if not (hasattr(value, "__float__") and math.isfinite(value)):
                    raise InvalidOutput(f"{value!r:.60} instead of a finite number")
                figures[name] = float(value)
        entropies = {user: round(entropy(interests[user]), 4) for user in taken}
        return {name: round(x, 5) for name, x in figures.items()}, json.dumps(entropies).encode()

    def _interests(self, user: Address, taken: str | None) -> Counter[str]:
        items = [
            *self._world.interactions(user).ends[-RECENT:],
            *([Address.item(taken)] if taken else []),
        ]
        return Counter([c for item in items[-RECENT:] for c in self._world.card(item).categories])

    def _regret(self, truth: Truth, slates: Sequence[Slate]) -> float:
        """The best true utility that a user could have been offered, less the best that it was.

        One who has left, or gets an empty slate, is as if offered the worst.
        """
        world, original = self._world, self._people.original
        on_offer = [item for item in world.agents("item") if item not in world.withdrawn]
        places = {item: place for place, item in enumerate(on_offer)}
        rows, regrets = truth.rows(list(map(original, on_offer))), []
        offered = {slate.user: slate.items for slate in slates}
        for user in self._users:
            utilities = truth.utilities(user, rows)
            worst = float(utilities.min(initial=0))
            utilities[[places[item] for item in world.interactions(user) if item in places]] = worst
            shown = truth.rows([original(Address.item(item)) for item in offered.get(user.id, ())])
            best = truth.utilities(user, shown).max(initial=worst)
            regrets.append(float(utilities.max(initial=best) - best))
        return fmean(regrets or [0])

    def _of_sellers(self, exposure: Counter[Address]) -> dict[str, float]:
        world = self._world
        for item in world.agents("item")[len(self._sellers) :]:
            self._sellers[item] = world.listing(item).seller
        if not any(self._sellers.values()):
            return {}
        places: Counter[str] = Counter()
        for item, seller in self._sellers.items():
            places[seller] += exposure[item]
        del places[""]
        staying = {seller for item, seller in self._sellers.items() if item not in world.withdrawn}
        return {"seller_gini": gini(places.values()), "sellers": len(staying - {""}) / len(places)}


def _own_measures(names: Sequence[str]) -> dict[str, Measure]:
    found: dict[str, Measure] = {}
    taken = {*measures.MEASURES, *measures.MORE_MEASURES, *measures.NOT_MEASURES}
    for name in names:
        if not callable(function := registry.find("metrics", name) if ":" in name else None):
            raise InputError(
                f"loop.measures takes functions of (slates, world), as FILE.py:NAME, not {name!r}."
            )
        if label(name) in found or (label(name) in taken and not is_shipped(function)):
            raise InputError(f"Two measures are called {label(name)}. Give yours another name.")
        found[label(name)] = function
    return found
