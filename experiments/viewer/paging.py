"""One page of a long list."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Page(NamedTuple, Generic[T]):
    rows: Sequence[T]
    number: int
    pages: int
    total: int


def paged(rows: Sequence[T], number: int, size: int = 50) -> Page[T]:
    """A number that is out of range gets the nearest page."""
    pages = max(1, -(-len(rows) // size))
    number = min(max(number, 1), pages)
    return Page(rows[(number - 1) * size : number * size], number, pages, len(rows))
