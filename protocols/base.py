"""The model and the bounded numbers that everything else is made of."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field

Unit = Annotated[float, Field(ge=0, le=1)]

F = TypeVar("F", bound="Frozen")

CHARACTERS_PER_TOKEN = 4


class Frozen(BaseModel):
    """An immutable record that refuses fields it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


_FIELD_SETS: dict[frozenset[str], set[str]] = {}


def slim(record: F) -> F:
    """For one of thousands that are kept: those that were given the same fields share one set."""
    given = record.__pydantic_fields_set__
    shared = _FIELD_SETS.setdefault(frozenset(given), given)
    object.__setattr__(record, "__pydantic_fields_set__", shared)
    return record


def is_shipped(thing: object) -> bool:
    """Whether a class, a function or an object's class is HARP's own."""
    return str(getattr(thing, "__module__", "")).startswith("harp.")


def tokens(text: str) -> int:
    """The size of a text in every budget, whatever the model."""
    return -(-len(text) // CHARACTERS_PER_TOKEN)


def shorten(text: str, limit: int) -> str:
    """One line of at most `limit` characters, cut at a word."""
    line = text[: limit * 2]
    is_tidy = line.isprintable() and "  " not in line  # no other white space is printable
    line = line.strip() if is_tidy else " ".join(line.split())
    return line if len(line) <= limit else line[: limit - 1].rsplit(" ", 1)[0] + "…"
