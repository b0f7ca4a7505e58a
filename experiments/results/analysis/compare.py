"""Two runs on the same cases: who was repaired, who was broken, and whether it is noise."""

import statistics
from collections.abc import Sequence
from itertools import chain
from math import inf
from pathlib import Path

from harp.experiments.config.metrics import depth, is_built_in
from harp.experiments.results.analysis.cases import aligned
from harp.experiments.results.analysis.differences import Change, changes
from harp.experiments.results.statistics import significance
from harp.experiments.results.statistics.metrics import Measures, is_rate, metrics_for
from harp.experiments.results.statistics.significance import ALPHA, p_text
from harp.experiments.results.stored_run import DEFAULT_STORE, Run, open_run
from harp.experiments.results.summary import measures_of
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
    """Users with a hit at 1 in `a` alone, or with more of them there."""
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
    return compare_results(before, after, (a.name, b.name), changes(a, b), shared_measures(a, b))


def shared_measures(*runs: Run) -> Measures:
    """Every built-in metric that any of the runs has, and the functions that all of them have."""
    theirs = [measures_of(run.settings, run.facts) for run in runs]
    metrics = dict.fromkeys(metric for each in theirs for metric in each.metrics)
    reach = min(_reach_of(run) for run in runs)
    kept = (
        metric
        for metric in metrics
        if all(metric in each.metrics for each in theirs)
        or (is_built_in(metric) and depth([metric]) <= reach)
    )
    return Measures(tuple(kept), max(m.items for m in theirs), max(m.users for m in theirs))


def compare_results(
    before: Sequence[Result],
    after: Sequence[Result],
    names: tuple[str, str] = ("a", "b"),
    changed: Sequence[Change] = (),
    measures: Measures | None = None,
) -> Comparison:
    """`compare`, for results that are already lined up."""
    measures = measures or Measures(metrics_for(whole_catalogue=before[0].standing is not None))
    sides = [list(measures.rankings(results)) for results in (before, after)]
    values = {m: [measures.by_user(m, side) for side in sides] for m in measures.metrics}
    metrics = {metric: difference(metric, *each) for metric, each in values.items()}
    hits = list(zip(dict.fromkeys(r.user for r in before), *values["hit@1"], strict=True))
    broken = tuple(user for user, a, b in hits if a > b)
    repaired = tuple(user for user, a, b in hits if a < b)
    reordered = len({a.user for a, b in zip(before, after, strict=True) if a.ranking != b.ranking})
    if is_rate("hit@1", chain(*values["hit@1"])):
        least = significance.detectable(len(hits), len(broken) + len(repaired))
    else:
        least = significance.detectable_mean([b - a for _, a, b in hits])
    return Comparison(
        a=names[0],
        b=names[1],
        users=len(hits),
        only_a=len(broken),
        only_b=len(repaired),
        p=metrics["hit@1"].p,
        verdict=f"{_finding(names, metrics['hit@1'], reordered)} {_reach(len(hits), least)}",
        detectable=least,
        metrics=metrics,
        changes=tuple(changed),
        reordered=reordered,
        broken=broken,
        repaired=repaired,
    )


def difference(metric: str, a: Sequence[float], b: Sequence[float]) -> Difference:
    """One metric's paired test, from each user's figure in two runs."""
    gaps = [new - old for old, new in zip(a, b, strict=True)]
    interval, p = significance.paired_bootstrap(gaps)
    if is_rate(metric, [*a, *b]):
        p = significance.mcnemar(gaps.count(-1), gaps.count(1))
    mean = statistics.fmean
    return Difference(a=mean(a), b=mean(b), difference=mean(gaps), interval=interval, p=p)


def _reach_of(run: Run) -> float:
    """How deep its rankings can be judged."""
    settings = run.settings
    return int(str(settings.transmit["retrieve"]["count"])) if settings.negatives == "all" else inf


def _finding(names: tuple[str, str], hit: Difference, reordered: int) -> str:
    if not reordered:
        return "No difference: every ranking is the same."
    moved = f"Hit@1 goes from {hit.a:.3f} to {hit.b:.3f} (p = {p_text(hit.p)})"
    if hit.p >= ALPHA:
        return f"No significant difference: {moved}, which chance could explain."
    return f"{names[1]} is {'better' if hit.difference > 0 else 'worse'} than {names[0]}: {moved}."


def _reach(users: int, least: float | None) -> str:
    if least is None:
        return f"With {users} users, no difference could have been detected."
    return f"The smallest difference that {users:,} users could reliably detect is {least:.3f}."
