"""The words by which the embedded mind compares things."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from harp.graph.phrases import fold, split
from harp.protocols import ItemCard

_FILLER = frozenset(
    map(
        fold,
        """a about after all also am an and any are around as at be been but by can chose chosen
        could do for from get good great had has have her him his how i if im in into is it its
        just lately like likes looking me more most much my need new no not of on one or our out
        please quite really she similar so some someone something suits taste than that the their
        them then there these they this those to too up us user very want was we went were what
        when where which while who will with would you your""".split(),  # noqa: SIM905
    )
)
_ERA = re.compile(r"\bfrom around (\d{4})\b")


@lru_cache(maxsize=1 << 15)
def terms(text: str) -> Mapping[str, str]:
    """The telling words of a text in order, each by its stem."""
    found = ((fold(word), word) for word in split(text) if len(word) > 1 and not word.isdecimal())
    return {stem: word for stem, word in found if stem not in _FILLER}


def stems(texts: Iterable[str]) -> set[str]:
    return {stem for text in texts for stem in terms(text)}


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
