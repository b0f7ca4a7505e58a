"""Takes a closed loop's measures, as each round ends."""

import inspect
import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from statistics import fmean
from typing import Any

from harp.agents.guards import stage_errors
from harp.agents.visits.loop import Loop, RoundView, as_figure
from harp.experiments.config import registry
from harp.experiments.config.metrics import label
from harp.experiments.config.recommender import takes
from harp.experiments.environments import measures
from harp.experiments.environments.closed_loop import ClosedLoop
from harp.experiments.environments.measures import RECENT, entropy, gini, homogeneity, satisfaction
from harp.experiments.environments.users.simulator import UserSimulator
from harp.experiments.environments.users.truth import Truth, truth_in
from harp.protocols import Address, Event, InputError
from harp.protocols.base import is_shipped
from harp.protocols.events import Step

Figures = dict[str, float | None]
"""By measure. `None` is undefined in this round."""


class RoundMeasures:
    """A mean over people is over all of them, so that those who left or stayed away count."""

    def __init__(
        self, data: ClosedLoop, loop: Loop, people: UserSimulator, own: Sequence[str]
    ) -> None:
        self._loop, self._world, self._people = loop, loop.world, people
        self._has_links = data.dataset.links is not None
        self._head = measures.head_of(
            {item: loop.world.count(item) for item in data.split.catalogue}
        )
        self._sellers: dict[Address, str] = {}
        self._own = _own_measures(own)

    def read(self, steps: Sequence[Step]) -> tuple[Figures, bytes]:
        """The round's figures, and each visitor's entropy."""
        loop = self._loop
        took: defaultdict[Address, list[Event]] = defaultdict(list)
        for step in steps:
            took[step.user] += step.took
        interests = {user: self._interests(user, took.get(user, ())) for user in loop.everyone}
        entropies = {user: entropy(counts) for user, counts in interests.items()}
        exposure = self._world.exposure.copy()
        exposure.update([e.item for e in loop.events if e.kind == "shown" and e.item])
        catalogue = len({*self._world.agents("item"), *exposure})
        unseen = catalogue - len(exposure)
        shown = [item for step in steps for item in step.shown]
        slates = [step for step in steps if step.is_slate]
        left = {event.agent for event in loop.events if event.kind == "left"} | loop.acts.left
        figures: Figures = {
            "acceptance": _share(sum(step.is_accepted for step in slates), len(slates)),
            "coverage": len(exposure) / catalogue,
            "gini": gini([*exposure.values(), *[0] * unseen]) if exposure else None,
            "long_tail": _share(sum(item not in self._head for item in shown), len(shown)),
            "entropy": math.fsum(entropies.values()) / len(entropies),
            "homogeneity": homogeneity(list(interests.values())),
            "satisfaction": math.fsum(map(satisfaction, took.values())) / len(loop.everyone),
            "retention": len(loop.everyone.keys() - left) / len(loop.everyone),
            "repeats": _share(sum(map(self._repeats, steps)), len(shown)),
        }
        if not loop.environment.has_user_model:
            del figures["satisfaction"]  # nothing says what its people like
        elif truth := self._people.past.derived(truth_in):
            figures["regret"] = self._regret(truth, steps)
        if self._has_links or loop.tips.were_sent:
            tipped = [any(e.source.startswith("tip") for e in each) for each in took.values()]
            figures["tipped"] = sum(tipped) / len(loop.everyone)
        figures |= self._of_sellers(exposure)
        figures |= self._of_own_functions(steps)
        figures |= self._of_environment(figures)
        rounded = {
            name: None if x is None else round(x, measures.DECIMALS) for name, x in figures.items()
        }
        of_visitors = {
            user.id: round(entropies[user], 4) for user in sorted({*loop.visitors, *took})
        }
        return rounded, json.dumps(of_visitors).encode()

    def _interests(self, user: Address, took: Sequence[Event]) -> Counter[str]:
        items = [*self._world.interactions(user).ends[-RECENT:], *(e.item for e in took if e.item)]
        return Counter([c for item in items[-RECENT:] for c in self._world.card(item).categories])

    def _repeats(self, step: Step) -> int:
        return len(self._people.passed_over(step.user) & set(step.shown))

    def _regret(self, truth: Truth, steps: Sequence[Step]) -> float:
        """The best true utility that a user could have been offered, less the best that it was.

        One who has left, stays away, or gets an empty slate, is as if offered the worst.
        """
        world, lookalikes = self._world, self._people.lookalikes
        on_offer = [item for item in world.agents("item") if item not in world.withdrawn]
        places = {item: place for place, item in enumerate(on_offer)}
        rows, new = truth.rows(on_offer), [item for item in on_offer if item in lookalikes]
        offered: defaultdict[Address, list[Address]] = defaultdict(list)
        for step in steps:
            offered[step.user] += step.shown
        regrets = []
        for user in self._loop.everyone:
            true_utility = partial(truth.of_items, self._people.model_of(user))
            utilities = truth.utilities(self._people.model_of(user), rows)
            utilities[[places[item] for item in new]] = lookalikes.judge(new, true_utility)
            worst = float(utilities.min(initial=0))
            utilities[[places[item] for item in world.interactions(user) if item in places]] = worst
            best = max([worst, *(lookalikes.judge(offered[user], true_utility) or ())])
            regrets.append(float(utilities.max(initial=best) - best))
        return fmean(regrets)

    def _of_sellers(self, exposure: Counter[Address]) -> Figures:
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

    def _of_own_functions(self, steps: Sequence[Step]) -> Figures:
        figures = {}
        for name, function in self._own.items():
            with stage_errors("loop.measures", function, f"round {self._loop.number} of the loop"):
                if _takes_slates(function):
                    slates = [slate for step in steps for slate in measures.slates_of(step)]
                    figures[name] = as_figure(function(slates, self._world.view))
                else:
                    figures[name] = as_figure(function(RoundView(self._loop, may_change=False)))
        return figures

    def _of_environment(self, others: Mapping[str, object]) -> Figures:
        figures = self._loop.measure()
        if taken := sorted(figures.keys() & {*others, *measures.NOT_MEASURES}):
            raise InputError(
                f"Two measures are called {taken[0]}. Give that of the environment "
                f"{type(self._loop.environment).__name__} another name."
            )
        return figures


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _takes_slates(function: Callable[..., Any]) -> bool:
    """As opposed to a `Round`. Where it could take either, its first parameter's name tells."""
    if takes(function, 1) and takes(function, 2):
        with suppress(ValueError):  # compiled code need not have a signature
            return next(iter(inspect.signature(function).parameters)) != "round"
    return takes(function, 2)


def _own_measures(names: Sequence[str]) -> dict[str, Callable[..., Any]]:
    found: dict[str, Callable[..., Any]] = {}
    taken = {*measures.MEASURES, *measures.MORE_MEASURES, *measures.NOT_MEASURES}
    for name in names:
        function = registry.find("metrics", name) if ":" in name else None
        if not callable(function):
            raise InputError(
                "loop.measures takes functions of (round) or of (slates, world), as FILE.py:NAME, "
                f"not {name!r}."
            )
        if label(name) in found or (label(name) in taken and not is_shipped(function)):
            raise InputError(f"Two measures are called {label(name)}. Give yours another name.")
        found[label(name)] = function
    return found
