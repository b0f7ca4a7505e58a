"""Runs on the same cases: who was repaired, who was broken, and whether it is noise."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from math import inf
from pathlib import Path

from pydantic import Field

from harp.experiments.config.metrics import depth, is_built_in
from harp.experiments.config.wording import counted
from harp.experiments.results.analysis import doubts
from harp.experiments.results.analysis.cases import aligned
from harp.experiments.results.analysis.differences import Change, changes
from harp.experiments.results.analysis.doubts import Side
from harp.experiments.results.analysis.loops import LoopComparison, compare_loops
from harp.experiments.results.groups import Member, members_of, name_of
from harp.experiments.results.statistics import significance
from harp.experiments.results.statistics.metrics import Measures, is_rate, metrics_for
from harp.experiments.results.statistics.significance import ALPHA, p_text
from harp.experiments.results.stored_run import DEFAULT_STORE, Run
from harp.experiments.results.summary import measures_of
from harp.protocols import Frozen, Result

Repeats = Sequence[Sequence[Result]]
"""The cases of each of a group's runs."""
HIT_AT_1 = Measures(("hit@1",))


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
    failed: dict[str, int] = Field(default_factory=dict)
    """Cases, in `a` and in `b`."""
    warnings: tuple[str, ...] = ()
    """What could make the verdict wrong."""
    conclusive: bool = True
    """False where failures, or an instruction that one side alone had, could explain the result."""
    seeds: tuple[int, ...] = ()


def compare(
    a: str | Run | Sequence[Run], b: str | Run | Sequence[Run], *, store: str | Path = DEFAULT_STORE
) -> Comparison | LoopComparison:
    """Paired tests of `b` against `a`. Each is a run, or a group of seeds by name or as a list.

    Refuses runs that are unfinished, on different cases, or of different worlds.
    """
    ours, theirs = members_of(a, store), members_of(b, store)
    return (compare_loops if ours[0].settings.loop.rounds else compare_rankings)(ours, theirs)


def compare_rankings(a: Side, b: Side, measures: Measures | None = None) -> Comparison:
    """Over several seeds the unit is still the user, with its mean over those that it is in."""
    pairs, unpaired = doubts.paired(a, b)
    names, (a, b) = (name_of(a), name_of(b)), zip(*pairs, strict=True)
    before, after = zip(*(aligned(old.run, new.run) for old, new in pairs), strict=True)
    measures = measures or shared_measures(a[0].run, b[0].run)
    found = _compared(before, after, names, changes(a[0].run, b[0].run), measures)
    doubt = doubts.told_alone(a, b)
    failures = " and ".join(filter(None, map(doubts.failures_in, (a, b))))
    if failures and _could_turn(found, (a, b), (before, after)):
        doubt = "; ".join(filter(None, [failures, doubt]))
    withheld = f"No verdict on the method: {doubt}. That could explain the result."
    return found.model_copy(
        update={
            "verdict": withheld if doubt else found.verdict,
            "conclusive": not doubt,
            "failed": {key: sum(e.summary.failed for e in s) for key, s in (("a", a), ("b", b))},
            "warnings": (*unpaired, *doubts.warnings_for(a, b)),
            "seeds": tuple(dict.fromkeys(each.settings.seed for each in a)),
        }
    )


def is_conclusive(a: Run, b: Run) -> bool:
    """Of two runs on the same cases. Quick where there is nothing to doubt."""
    sides = [Member(a)], [Member(b)]
    if not (doubts.told_alone(*sides) or any(map(doubts.failures_in, sides))):
        return True
    return compare_rankings(*sides, HIT_AT_1).conclusive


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
    return _compared([before], [after], names, changed, measures)


def _by_user(repeats: Repeats, measures: Measures) -> dict[str, dict[str, float]]:
    """By metric, each user's mean."""
    found: dict[str, defaultdict[str, list[float]]] = {
        m: defaultdict(list) for m in measures.metrics
    }
    for results in repeats:
        rankings, users = list(measures.rankings(results)), dict.fromkeys(r.user for r in results)
        for metric, figures in found.items():
            for user, figure in zip(users, measures.by_user(metric, rankings), strict=True):
                figures[user].append(figure)
    return {
        m: {user: sum(own) / len(own) for user, own in each.items()} for m, each in found.items()
    }


def _could_turn(
    found: Comparison, sides: tuple[Side, Side], results: tuple[Repeats, Repeats]
) -> bool:
    """Whether the verdict is another if those whom a failure touched all hit, or all miss."""

    def verdict(hit: Difference) -> int:
        return 0 if hit.p >= ALPHA else 1 if hit.difference > 0 else -1

    extremes = []
    for side, repeats in zip(sides, results, strict=True):
        hits, touched = (
            _by_user(repeats, HIT_AT_1)["hit@1"],
            {r.user for rs in repeats for r in rs if r.failure},
        )
        for each in (each for each in side if each.summary.failures):
            with each.run.opened() as (store, record):
                failing = store.log(record.id).failing()
            touched |= {agent.id for agent in failing if agent.is_user}
            if items := {agent.id for agent in failing if agent.is_item}:
                touched |= {
                    r.user for rs in repeats for r in rs if not items.isdisjoint(r.candidates)
                }
        extremes.append(
            [[to if user in touched else hit for user, hit in hits.items()] for to in (0, 1)]
        )
    (a_worst, a_best), (b_worst, b_best) = extremes
    others = difference("hit@1", a_worst, b_best), difference("hit@1", a_best, b_worst)
    failed = max(sum(bool(r.failure) for rs in each for r in rs) for each in results)
    # With very few users nothing is ever significant, and yet the figures may be all failures.
    return 2 * failed >= sum(map(len, results[0])) or any(
        verdict(each) != verdict(found.metrics["hit@1"]) for each in others
    )


def _compared(
    before: Repeats,
    after: Repeats,
    names: tuple[str, str],
    changed: Sequence[Change],
    measures: Measures,
) -> Comparison:
    sides = [_by_user(repeats, measures) for repeats in (before, after)]
    values = {m: [list(side[m].values()) for side in sides] for m in measures.metrics}
    metrics = {metric: difference(metric, *each) for metric, each in values.items()}
    hits = list(zip(sides[0]["hit@1"], *values["hit@1"], strict=True))
    broken = tuple(user for user, a, b in hits if a > b)
    repaired = tuple(user for user, a, b in hits if a < b)
    reordered = len(
        {
            a.user
            for a, b in zip(chain(*before), chain(*after), strict=True)
            if a.ranking != b.ranking
        }
    )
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
        return f"With {counted(users, 'user')}, no difference could have been detected."
    return f"The smallest difference that {users:,} users could reliably detect is {least:.3f}."
