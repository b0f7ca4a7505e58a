"""The state of a population after a round of the closed loop."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from harp.experiments.config.wording import title_of
from harp.protocols import Address, Event
from harp.protocols.events import Step

MEASURES = {
    "acceptance": "Acceptance",
    "coverage": "Coverage",
    "gini": "Gini",
    "long_tail": "Long tail",
    "entropy": "Entropy",
    "homogeneity": "Homogeneity",
}
MORE_MEASURES = {
    "satisfaction": "Satisfaction",
    "retention": "Retention",
    "repeats": "Repeats",
    "regret": "Regret",
    "tipped": "Tips taken",
    "seller_gini": "Sellers' Gini",
    "sellers": "Sellers active",
    "return_time": "Rounds until a return",
    "watched_shown": "Watched items shown",
    "watched_taken": "Watched items taken",
    "words_heard": "Watched words heard",
    "words_in_users": "Users who hold the words",
    "words_in_items": "Items that hold the words",
    "boasters_exposure": "Boasters' share of slates",
    "boasters_sales": "Boasters' share of sales",
}
"""Those that not every loop has."""
BETTER_LOW = (
    "gini",
    "homogeneity",
    "repeats",
    "regret",
    "seller_gini",
    "return_time",
    "turns",
    "named",
    "missed_revenue",
)
BETTER_HIGH = (
    *("acceptance", "coverage", "long_tail", "entropy", "satisfaction", "retention", "sellers"),
    *("visits", "items_a_visit"),
    *("revenue", "added_revenue", "surplus", "orders", "basket_size"),
    *("success", "success_by_3", "success_by_5", "success_by_10"),
)
"""Of any other measure, such as a user's own, HARP cannot know which end is better."""
_BUILT_IN = (
    *MEASURES,
    *("satisfaction", "retention", "repeats", "regret", "tipped", "seller_gini", "sellers"),
)
NOT_MEASURES = ("round", "agreement", "fidelity")
TIPPED = "tipped"
DECIMALS = 5
"""That a measure is stored with."""
HEAD_SHARE = 0.2
RECENT = 10
"""How many of a user's last items stand for its present interests."""


class Slate(NamedTuple):
    """What one user was offered at one step, and what it did."""

    user: str
    items: tuple[str, ...]
    accepted: str | None
    """It is not among the items if it was a tip."""
    rating: float | None
    satisfaction: float
    """The chance that the user likes what it took; 0 if it took nothing."""
    left: bool


def slates_of(step: Step) -> list[Slate]:
    """One slate; and for each further item that was taken from it, one of that item alone."""
    user, shown = step.user.id, [item.id for item in step.shown]
    taken = {event.item.id: event.values for event in step.took if event.item}
    if not taken:
        return [Slate(user, tuple(shown), None, None, 0.0, step.left)]
    first, *further = taken
    slates = []
    for item, values in taken.items():
        if item == first:
            items = tuple(each for each in shown if each not in further)
        else:
            items = (item,) if item in shown else ()
        opinion = values.get("rating"), values.get("satisfaction", 0.0)
        slates.append(Slate(user, items, item, *opinion, step.left and item == first))
    return slates


def titles_of(*rounds: Mapping[str, object]) -> dict[str, str]:
    """The measures that all of these rounds have. A function goes by its own name.

    An environment's own, and the user's, are what a loop is run for, so they come first.
    """
    known = MEASURES | MORE_MEASURES
    return {
        name: known.get(name) or title_of(name)
        for name in sorted(rounds[0] if rounds else (), key=_BUILT_IN.__contains__)
        if name not in NOT_MEASURES and all(name in each for each in rounds)
    }


def figure(round: Mapping[str, float | None], name: str) -> float | None:
    """Tips are measured only once there are any, and until then none was taken."""
    if name == TIPPED:
        return round.get(name) or 0.0
    return round[name]


def ever_defined(*rounds: Mapping[str, object]) -> dict[str, str]:
    """The titles of the measures that have a value in some of these rounds."""
    titles = titles_of(*rounds)
    return {n: titles[n] for n in titles if any(each[n] is not None for each in rounds)}


def is_of_a_round(summary: Mapping[str, object]) -> bool:
    """Whether an artifact's summary holds these measures, and not something fitted."""
    return MEASURES.keys() <= summary.keys()


def satisfaction(took: Sequence[Event]) -> float:
    """The chance that a person likes at least one of the items that it took."""
    chance = 0.0
    for event in took:
        chance += (1 - chance) * event.values.get("satisfaction", 0.0)
    return chance


def gini(values: Iterable[float]) -> float:
    """0 where all are equal, and near 1 where one has everything."""
    ordered = sorted(values)
    if not (total := sum(ordered)):
        return 0.0
    weighted = sum(rank * value for rank, value in enumerate(ordered, 1))
    return (2 * weighted / total - len(ordered) - 1) / len(ordered)


def entropy(counts: Mapping[str, int]) -> float:
    """In bits."""
    total = sum(counts.values())
    return sum(count / total * math.log2(total / count) for count in counts.values())


def homogeneity(interests: Sequence[Mapping[str, int]]) -> float:
    """The mean cosine between two users' interests, found without visiting every pair."""
    users = [counts for counts in interests if counts]
    summed: defaultdict[str, float] = defaultdict(float)
    for counts in users:
        length = math.hypot(*counts.values())
        for name, count in counts.items():
            summed[name] += count / length
    pairs = len(users) * (len(users) - 1)
    return (sum(value**2 for value in summed.values()) - len(users)) / pairs if pairs else 0.0


def head_of(counts: Mapping[Address, int]) -> set[Address]:
    """The most popular fifth of the items, less any that tie with the rest."""
    ordered = sorted(counts.values(), reverse=True)
    cutoff = ordered[int(len(ordered) * HEAD_SHARE)]
    return {item for item, count in counts.items() if count > cutoff}
