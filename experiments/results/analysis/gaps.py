"""The difference in each measure of two loops, with its interval and its test."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, variance
from typing import Literal

import numpy as np

from harp.experiments.environments.measures import DECIMALS, figure
from harp.experiments.results.analysis.doubts import Side
from harp.experiments.results.analysis.verdict import digits_for
from harp.experiments.results.statistics import significance
from harp.experiments.results.statistics.significance import Estimated, holm, t_test
from harp.graph.edges import Floats
from harp.protocols import Frozen

_ROUNDING: float = 2.01 * 10**-DECIMALS

Figures = dict[str, tuple[Floats, Floats]]
"""By measure, `by_seed` of each side."""


class Gap(Frozen):
    a: float
    b: float
    difference: float
    """`b - a`."""
    low: float | None
    high: float | None
    """A 95% interval for this figure alone; `None` where there is nothing to take it over."""

    @property
    def form(self) -> str:
        return f"+.{digits_for(self.difference)}f"


class MeasureGap(Gap):
    """Of the mean over the rounds that are compared, and in which both have a value."""

    p: float | None
    """With Holm's correction for the number of measures. If one decides, others have none."""
    p_alone: float | None
    unit: Literal["seed", "user"] | None
    """What the interval and the test are over."""
    rounds: tuple[Gap | None, ...]
    """`None` where the measure is undefined in either."""
    seeds_needed: int | None = None
    """For this measure alone to show a gap of this size and spread, 4 times in 5."""
    is_fixed: bool = False
    """Whether each side has a value of its own in every seed, so that luck has no part."""

    @property
    def has_moved(self) -> bool:
        return any(each and each.difference for each in self.rounds)

    @property
    def is_constant(self) -> bool:
        """Whether it is the same in every seed."""
        return self.unit == "seed" and self.low == self.high and bool(self.difference)


def gaps_of(figures: Figures, by_user: Sequence[dict[str, Floats]]) -> dict[str, MeasureGap]:
    """Of the measures that have a value in both, in some round of some seed."""
    gaps = {}
    for name, (a, b) in figures.items():
        if np.isnan(b - a).all():
            continue
        users = [each[name] for each in by_user if name in each]
        is_by_user = len(users) == 2 and users[0].shape == users[1].shape
        gaps[name] = _gap(a, b, users[1] - users[0] if is_by_user else None)
    return gaps


def with_tests(gaps: dict[str, MeasureGap], on: str | None) -> dict[str, MeasureGap]:
    if on is None:
        return corrected([gaps])[0]
    return {n: gap if n == on else gap.model_copy(update={"p": None}) for n, gap in gaps.items()}


def _unrounded(gaps: list[float]) -> list[float]:
    """Rounding may set equal gaps apart, and a t test would take that for certainty."""
    if _is_one_value(gaps) and min(map(abs, gaps)) > _ROUNDING:
        return [fmean(gaps)] * len(gaps)
    return gaps


def _spread_by_rounds(gaps: Floats) -> float:
    """That of a seed's mean, had its rounds not happened to cancel out. It is 0 if they agree."""
    rounds = [each for each in map(defined, gaps.T) if each]
    variances = [variance(each) for each in rounds if not _is_one_value(each)]
    return math.sqrt(sum(variances)) / len(rounds)


def _is_one_value(values: Sequence[float]) -> bool:
    return max(values) - min(values) <= _ROUNDING


def corrected(families: Sequence[dict[str, MeasureGap]]) -> list[dict[str, MeasureGap]]:
    """By Holm's method, over them all. A measure that never moved is no test.

    Nor is one that luck has no part in, for which `t_test` already takes the worst case.
    """

    def is_test(gap: MeasureGap) -> bool:
        return gap.p_alone is not None and bool(gap.low or gap.high) and not gap.is_fixed

    ps = iter(holm([g.p_alone or 0 for each in families for g in each.values() if is_test(g)]))
    return [
        {
            name: g.model_copy(update={"p": next(ps)}) if is_test(g) else g
            for name, g in each.items()
        }
        for each in families
    ]


def by_seed(side: Side, measure: str, rounds: Sequence[int]) -> Floats:
    """Seeds by rounds, with NaN for undefined. A seed's replicates are averaged."""
    found: defaultdict[int, list[list[float | None]]] = defaultdict(list)
    for each in side:
        found[each.settings.seed].append(
            [figure(each.summary.rounds[n - 1], measure) for n in rounds]
        )
    return np.array([mean_of_defined(np.array(each, float).T) for each in found.values()])


def mean_of_defined(table: Floats) -> Floats:
    """Of each row; NaN where it has no value."""
    counts = np.count_nonzero(~np.isnan(table), axis=1)
    means: Floats = np.nansum(table, axis=1) / np.where(counts, counts, np.nan)
    return means


def defined(values: Floats) -> list[float]:
    found: list[float] = values[~np.isnan(values)].tolist()
    return found


def _gap(a: Floats, b: Floats, of_users: Floats | None) -> MeasureGap:
    """`of_users` has the gaps as users by rounds, where the test is over them."""
    unpaired = np.isnan(b - a)
    a, b = np.where(unpaired, np.nan, a), np.where(unpaired, np.nan, b)
    gaps = b - a if of_users is None else of_users

    def over(rounds: slice) -> tuple[Gap, Estimated] | None:
        ours, theirs, each_gap = (defined(mean_of_defined(t[:, rounds])) for t in (a, b, gaps))
        if not ours:
            return None
        found = t_test(_unrounded(each_gap), _spread_by_rounds(gaps[:, rounds]))
        before, after = fmean(ours), fmean(theirs)
        difference = round(after - before, 12)
        return Gap(a=before, b=after, difference=difference, low=found.low, high=found.high), found

    whole = over(slice(None))
    assert whole is not None
    (gap, tested), rounds = whole, (over(slice(n, n + 1)) for n in range(a.shape[1]))
    unit: Literal["seed", "user"] = "seed" if of_users is None else "user"
    needed = significance.needed(defined(mean_of_defined(gaps))) if unit == "seed" else None
    is_constant = unit == "seed" and bool(gap.low) and gap.low == gap.high
    return MeasureGap(
        **dict(gap),
        p=tested.p,
        p_alone=tested.p,
        unit=None if tested.p is None else unit,
        rounds=tuple(each and each[0] for each in rounds),
        seeds_needed=needed,
        is_fixed=is_constant and _is_one_value(defined(mean_of_defined(a))),
    )


def figures_by_user(side: Side, rounds: Sequence[int]) -> dict[str, Floats]:
    """Users by rounds, for means over users. Each needs one slate or conversation a round."""
    people = [list(member.people[n - 1].values()) for member in side for n in rounds]
    if any(len(each) != side[0].summary.users for each in people):
        return {}
    names: tuple[str, ...]
    if all(p.conversation for each in people for p in each):
        names, table = ("success", "turns"), np.array([[p.conversation for p in e] for e in people])
    elif all(p.slates == 1 and not p.has_left for each in people for p in each):
        names = "acceptance", "satisfaction", "entropy"
        table = np.array([[(p.accepted, p.satisfaction, p.entropy) for p in e] for e in people])
    else:
        return {}
    by_measure = table.reshape(len(side), len(rounds), -1, len(names)).mean(axis=0).T
    return dict(zip(names, by_measure, strict=True))
