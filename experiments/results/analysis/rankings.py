"""Runs on the same cases: who was repaired, who was broken, and whether it is noise."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from math import ceil, inf

from harp.experiments.config.metrics import depth, is_built_in
from harp.experiments.config.wording import counted
from harp.experiments.results.analysis import doubts
from harp.experiments.results.analysis.cases import aligned
from harp.experiments.results.analysis.differences import Change, changes
from harp.experiments.results.analysis.doubts import Side
from harp.experiments.results.analysis.idle import why_idle
from harp.experiments.results.analysis.verdict import BaseComparison, Finding, Line, digits_for
from harp.experiments.results.groups import Member, name_of
from harp.experiments.results.statistics import significance
from harp.experiments.results.statistics.metrics import Measures, is_rate, metric_name
from harp.experiments.results.statistics.significance import ALPHA, p_text
from harp.experiments.results.stored_run import Run
from harp.experiments.results.summary import measures_of
from harp.protocols import Frozen, Result
from harp.protocols.errors import unknown

Repeats = Sequence[Sequence[Result]]
"""The cases of each of a group's runs."""
DECIDING = "hit@1"
HIT_AT_1 = Measures((DECIDING,))
_SAME = "No difference: every ranking is the same."


class Difference(Frozen):
    a: float
    b: float
    difference: float
    """`b - a`."""
    interval: tuple[float, float]
    """95%, by the paired bootstrap."""
    p: float
    """By McNemar's exact test for a hit rate, and by the paired bootstrap otherwise."""


class Comparison(BaseComparison):
    only_a: int
    """Users with a hit at 1 in `a` alone, or with more of them there."""
    only_b: int
    p: float
    """Of the metric on which the verdict rests, by default Hit@1."""
    detectable: float | None
    """The least gap in that metric that would have been found 4 times in 5."""
    users_needed: int | None = None
    """Where no difference is found: to show one of the size observed, 4 times in 5."""
    metrics: dict[str, Difference]
    reordered: int
    """Users whose rankings differ at all."""
    broken: tuple[str, ...]
    """The ids of the users counted in `only_a`."""
    repaired: tuple[str, ...]
    """The ids of the users counted in `only_b`."""

    def lines(self) -> list[Line]:
        is_found = self.outcome not in (None, "none")
        return [
            Line(
                *(name, metric_name(name), each.a, each.b, each.difference, each.interval),
                *(each.p, is_found and name == self.on),
            )
            for name, each in self.metrics.items()
        ]

    def caption(self) -> str:
        over = f", over {len(self.seeds)} seeds" if self.seeds[1:] else ""
        differ = "ranking differs" if self.reordered == 1 else "rankings differ"
        return (
            f"Of {counted(self.users, 'user')}{over}, B repairs {self.only_b:,} and breaks "
            f"{self.only_a:,}; {self.reordered:,} {differ}."
        )


def compare_rankings(
    a: Side,
    b: Side,
    measures: Measures | None = None,
    on: str = DECIDING,
    cases: Sequence[Repeats] = (),
    p: float | None = None,
) -> Comparison:
    """Over several seeds the unit is still the user, with its mean over those that it is in.

    For some of the users, `cases` has theirs in each pair of runs, and `p` is as it was corrected.
    """
    pairs, unpaired = doubts.paired(a, b)
    names, (a, b) = (name_of(a), name_of(b)), zip(*pairs, strict=True)
    before, after = zip(*(cases or (aligned(old.run, new.run) for old, new in pairs)), strict=True)
    measures = measures or shared_measures(a[0].run, b[0].run, also=[on])
    if on not in measures.metrics:
        raise unknown("measure", on, measures.metrics)
    found = _compared(before, after, names, changes(a[0].run, b[0].run), measures, on, p)
    reasons = [doubts.told_alone(a, b)]
    reasons += [doubts.undone_in(side, "unscored", doubts.MOST_UNSCORED) for side in (a, b)]
    failures = " and ".join(filter(None, map(doubts.failures_in, (a, b))))
    if failures and _could_turn(found, replace(measures, metrics=(on,)), (a, b), (before, after)):
        reasons.insert(0, failures)
    update: dict[str, object] = {
        "failed": {key: sum(e.summary.failed for e in s) for key, s in (("a", a), ("b", b))},
        "warnings": (*unpaired, *doubts.warnings_for(a, b)),
        "seeds": tuple(dict.fromkeys(each.settings.seed for each in a)),
    }
    if doubt := "; ".join(filter(None, reasons)):
        withheld = f"No verdict on the method: {doubt}. That could explain the result."
        update |= {"verdict": withheld, "conclusive": False, "outcome": None, "users_needed": None}
    elif not found.reordered:
        idle = () if cases else why_idle(a[0], b[0], found.changes)
        update |= {"idle": idle, "verdict": " ".join([_SAME, *idle])}
    elif found.users_needed:
        update["verdict"] = f"{found.verdict} {_what_it_takes(found, a[0])}"
    return found.model_copy(update=update)


