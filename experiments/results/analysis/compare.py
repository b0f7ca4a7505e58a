"""Two runs on the same cases: who was repaired, who was broken, and whether it is noise."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from harp.experiments.results.analysis.cases import aligned
from harp.experiments.results.analysis.differences import Change, changes
from harp.experiments.results.statistics import significance
from harp.experiments.results.statistics.metrics import gain, metrics_for
from harp.experiments.results.statistics.significance import ALPHA, p_text
from harp.experiments.results.stored_run import DEFAULT_STORE, Run, open_run
from harp.protocols import Frozen, Result


class Difference(Frozen):
    a: float
    b: float
    difference: float
    """`b - a`."""
    interval: tuple[float, float]
    """95%, by the paired bootstrap."""
    p: float
    """By McNemar's exact test for a hit rate, and by the paired bootstrap otherwise."""


class Comparison(Frozen):
    a: str
    b: str
    users: int
    only_a: int
    """Users with a hit at 1 in `a` alone."""
    only_b: int
    p: float
    """Of Hit@1, on which the verdict rests."""
    verdict: str
    detectable: float | None
    """The least gap in Hit@1 that would have been found 4 times in 5."""
    metrics: dict[str, Difference]
    changes: tuple[Change, ...]
    """What differed in the settings."""
    reordered: int
    """Users whose rankings differ at all."""
    broken: tuple[str, ...]
    """The ids of the users counted in `only_a`."""
    repaired: tuple[str, ...]
    """The ids of the users counted in `only_b`."""


def compare(a: str | Run, b: str | Run, *, store: str | Path = DEFAULT_STORE) -> Comparison:
    """Paired tests of `b` against `a`. Refuses runs that are unfinished or on different cases."""
    a, b = open_run(a, store), open_run(b, store)
    before, after = aligned(a, b)
    return compare_results(before, after, (a.name, b.name), changes(a, b))


def compare_results(
    before: Sequence[Result],
    after: Sequence[Result],
    names: tuple[str, str] = ("a", "b"),
    changed: Sequence[Change] = (),
) -> Comparison:
    """`compare`, for results that are already lined up."""
    pairs = list(zip(before, after, strict=True))
    ranks = [a.rank for a in before], [b.rank for b in after]
    scored = metrics_for(whole_catalogue=before[0].standing is not None)
    metrics = {metric: difference(metric, *ranks) for metric in scored}
    broken = tuple(a.user for a, b in pairs if a.rank == 1 != b.rank)
    repaired = tuple(a.user for a, b in pairs if a.rank != 1 == b.rank)
    reordered = sum(a.ranking != b.ranking for a, b in pairs)
    least = significance.detectable(len(pairs), len(broken) + len(repaired))
    return Comparison(
        a=names[0],
        b=names[1],
        users=len(pairs),
        only_a=len(broken),
        only_b=len(repaired),
        p=metrics["hit@1"].p,
        verdict=f"{_finding(names, metrics['hit@1'], reordered)} {_reach(len(pairs), least)}",
        detectable=least,
        metrics=metrics,
        changes=tuple(changed),
        reordered=reordered,
        broken=broken,
        repaired=repaired,
    )


def difference(
    metric: str, before: Sequence[int | None], after: Sequence[int | None]
) -> Difference:
    """One metric's paired test, from the target's rank for each user in two runs."""
    a, b = [gain(metric, rank) for rank in before], [gain(metric, rank) for rank in after]
    gaps = [new - old for old, new in zip(a, b, strict=True)]
    interval, p = significance.paired_bootstrap(gaps)
    if metric.startswith(("hit", "recall")):
        p = significance.mcnemar(gaps.count(-1), gaps.count(1))
    mean = statistics.fmean
    return Difference(a=mean(a), b=mean(b), difference=mean(gaps), interval=interval, p=p)


def _finding(names: tuple[str, str], hit: Difference, reordered: int) -> str:
    if not reordered:
        return "No difference: every ranking is the same."
    moved = f"Hit@1 goes from {hit.a:.3f} to {hit.b:.3f} (p = {p_text(hit.p)})"
    if hit.p >= ALPHA:
        return f"No significant difference: {moved}, which chance could explain."
    return f"{names[1]} is {'better' if hit.difference > 0 else 'worse'} than {names[0]}: {moved}."


def _reach(users: int, least: float | None) -> str:
    if least is None:
        return f"With {users} cases, no difference could have been detected."
    return f"The smallest difference that {users:,} users could reliably detect is {least:.3f}."
