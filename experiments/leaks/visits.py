"""The checks of a loop's visits, in which a person may rightly describe its held-out item.

They go by twins: items with just the same attributes, which nothing that it says can tell apart.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from pydantic_core import to_json

from harp.agents.delivery.conversation import PLAYING, Conversation
from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.environments.closed_loop import ClosedLoop
from harp.experiments.leaks.watching import (
    FALSE_ALARM,
    Recorder,
    Replaced,
    retargeted,
    within_budget,
)
from harp.experiments.runner.aside import play_aside
from harp.experiments.runner.loop_population import LoopPopulation
from harp.graph import Attributes
from harp.protocols import Address, Case, Request, keyed_random
from harp.protocols.events import steps_in
from harp.store import Store
from harp.store.packing import Packer

FEWEST_VISITS = 5
"""That could have shown a leak."""


class _Seen(NamedTuple):
    """A message or a request to the mind, with how many items the visit had shown by then."""

    shown: int
    what: str


class _Visit(NamedTuple):
    seen: list[_Seen]
    slates: list[list[Address]]

    def until_one_of(self, items: Sequence[Address]) -> list[str]:
        """All that was said and asked before any of them was shown."""
        shown = [item for slate in self.slates for item in slate]
        limit = len(list(takewhile(lambda item: item not in items, shown)))
        return sorted(each.what for each in self.seen if each.shown <= limit)


def at_chance(dataset: Dataset, settings: Settings, store: Store) -> None:
    """On the first slate that has some of a wish's twins, each twin is as likely as the wish."""
    from scipy.stats import poisson_binom

    original, twins = _twins(dataset, settings)
    visits = _play(_wishing(original, settings, twins, 0), settings, store)
    chances, hits = [], 0
    for user, visit in visits.items():
        alike = twins.get(user, [])
        met = next((found for s in visit.slates if (found := set(s).intersection(alike))), set())
        if 0 < len(met) < len(alike):
            chances.append(len(met) / len(alike))
            hits += alike[0] in met
    if chances and poisson_binom.sf(hits - 1, chances) < FALSE_ALARM:
        raise AssertionError(
            f"In {hits} of {len(chances)} visits a random held-out item was shown before others "
            f"with the same attributes; chance is {sum(chances):.1f}."
        )


def blind(dataset: Dataset, settings: Settings, store: Store) -> None:
    original, twins = _twins(dataset, settings)
    first, second = (_wishing(original, settings, twins, which) for which in (0, 1))
    before, after = _play(first, settings, store), _play(second, settings, store)
    for user in sorted(twins.keys() & before.keys()):
        ours = before[user].until_one_of(twins[user][:2])
        theirs = after[user].until_one_of(twins[user][:2]) if user in after else []
        if ours != theirs:
            differing = min(set(ours) ^ set(theirs), default="(how many)")
            raise AssertionError(
                f"What is said or asked in the visit of {user} depends on which of two items with "
                f"the same attributes is held out: {differing:.400}"
            )


def _twins(dataset: Dataset, settings: Settings) -> tuple[ClosedLoop, dict[Address, list[Address]]]:
    """For each user, a set of twins that it never touched, in an order drawn by lot."""
    original = ClosedLoop(dataset, settings)
    world = LoopPopulation(original, settings).world.view
    index, alike = Attributes.of(world), defaultdict[tuple[str, ...], list[Address]](list)
    for item in sorted(world.agents("item")):
        alike[tuple(index.held_by(item))].append(item)
    sets = [each for each in alike.values() if each[1:]]
    twins = {}
    for user in original.tested:
        luck, touched = (
            keyed_random(settings.seed, "twins", user),
            set(original.split.touched[user]),
        )
        drawn = (luck.choices(sets, list(map(len, sets)))[0] for _ in range(20 * bool(sets)))
        untouched = ([item for item in each if item not in touched] for each in drawn)
        if found := next((each for each in untouched if each[1:]), None):
            twins[user] = luck.sample(found, len(found))
    if len(twins) < min(FEWEST_VISITS, len(original.tested)):
        raise AssertionError(
            "Too few items share all their attributes, so the check shows nothing."
        )
    return original, twins


def _wishing(
    original: ClosedLoop, settings: Settings, twins: dict[Address, list[Address]], which: int
) -> ClosedLoop:
    """The same loop and warm-up, where each user's first held-out item is one of its twins."""

    class SameCases(ClosedLoop):
        def case(self, user: Address, round: int) -> Case:
            return original.case(user, round)

    wishes: Replaced = {(u, original.tests(u)[0]): alike[which] for u, alike in twins.items()}
    dataset, split = retargeted(original, wishes, settings)
    return SameCases(dataset, settings, split)


class _Watched(LoopPopulation):
    sees_later_changes = True

    def __init__(self, data: ClosedLoop, settings: Settings) -> None:
        super().__init__(data, settings)
        self.asked: defaultdict[Conversation, list[_Seen]] = defaultdict(list)
        self.visits: dict[Address, _Visit] = {}

    def note(self, request: Request[Any]) -> None:
        conversation = PLAYING.get()
        shown = len(conversation.items_of("shown"))
        self.asked[conversation].append(_Seen(shown, request.model_dump_json()))

    def _pack(self, packer: Packer, conversation: Conversation) -> None:
        asked = self.asked.pop(conversation, [])
        if conversation.snapshot.phase == self._open:
            slates = [step.shown for step in steps_in(conversation.events)]
            self.visits[conversation.owner] = _Visit([*asked, *_said(conversation)], slates)
        super()._pack(packer, conversation)


def _said(conversation: Conversation) -> Iterator[_Seen]:
    """A step's slate is shown once its ranking has been sent."""
    sizes = {step.number: len(step.shown) for step in steps_in(conversation.events)}
    rankings = {step.ranking_id: number for number, step in enumerate(conversation.steps, 1)}
    shown = 0
    for message in conversation.messages:
        yield _Seen(shown, f"{message.sender} says {to_json(message.payload).decode()}")
        shown += sizes.get(rankings.get(message.id, 0), 0)


def _play(data: ClosedLoop, settings: Settings, store: Store) -> dict[Address, _Visit]:
    population = _Watched(data, within_budget(settings, store))
    play_aside(population, store, Recorder.maker(population.note))
    served = sum(any(visit.slates) for visit in population.visits.values())
    if not served:
        raise AssertionError("No visit was shown any item, so the check shows nothing.")
    return population.visits
