"""What a run reports while it is under way."""

from collections.abc import Callable
from typing import NamedTuple


class Usage(NamedTuple):
    calls: int = 0
    cached: int = 0
    tokens: int = 0
    cost: float | None = None


class Progress(NamedTuple):
    run: str
    phase: int
    name: str
    done: int
    turns: int
    later_turns: int
    """Those of the phases still to come."""
    usage: Usage | None
    """`None` where no chat model is asked."""


Watcher = Callable[[Progress], None]
