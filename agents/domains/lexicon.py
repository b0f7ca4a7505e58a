"""Finds a domain's phrases in free text."""

import re
from collections.abc import Iterator, Mapping
from itertools import compress, count, takewhile
from typing import NamedTuple

from harp.graph.phrases import DENIALS, Words, fold, tidy, words
from harp.protocols import Channel

_CLAUSE_ENDS = frozenset(".,;:!?|()\n")
_TOKEN = re.compile(rf"[^\W_]+|[{''.join(_CLAUSE_ENDS)}]")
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
        stems, longest, free_from = tuple(map(fold, _TOKEN.findall(tidy(text)))), self._longest, 0
        for start in compress(count(), map(longest.__contains__, stems)):
            if start < free_from:
                continue
            for end in range(min(start + longest[stems[start]], len(stems)), start, -1):
                if entry := self._entries.get(stems[start:end]):
                    if not _is_denied(stems[max(start - DENIAL_REACH, 0) : start]):
                        yield entry
                    free_from = end
                    break


def _is_denied(before: Words) -> bool:
    in_clause = takewhile(lambda stem: stem not in _CLAUSE_ENDS, reversed(before))
    return not DENIALS.isdisjoint(before) and not DENIALS.isdisjoint(in_clause)