def shared_measures(*runs: Run, also: Sequence[str] = ()) -> Measures:
    """Every built-in metric that any of the runs has, and the functions that all of them have."""
    theirs = [measures_of(run.settings, run.facts) for run in runs]
    metrics = dict.fromkeys([*(metric for each in theirs for metric in each.metrics), *also])
    reach = min(_reach_of(run) for run in runs)
    kept = (
        metric
        for metric in metrics
        if all(metric in each.metrics for each in theirs)
        or (is_built_in(metric) and depth([metric]) <= reach)
    )
    return Measures(tuple(kept), max(m.items for m in theirs), max(m.users for m in theirs))


def by_user(repeats: Repeats, measures: Measures) -> dict[str, dict[str, float]]:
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
    found: Comparison,
    deciding: Measures,
    sides: tuple[Side, Side],
    results: tuple[Repeats, Repeats],
) -> bool:
    """Whether the verdict is another if those whom a failure touched all do best, or all worst."""
    (metric,) = deciding.metrics

    def verdict(gap: Difference) -> int:
        return 0 if gap.p >= ALPHA else 1 if gap.difference > 0 else -1

    extremes = []
    for side, repeats in zip(sides, results, strict=True):
        figures = by_user(repeats, deciding)[metric]
        touched = {r.user for rs in repeats for r in rs if r.failure}
        for each in (each for each in side if each.summary.failures):
            with each.run.opened() as (store, record):
                failing = store.log(record.id).failing()
            touched |= {agent.id for agent in failing if agent.is_user}
            if items := {agent.id for agent in failing if agent.is_item}:
                touched |= {
                    r.user for rs in repeats for r in rs if not items.isdisjoint(r.candidates)
                }
        ends = min(0, *figures.values()), max(1, *figures.values())
        extremes.append([[to if u in touched else x for u, x in figures.items()] for to in ends])
    (a_worst, a_best), (b_worst, b_best) = extremes
    others = difference(metric, a_worst, b_best), difference(metric, a_best, b_worst)
    failed = max(sum(bool(r.failure) for rs in each for r in rs) for each in results)
    # With very few users nothing is ever significant, and yet the figures may be all failures.
    return 2 * failed >= sum(map(len, results[0])) or any(
        verdict(each) != verdict(found.metrics[metric]) for each in others
    )


def _compared(
    before: Repeats,
    after: Repeats,
    names: tuple[str, str],
    changed: Sequence[Change],
    measures: Measures,
    on: str,
    p: float | None = None,
) -> Comparison:
    sides = [by_user(repeats, measures) for repeats in (before, after)]
    values = {m: [list(side[m].values()) for side in sides] for m in measures.metrics}
    metrics = {metric: difference(metric, *each) for metric, each in values.items()}
    if p is not None:
        metrics[on] = metrics[on].model_copy(update={"p": p})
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
    gaps = [new - old for old, new in zip(*values[on], strict=True)]
    if is_rate(on, chain(*values[on])):
        least = significance.detectable(len(gaps), sum(map(bool, gaps)))
    else:
        least = significance.detectable_mean(gaps)
    deciding, needed = metrics[on], None
    outcome: Finding
    if deciding.p >= ALPHA:
        outcome, needed = "none", significance.needed(gaps)
    elif is_built_in(on):
        outcome = "better" if deciding.difference > 0 else "worse"
    else:  # a user's own metric may count errors
        outcome = "higher" if deciding.difference > 0 else "lower"
    finding = _finding(names, on, deciding, outcome) if reordered else _SAME
    return Comparison(
        a=names[0],
        b=names[1],
        users=len(hits),
        only_a=len(broken),
        only_b=len(repaired),
        on=on,
        p=deciding.p,
        outcome=outcome,
        verdict=f"{finding} {_reach(len(hits), least)}",
        users_needed=needed and max(needed, len(hits) + 1),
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


def _finding(names: tuple[str, str], on: str, gap: Difference, outcome: str) -> str:
    form = f".{digits_for(gap.difference)}f"
    moved = f"{metric_name(on)} goes from {gap.a:{form}} to {gap.b:{form}} (p = {p_text(gap.p)})"
    if outcome == "none":
        return f"No significant difference: {moved}, which chance could explain."
    return f"{names[1]} is {outcome} than {names[0]}: {moved}."


def _what_it_takes(found: Comparison, run: Member) -> str:
    """The unit is the user, so seeds help only while each draws other users."""
    assert found.users_needed
    said = f"To see one of the size observed would take about {found.users_needed:,} users"
    if not isinstance(each := run.settings.users, int):
        return f"{said}; more seeds would only draw other cases for the same ones."
    return f"{said}: at least {ceil(found.users_needed / each):,} seeds, if the data has so many."


def _reach(users: int, least: float | None) -> str:
    if least is None:
        return f"With {counted(users, 'user')}, no difference could have been detected."
    return f"The smallest difference that {users:,} users could reliably detect is {least:.3f}."
