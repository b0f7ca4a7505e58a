"""Whether what a person said gives away the name of an item."""

import re
import unicodedata
from collections.abc import Iterable

from harp.protocols import Item

_WORD = re.compile(r"[^\W_]+")
_ASIDE = re.compile(r"[(\[]([^)\]]*)[)\]]")
_SUBTITLE = re.compile(r": | - | – ")
_ARTICLE = re.compile(r"^(the|an?) | (the|an?)$")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
"""Scripts that put no space between words."""
SHORTEST_PLAIN_NAME = 6
"""A title of fewer letters, such as "Up" or "Heat", is an everyday word too."""


def gives_away(text: str, item: Item, innocent: Iterable[str] = ()) -> bool:
    """By its title, with or without its year, article or subtitle, or by its id.

    A name that is within one of the `innocent` phrases, such as the question, does not count.
    """
    said, excused = _plain(text), [_plain(each) for each in innocent]
    if _holds(said, _plain(f"item {item.id}")):
        return True
    for name in _names(item.title):
        if not _holds(said, name) or any(_holds(each, name) for each in excused):
            continue
        is_everyday = len(name) < SHORTEST_PLAIN_NAME and name.isascii()
        if not is_everyday or _is_used_as_a_name(name, text):
            return True
    return False


def _names(title: str) -> set[str]:
    bare = _ASIDE.sub(" ", title)
    parts = [*_SUBTITLE.split(bare), *_ASIDE.findall(title)]
    # A part of one word, such as "Reloaded" or a year, is not a name by itself.
    names = {_plain(title), _plain(bare), *(p for p in map(_plain, parts) if " " in p)}
    return {_ARTICLE.sub("", name) for name in names} - {""}


def _is_used_as_a_name(name: str, text: str) -> bool:
    """In quotes, as all that is said, or with a capital in the middle of a sentence."""
    word = re.escape(name)
    quoted = re.search(rf"[\"'“‘*_](the )?{word}[.,!]?[\"'”’*_]", text, re.IGNORECASE)
    within = re.finditer(rf"[^.!?\s]\s+({word})\b", text, re.IGNORECASE)
    return bool(quoted) or _plain(text) == name or any(not each[1].islower() for each in within)


def _plain(text: str) -> str:
    """Its words in lower case, without accents or apostrophes."""
    letters = unicodedata.normalize("NFKD", text.replace("&", " and ")).casefold()
    kept = "".join(c for c in letters if c not in "'’" and not unicodedata.combining(c))
    return " ".join(_WORD.findall(kept))


def _holds(text: str, name: str) -> bool:
    return name in text if _UNSPACED.search(name) else f" {name} " in f" {text} "
