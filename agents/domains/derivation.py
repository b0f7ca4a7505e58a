"""Phrases drawn from the catalogue itself, for items that no ontology or lexicon describes."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from harp.graph.text.phrases import Words, fold, split, words
from harp.graph.text.stop_words import STOP_WORDS, VAGUE_WORDS
from harp.protocols import Item

LEARNED_FROM = 20_000
"""The most items that are read to learn the phrases. They are spread evenly over the catalogue."""
DESCRIPTION_READ = 400
COMMONEST_SHARE = 0.3
UNIVERSAL_SHARE = 0.9
SMALL_CATALOGUE = 20
PAIRING = 0.2
"""The share of its rarer word's uses that a pair must have, to count as one phrase."""

_BREAK = re.compile(r"[.,;:!?|()\[\]/&\n]| - ")
_STOPS = frozenset(map(fold, (*STOP_WORDS, *VAGUE_WORDS)))


class Derived(NamedTuple):
    phrase: str
    items: int
    """How many of the items that were read have it."""


def derive(items: Sequence[Item]) -> dict[str, int]:
    """Words and pairs of words that some items share and most do not, with how many have each."""
    read = items[:: math.ceil(len(items) / LEARNED_FROM) or 1]
    counts: Counter[Words] = Counter()
    spellings: dict[Words, str] = {}
    for item in read:
        found = dict(term for _, text in _texts(item) for term in _terms(text))
        counts.update(found.keys())
        for stems, spelling in found.items():
            spellings.setdefault(stems, spelling)
    most = max(COMMONEST_SHARE * len(read), SMALL_CATALOGUE)
    return {
        spellings[stems]: count
        for stems, count in counts.items()
        if 2 <= count <= most
        and (count < len(read) or count <= 2)
        and count >= PAIRING * min(counts[(stem,)] for stem in stems)
    }


def universal(items: Sequence[Item]) -> tuple[str, ...]:
    """Categories that nearly every item has, such as the root of a shop's tree."""
    filed = [item for item in items if item.categories]
    counts = Counter(category for item in filed for category in set(item.categories))
    least = max(UNIVERSAL_SHARE * len(filed), SMALL_CATALOGUE)
    return tuple(sorted(category for category, count in counts.items() if count >= least))


class Vocabulary:
    def __init__(self, derived: Mapping[str, int]) -> None:
        self._known = {words(phrase): Derived(phrase, count) for phrase, count in derived.items()}

    def scan(self, item: Item) -> Iterator[tuple[str, str]]:
        """Phrases with their place: the title's first, and in each the most telling first."""
        used: set[str] = set()
        for place, text in _texts(item) if self._known else ():
            found = Counter(stems for stems, _ in _terms(text) if stems in self._known)
            # A phrase that more items share links more of them, and a pair says more than a word.
            weights = {
                stems: times * len(stems) * math.log(self._known[stems].items)
                for stems, times in found.items()
            }
            for stems in sorted(weights, key=weights.__getitem__, reverse=True):
                if used.isdisjoint(stems):
                    used.update(stems)
                    yield self._known[stems].phrase, place


def _texts(item: Item) -> tuple[tuple[str, str], ...]:
    description = item.description
    if len(description) > DESCRIPTION_READ:
        description = description[:DESCRIPTION_READ].rsplit(" ", 1)[0]
    return ("title", item.title[:DESCRIPTION_READ]), ("description", description)


def _terms(text: str) -> Iterator[tuple[Words, str]]:
    for clause in _BREAK.split(text):
        before = None
        for word in split(clause):
            stem = fold(word)
            too_short = len(word) < 3 and word.isascii()
            if stem in _STOPS or too_short or not word.isalpha() or len(word) > 30:
                before = None
                continue
            yield (stem,), word
            if before:
                yield (before[0], stem), f"{before[1]} {word}"
            before = stem, word
