"""The users whose target has another rank in a second run."""

import math
from typing import NamedTuple

from harp.experiments.results.searching import natural
from harp.experiments.results.trace.reader import Trace

CHANGES = ("repaired", "broken", "rose", "fell")


class Move(NamedTuple):
    user: str
    change: str
    before: int | None
    after: int | None


def moves(a: Trace, b: Trace) -> list[Move]:
    """For runs on the same cases. Those who gained or lost a hit come first."""
    pairs = zip(a.log.results(final=True), b.log.results(final=True), strict=True)
    found = [
        Move(old.user, _change(old.rank, new.rank), old.rank, new.rank)
        for old, new in pairs
        if old.rank != new.rank
    ]
    return sorted(found, key=lambda move: (CHANGES.index(move.change), natural(move.user)))


def _change(before: int | None, after: int | None) -> str:
    if 1 in (before, after):
        return "repaired" if after == 1 else "broken"
    return "rose" if (after or math.inf) < (before or math.inf) else "fell"
