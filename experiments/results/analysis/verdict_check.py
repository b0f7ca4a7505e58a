"""Whether a loop orders recommenders as real people did."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

from harp.experiments.config.wording import counted
from harp.experiments.results.statistics.significance import t_test
from harp.graph.edges import Floats
from harp.protocols import Frozen

REAL_P = 0.01
"""A pair really differs where a paired test over users gives less."""
PASS_MARK, FEWEST_PAIRS = 0.9, 10


class Tried(NamedTuple):
    """One recommender's figures."""

    real: Floats
    """For each user."""
    simulated: float
    offline: float


class Worth(Frozen):
    real: float
    """The share of its slates' items that people really liked; or under a date, took."""
    simulated: float
    """The loop's `satisfaction` with the same slates."""
    offline: float
    """Recall@10 of held-out likes, in the whole catalogue."""


class Verdicts(Frozen):
    pairs: int
    """Of recommenders that really differ."""
    agreed: int
    """Those that the loop orders alike."""
    offline: int
    """Those that held-out recall does."""
    passed: bool | None
    """Whether the loop orders nine in ten alike; `None` where too few differ to tell."""
    wrong: tuple[tuple[str, str], ...]
    """The rest, with the really better one first."""
    recommenders: dict[str, Worth]
    """The really best first."""
    truth: str
    users: int
    slate: int
    limits: str
    """What this truth cannot show."""

    def describe(self) -> str:
        if self.passed is None:
            return (
                f"The check cannot tell. By {self.truth}, only {self.pairs} pairs of recommenders "
                f"really differ, and it takes {FEWEST_PAIRS}. Give a truth of more users."
            )
        return (
            f"The check {'passed' if self.passed else 'FAILED'}. Of {counted(self.pairs, 'pair')} "
            f"of recommenders that really differ by {self.truth}, the loop orders {self.agreed} "
            f"rightly, and held-out recall {self.offline}."
        )


def verdicts_on(tried: Mapping[str, Tried], truth: str, slate: int, limits: str) -> Verdicts:
    ranked = dict(sorted(tried.items(), key=lambda each: -each[1].real.mean()))
    pairs = [
        (better, worse)
        for better, worse in combinations(ranked, 2)
        if _really_differ(ranked[better].real, ranked[worse].real)
    ]
    wrong = [(a, b) for a, b in pairs if ranked[a].simulated <= ranked[b].simulated]
    agreed = len(pairs) - len(wrong)
    return Verdicts(
        pairs=len(pairs),
        agreed=agreed,
        offline=sum(ranked[a].offline > ranked[b].offline for a, b in pairs),
        passed=agreed >= PASS_MARK * len(pairs) if len(pairs) >= FEWEST_PAIRS else None,
        wrong=tuple(wrong),
        recommenders={
            name: Worth(real=each.real.mean(), simulated=each.simulated, offline=each.offline)
            for name, each in ranked.items()
        },
        truth=truth,
        users=len(next(iter(ranked.values())).real),
        slate=slate,
        limits=limits,
    )


def _really_differ(a: Floats, b: Floats) -> bool:
    p = t_test((a - b).tolist()).p
    return p is not None and p < REAL_P
