"""Why this and not that: the pick against the target, signal by signal."""

import math
from typing import NamedTuple

from harp.experiments.results.trace.reader import Trace
from harp.experiments.results.trace.turns import LoggedTurn
from harp.protocols import Address, InputError, Placing, Result

UNEXPLAINED = "not broken down"


class Share(NamedTuple):
    signal: str
    pick: float | None
    target: float | None
    """The points that the signal gave each. A minus counted against it."""
    share: float
    """Its part of the gap between their scores. A minus is in the target's favour."""


class Contrast(NamedTuple):
    pick: Placing
    target: Placing
    shares: list[Share]
    """They add up to `gap`. Those in the pick's favour come first."""

    @property
    def gap(self) -> float:
        return self.pick.score - self.target.score


def contrast(turn: LoggedTurn, result: Result) -> Contrast | None:
    placings = turn.ranking.payload.placings if turn.ranking else ()
    target = next((p for p in placings[1:] if p.item == Address.item(result.target)), None)
    if target is None:
        return None
    pick, gap = placings[0], placings[0].score - target.score
    names = dict.fromkeys((*pick.points, *target.points))
    pairs = {name: (pick.points.get(name, 0.0), target.points.get(name, 0.0)) for name in names}
    lead = math.fsum(ours - theirs for ours, theirs in pairs.values())
    # Scores rise with the sum of points but are not that sum, so the gap is shared in proportion.
    scale = gap / lead if lead > 1e-9 else 0.0
    shares = [Share(name, a, b, (a - b) * scale) for name, (a, b) in pairs.items() if a or b]
    shares.sort(key=lambda each: (each.target or 0) - (each.pick or 0))
    rest = [Share(UNEXPLAINED, None, None, gap)] if gap and not scale else []
    return Contrast(pick, target, shares + rest)


def contrast_of(trace: Trace, user: str, round: int | None) -> Contrast | None:
    result, turn = case_of(trace, user, round)
    return contrast(turn, result)


def case_of(trace: Trace, user: str, round: int | None) -> tuple[Result, LoggedTurn]:
    """A user's case, by default its last, and the turn in which it was ranked."""
    results = [each for each in trace.log.rankings(user=user) if round in (None, each.round)]
    rounds = [each.round for each in results[-1:]]
    for turn in trace.turns(Address.user(user), rounds):
        if (step := turn.step_of(results[-1])).ranking:
            return results[-1], step
    trace.user(user)
    when = "" if round is None else f" in round {round}"
    raise InputError(f"User {user!r} gave no ranking{when}. `harp trace` shows what it did.")
