"""The users whose target has another rank in a second run."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from harp.experiments.results.analysis.rankings import DECIDING, HIT_AT_1, by_user
from harp.experiments.results.searching import natural
from harp.experiments.results.trace.reader import Trace

CHANGES = ("repaired", "broken", "rose", "fell")


class Move(NamedTuple):
    user: str
    change: str
    before: tuple[int | None, ...]
    after: tuple[int | None, ...]
    """The target's rank in each seed and case in which it moved."""
    runs: tuple[Trace, Trace]
    """The first pair in which it did."""


def moves(pairs: Sequence[tuple[Trace, Trace]]) -> list[Move]:
    """For runs on the same cases. As in the verdict, a user counts once, by its mean over them.

    Those who gained or lost a hit come first.
    """
    hits: defaultdict[str, list[float]] = defaultdict(list)
    moved: defaultdict[str, list[tuple[int | None, int | None, tuple[Trace, Trace]]]] = defaultdict(
        list
    )
    for pair in pairs:
        before, after = (list(each.log.results(final=True)) for each in pair)
        figures = [by_user([results], HIT_AT_1)[DECIDING] for results in (before, after)]
        for user, old_hit in figures[0].items():
            hits[user].append(figures[1][user] - old_hit)
        for old, new in zip(before, after, strict=True):
            if old.rank != new.rank:
                moved[old.user].append((old.rank, new.rank, pair))
    found = []
    for user, cases in moved.items():
        old_ranks, new_ranks, runs = zip(*cases, strict=True)
        change = _change(round(sum(hits[user]), 9), old_ranks, new_ranks)
        found.append(Move(user, change, old_ranks, new_ranks, runs[0]))
    return sorted(found, key=lambda move: (CHANGES.index(move.change), natural(move.user)))


def _change(hits_gained: float, before: Sequence[int | None], after: Sequence[int | None]) -> str:
    if hits_gained:
        return "repaired" if hits_gained > 0 else "broken"
    old, new = (sum(1 / rank for rank in ranks if rank) for ranks in (before, after))
    return "rose" if new > old else "fell"
