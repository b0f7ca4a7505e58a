"""A cache whose hits cost no more than a dictionary's."""

from collections.abc import Callable
from itertools import islice
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")

MOST_CACHED = 36_000
"""Agents. It bounds the memory that a population takes as Python objects."""
FEW_CACHED = 8_000
"""For what is quick to make again, or is mostly needed once in a phase."""


class Memo(dict[K, V]):
    """Works out what it lacks. When it is full, the oldest quarter makes way."""

    def __init__(self, compute: Callable[[K], V], most: int = MOST_CACHED) -> None:
        super().__init__()
        self.compute, self._most = compute, most

    def __missing__(self, key: K) -> V:
        if len(self) >= self._most:
            for old in list(islice(self, self._most // 4 + 1)):
                self.pop(old, None)  # an async recommender reads from another thread
        value = self[key] = self.compute(key)
        return value
