"""Finds a domain's phrases in free text."""

import re
from collections.abc import Container, Mapping
from itertools import compress, count, takewhile
from typing import NamedTuple

from harp.graph.text.phrases import DENIALS, Words, fold, spellings, tidy, words
from harp.protocols import Channel

_CLAUSE_ENDS = frozenset(".,;:!?|()\n")
_ASIDES = frozenset({"for", "with", "fits", "holds", "includes"})
_PHRASE_ENDS = _CLAUSE_ENDS | _ASIDES | {"and", "or"}
_TOKEN = re.compile(rf"[^\W_]+|[{''.join(_CLAUSE_ENDS)}]")
_ASCII = (
    "".join(
        each.lower() if each.isalnum() else "." if each in _CLAUSE_ENDS else " "
        for each in map(chr, range(128))
    )
    .encode()
    .ljust(256)
)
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
        self._longest = {
            word: len(key) for key in sorted(self._entries, key=len) for word in spellings(key[0])
        }
        """For a word as it is spelled, the length of the longest entry that it begins."""

    def channel_of(self, wording: str) -> Channel | None:
        entry = self._entries.get(words(wording))
        return entry.channel if entry else None

    def scan(self, text: str) -> list[Entry]:
        """Matches from left to right, longest first. None overlaps another or spans a clause."""
        return [entry for entry, _, _ in self._matches(_tokens(text))]

    def scan_label(self, title: str, nouns: Container[str]) -> list[Entry]:
        """In a title that says what its item is, so that a "desk calendar for laptops" is no desk
        and no laptop. `nouns` are the stems of other things that an item may be.
        """
        tokens = _tokens(title)
        aside = next((at for at, word in enumerate(tokens) if at and word in _ASIDES), len(tokens))
        matches = self._matches(tokens)
        things = {start for entry, start, _ in matches if entry.channel == "preference"}

        def only_describes(end: int) -> bool:
            after = takewhile(lambda word: word not in _PHRASE_ENDS, tokens[end : end + 2])
            return any(at in things or fold(word) in nouns for at, word in enumerate(after, end))

        return [
            entry
            for entry, start, end in matches
            if entry.channel != "preference" or (start < aside and not only_describes(end))
        ]

    def _matches(self, tokens: list[str]) -> list[tuple[Entry, int, int]]:
        longest, free_from, found = self._longest, 0, []
        for start in compress(count(), map(longest.get, tokens)):
            if start < free_from:
                continue
            stems = tuple(map(fold, tokens[start : start + longest[tokens[start]]]))
            for size in range(len(stems), 0, -1):
                if entry := self._entries.get(stems[:size]):
                    free_from = start + size
                    if not _is_denied(tokens[max(start - DENIAL_REACH, 0) : start]):
                        found.append((entry, start, free_from))
                    break
        return found


def _tokens(text: str) -> list[str]:
    """Words, and marks for the ends of clauses. The path for ASCII is several times quicker."""
    if text.isascii():
        return text.encode().translate(_ASCII, b"'").decode().replace(".", " . ").split()
    return _TOKEN.findall(tidy(text))


def _is_denied(before: list[str]) -> bool:
    if DENIALS.isdisjoint(before):
        return False
    in_clause = takewhile(lambda token: token not in _CLAUSE_ENDS, reversed(before))
    return not DENIALS.isdisjoint(in_clause)
