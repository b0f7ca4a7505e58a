"""The words by which the embedded mind compares things."""

import re
from collections.abc import Iterable, Mapping

from harp.graph.text.phrases import terms
from harp.protocols import ItemCard

_ERA = re.compile(r"\bfrom around (\d{4})\b")


def stems(texts: Iterable[str]) -> set[str]:
    return set[str]().union(*map(terms, texts))


def card_stems(card: ItemCard) -> set[str]:
    return stems((card.title, card.city, *card.categories, *card.facts, *card.audience))


def share_in(phrase: str, known: set[str]) -> float:
    """How much of a phrase is among the `known` stems, from 0 to 1."""
    wanted = terms(phrase)
    return len(known.intersection(wanted)) / len(wanted) if wanted else 0.0


def strongest(weights: Mapping[str, float], most: int) -> list[str]:
    """Ties keep the order in which the phrases were met."""
    return sorted((p for p in weights if weights[p] > 0), key=lambda p: -weights[p])[:most]


def era_phrase(year: int) -> str:
    return f"from around {year}"


def era_in(text: str) -> int | None:
    """The year in a phrase that `era_phrase` wrote."""
    match = _ERA.search(text)
    return int(match[1]) if match else None
