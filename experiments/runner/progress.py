"""What a run reports while it is under way."""

from collections.abc import Callable
from typing import NamedTuple

from harp.experiments.gateway.usage import Usage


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
