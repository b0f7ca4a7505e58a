"""What a run has spent so far."""

from typing import NamedTuple


class Usage(NamedTuple):
    calls: int = 0
    cached: int = 0
    tokens: int = 0
    cost: float | None = None
