"""The words by which the embedded mind compares things."""

import re
from collections.abc import Iterable, Mapping

from harp.graph.text.phrases import terms
from harp.protocols import ItemCard
from harp.protocols.catalogue import is_low

_ERA = re.compile(r"\bfrom around (\d{4})\b")
DISLIKED = "Disliked"
"""How a note about a low rating begins."""
_TOPICS = re.compile(r"\[([^][]*)\]")


def stems(texts: Iterable[str]) -> set[str]:
    return set().union(*map(terms, texts))


def card_stems(card: ItemCard) -> set[str]:
    return stems((card.title, card.city, *card.categories, *card.facts, *card.audience))


def liking(rating: float | None) -> float:
    """What an item counts for in a taste. Having been chosen speaks for it, unless rated low."""
    return 1.0 if rating is None else -0.5 if is_low(rating) else min(1.0, (rating - 1.5) / 2)


def praise(notes: Iterable[str]) -> set[str]:
    """The stems of the notes that tell of no dislike."""
    return stems([note for note in notes if not note.startswith(DISLIKED)])


def topics_in(note: str) -> list[str]:
    """Those that this mind lists in brackets; in another's note, its telling words."""
    if listed := _TOPICS.findall(note):
        return [topic for each in listed for topic in each.split("; ") if topic]
    return list(terms(note.removeprefix(DISLIKED)).values())


def share_in(phrase: str, known: set[str]) -> float:
    """How much of a phrase is among the `known` stems, from 0 to 1."""
    wanted = terms(phrase)
    return len(known.intersection(wanted)) / len(wanted) if wanted else 0.0


def strongest(weights: Mapping[str, float], most: int) -> list[str]:
    """Ties keep the order in which the phrases were met."""
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)[:most]
    return [phrase for phrase in ranked if weights[phrase] > 0]


def era_phrase(year: int) -> str:
    return f"from around {year}"


def era_in(text: str) -> int | None:
    """The year in a phrase that `era_phrase` wrote."""
    match = _ERA.search(text)
    return int(match[1]) if match else None
