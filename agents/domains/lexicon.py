"""Finds a domain's phrases in free text."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from harp.graph.phrases import DENIALS, Words, fold, split, words
from harp.protocols import Channel

_CLAUSE_END = re.compile(r"[.,;:!?|()\n]")
DENIAL_REACH = 3
"""In words: "not good for kids" does not say "kids"."""


class Entry(NamedTuple):
    channel: Channel
    phrase: str
    wording: str
    """The spelling that was looked for."""


class Lexicon:
    def __init__(self, phrases: Mapping[Channel, Mapping[str, tuple[str, ...]]]) -> None:
        """`phrases` gives, by channel, each phrase with its other wordings. The first use wins."""
        self._entries: dict[Words, Entry] = {}
        for channel, listed in phrases.items():
            for phrase, others in listed.items():
                for wording in (phrase, *others):
                    self._entries.setdefault(words(wording), Entry(channel, phrase, wording))
        self._entries.pop((), None)
        self._longest: dict[str, int] = {}
        for key in self._entries:
            self._longest[key[0]] = max(len(key), self._longest.get(key[0], 0))

    def __contains__(self, wording: str) -> bool:
        return words(wording) in self._entries

    def scan(self, text: str) -> Iterator[Entry]:
        """Matches from left to right, longest first. None overlaps another or spans a clause."""
        for clause in _CLAUSE_END.split(text):
            stems = tuple(map(fold, split(clause)))
            free_from = 0
            for start, stem in enumerate(stems):
                if start < free_from or stem not in self._longest:
                    continue
                for end in range(min(start + self._longest[stem], len(stems)), start, -1):
                    if entry := self._entries.get(stems[start:end]):
                        if DENIALS.isdisjoint(stems[max(start - DENIAL_REACH, 0) : start]):
                            yield entry
                        free_from = end
                        break
