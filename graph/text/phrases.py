"""When one phrase echoes another."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from harp.graph.text.stop_words import STOP_WORDS

Words = tuple[str, ...]

DENIALS = frozenset(
    {"no", "not", "never", "isnt", "wasnt", "arent", "dont", "without", "nothing", "nor"}
)

_WORD = re.compile(r"[^\W_]+")
_ASCII_WORDS = bytes(c if chr(c).isalnum() else 32 for c in range(128)).lower().ljust(256)
_CLAUSE_END = re.compile(r"[.,;:!?()\n]|\bbut\b", re.IGNORECASE)
_IRREGULAR = {"children": "child", "men": "man", "women": "woman", "people": "person"}
_NOT_PLURAL = frozenset({"news", "series", "species", "blues"})
_CACHE_SIZE = 1 << 16


@lru_cache(maxsize=_CACHE_SIZE)
def fold(word: str) -> str:
    """A stem that a lower-case noun shares with its plural. It need not be a word."""
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if len(word) <= 2 or word in _NOT_PLURAL:
        return word
    if word.endswith("s") and not word.endswith("ss") and word not in ("bus", "gas"):
        word = word[:-1]
    # "movie(s)" and "comedy/comedies" look alike in the plural, so both singulars go to "-y".
    if word.endswith("ie") and len(word) > 3:
        return word[:-2] + "y"
    # Likewise "quiche(s)" and "sandwich(es)".
    if word.endswith(("che", "she", "sse", "xe", "oe")) and len(word) > 3:
        return word[:-1]
    return {"buse": "bus", "gase": "gas"}.get(word, word)


def spellings(stem: str) -> set[str]:
    """Every word that folds to a stem."""
    singulars = (stem, stem + "e", stem[:-1] + "ie")
    possible = (*singulars, *(each + "s" for each in singulars), *_IRREGULAR)
    return {word for word in possible if fold.__wrapped__(word) == stem}


def tidy(text: str) -> str:
    """In lower case, and without apostrophes."""
    return unicodedata.normalize("NFKC", text).casefold().replace("'", "").replace("’", "")


def split(text: str) -> list[str]:
    if text.isascii():  # several times quicker
        return text.encode().translate(_ASCII_WORDS, b"'").decode().split()
    return _WORD.findall(tidy(text))


def wishes(request: str) -> tuple[str, str]:
    """A request's words, and apart from them those that follow a denial in their clause."""
    wanted, unwanted = [], []
    for clause in map(split, _CLAUSE_END.split(request)):
        denial = next((at for at, word in enumerate(clause) if word in DENIALS), len(clause))
        wanted += clause[:denial]
        unwanted += clause[denial + 1 :]
    return " ".join(wanted), " ".join(unwanted)


@lru_cache(maxsize=_CACHE_SIZE)
def words(phrase: str) -> Words:
    """The words of a phrase, with case and plurals folded."""
    return tuple(map(fold, split(phrase)))


_STOP_STEMS = frozenset(map(fold, STOP_WORDS))


@lru_cache(maxsize=1 << 15)
def terms(text: str) -> Mapping[str, str]:
    """The telling words of a text in order, each by its stem."""
    every = split(text)
    found = dict(zip(map(_telling_stem, every), every, strict=True))
    found.pop("", None)
    return found


@lru_cache(maxsize=_CACHE_SIZE)
def _telling_stem(word: str) -> str:
    stem = fold.__wrapped__(word)
    return stem if len(word) > 1 and not word.isdecimal() and stem not in _STOP_STEMS else ""


@lru_cache(maxsize=_CACHE_SIZE)
def _runs(phrase: Words) -> frozenset[Words]:
    size = len(phrase)
    return frozenset(
        phrase[start:end] for start in range(size) for end in range(start + 1, size + 1)
    )


def echoes(first: str, second: str) -> bool:
    """Whether the words of one run inside the other: "thai" echoes "Thai cuisine"."""
    one, other = words(first), words(second)
    return one in _runs(other) or other in _runs(one)


class _Index(NamedTuple):
    whole: frozenset[Words]
    runs: frozenset[Words]
    each: tuple[tuple[str, Words, frozenset[Words]], ...]


@lru_cache(maxsize=_CACHE_SIZE // 8)
def _index(phrases: tuple[str, ...]) -> _Index:
    each = tuple(map(_entry, phrases))
    runs = frozenset().union(*(runs for _, _, runs in each))
    return _Index(frozenset(whole for _, whole, _ in each), runs, each)


@lru_cache(maxsize=_CACHE_SIZE)
def _entry(phrase: str) -> tuple[str, Words, frozenset[Words]]:
    return phrase, words(phrase), _runs(words(phrase))


def echoed(mine: tuple[str, ...], theirs: tuple[str, ...]) -> list[str]:
    """Those of `mine` that some phrase of `theirs` echoes, without comparing every pair."""
    ours, (whole, runs, _) = _index(mine), _index(theirs)
    if runs.isdisjoint(ours.whole) and whole.isdisjoint(ours.runs):
        return []
    return [
        phrase
        for phrase, my_words, my_runs in ours.each
        if my_words in runs or not my_runs.isdisjoint(whole)
    ]


class Echoes(dict[str, int]):
    """For any phrase, which of some phrases it echoes, as bits."""

    def __init__(self, phrases: tuple[str, ...]) -> None:
        self._index = _index(phrases)

    def __missing__(self, phrase: str) -> int:
        (_, whole, runs), (wholes, every_run, each) = _entry(phrase), self._index
        bits = 0
        if whole in every_run or not runs.isdisjoint(wholes):
            for at, (_, my_words, my_runs) in enumerate(each):
                bits |= (my_words in runs or whole in my_runs) << at
        self[phrase] = bits
        return bits
