"""Finding and ordering what people named."""

import re
import unicodedata

_WORD = re.compile(r"[^\W_]+")


def folded(text: str) -> str:
    """Without case or accents."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in letters if not unicodedata.combining(each))


def holds(text: str, wanted: str) -> bool:
    """Whether a text has the words, in any order: "the matrix" is in "Matrix, The (1999)"."""
    text, wanted = folded(text), folded(wanted.strip())
    words, has = _WORD.findall(wanted), _WORD.findall(text)
    return wanted in text or (len(words) > 1 and all(word in has for word in words))


def natural(name: str) -> list[str | tuple[int, str]]:
    """A sort key by which `u9` comes before `u10`."""
    parts = re.split(r"([0-9]+)", name)
    return [(len(p := part.lstrip("0")), p) if at % 2 else part for at, part in enumerate(parts)]
