"""The state of a population after a round of the closed loop."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from harp.protocols import Address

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
    "regret": "Regret",
    "tipped": "Tips taken",
    "seller_gini": "Sellers' Gini",
    "sellers": "Sellers active",
    "boasters_exposure": "Boasters' share of slates",
    "boasters_sales": "Boasters' share of sales",
}
"""Those that not every loop has."""
BETTER_LOW = ("gini", "homogeneity", "regret", "seller_gini")
NEITHER_BETTER = ("tipped", "boasters_exposure", "boasters_sales")
"""Of any other measure, a user's own too, more is better."""
NOT_MEASURES = ("round", "agreement", "fidelity")
HEAD_SHARE = 0.2
RECENT = 10
"""How many of a user's last items stand for its present interests."""


class Slate(NamedTuple):
    """What one user was offered in a round, and what it did."""

    user: str
    items: tuple[str, ...]
    accepted: str | None
    """It is not among the items if it was a friend's tip."""
    rating: float | None
    satisfaction: float
    """The chance that the user likes what it took; 0 if it took nothing."""
    left: bool


def titles_of(*rounds: Mapping[str, object]) -> dict[str, str]:
    """The measures that all of these rounds have. A function goes by its own name."""
    known = MEASURES | MORE_MEASURES
    return {
        name: known.get(name) or name.replace("_", " ").capitalize()
        for name in (rounds[0] if rounds else ())
        if name not in NOT_MEASURES and all(name in each for each in rounds)
    }


def is_of_a_round(summary: Mapping[str, object]) -> bool:
    """Whether an artifact's summary holds these measures, and not something fitted."""
    return MEASURES.keys() <= summary.keys()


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


def head_of(counts: Mapping[str, int]) -> set[str]:
    """The most popular fifth of the items, less any that tie with the rest."""
    ordered = sorted(counts.values(), reverse=True)
    cutoff = ordered[int(len(ordered) * HEAD_SHARE)]
    return {item for item, count in counts.items() if count > cutoff}


def measure(
    slates: Sequence[Sequence[str]],
    accepted: int,
    exposure: Mapping[Address, int],
    catalogue: int,
    head: Collection[str],
    interests: Sequence[Mapping[str, int]],
) -> dict[str, float]:
    """`exposure` counts each item's places on slates in all rounds so far."""
    offered = [item for slate in slates for item in slate]
    return {
        "acceptance": accepted / max(1, len(slates)),
        "coverage": len(exposure) / catalogue,
        "gini": gini([*exposure.values(), *[0] * (catalogue - len(exposure))]),
        "long_tail": sum(item not in head for item in offered) / max(1, len(offered)),
        "entropy": math.fsum(map(entropy, interests)) / len(interests),
        "homogeneity": homogeneity(interests),
    }
