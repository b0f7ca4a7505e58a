"""Closed loops side by side. Users in a loop affect each other, so the unit is the seed."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from harp.experiments.config.wording import counted
from harp.experiments.environments.measures import BETTER_HIGH, BETTER_LOW, TIPPED, titles_of
from harp.experiments.results.analysis import doubts
from harp.experiments.results.analysis.attacks import untested_attack
from harp.experiments.results.analysis.credentials import (
    check_of,
    credentials,
)
from harp.experiments.results.analysis.differences import changes
from harp.experiments.results.analysis.doubts import Side
from harp.experiments.results.analysis.gaps import (
    Figures,
    MeasureGap,
    by_seed,
    figures_by_user,
    gaps_of,
    with_tests,
)
from harp.experiments.results.analysis.idle import why_idle
from harp.experiments.results.analysis.loop_doubts import (
    check_one_world,
    could_explain,
    unfit_people,
    warnings_for,
)
from harp.experiments.results.analysis.verdict import BaseComparison, Line
from harp.experiments.results.analysis.verdict_check import Verdicts
from harp.experiments.results.groups import Member, name_of
from harp.experiments.results.statistics import significance
from harp.experiments.results.statistics.significance import ALPHA, p_text
from harp.protocols.errors import InputError, unknown

_ONE_SEED = (
    "No verdict from one seed. The differences are exactly what the change did to this one world, "
    "and another seed could reverse them."
)
_OVER_USERS = (
    "With one seed, intervals are over users, as if they did not affect each other, and "
    "measures of the whole world have none. For a verdict, use --seeds 1,2,3,4,5."
)
_NO_INTERVALS = "With one seed there are no intervals. For a verdict, use --seeds 1,2,3,4,5."
_FAILED_ITS_CHECK = "These simulated people ordered real recommenders wrongly, so may do so here."


class LoopComparison(BaseComparison):
    rounds: tuple[int, ...]
    """Those that are compared: all that both have, less a past that they share."""
    measures: dict[str, MeasureGap]
    differing: tuple[str, ...]
    """The measures in which a difference is claimed."""
    seeds_needed: int | None = None
    """Where none is claimed: for the measure that decides, or else for the likeliest."""
    check: Verdicts | None = None
    """The store's check of these simulated people against real ones, if it has one."""
    credentials: str = ""
    """That in words, or the command that makes it; and what was assumed of the people."""

    def lines(self) -> list[Line]:
        titles = titles_of(self.measures)
        return [
            Line(
                *(name, titles[name], gap.a, gap.b, gap.difference),
                None if gap.low is None or gap.high is None else (gap.low, gap.high),
                *(gap.p, name in self.differing),
            )
            for name, gap in self.measures.items()
        ]

    def caption(self) -> str:
        first, last = self.rounds[0], self.rounds[-1]
        span = f"rounds {first} to {last}" if last > first else f"round {first}"
        seeds = f"{len(self.seeds)} seeds" if self.seeds[1:] else "one seed"
        tested = "p has Holm's correction for the number of measures."
        if all(gap.p is None for gap in self.measures.values()):
            tested = "Nothing is tested."
        elif self.on:
            tested = f"Only {self.on} is tested."
        elif any(gap.is_fixed for gap in self.measures.values()):
            tested = "p has Holm's correction, except where no seed alters the measure."
        whose = f"{seeds} of {counted(self.users, 'user')}"
        return f"Means over {span}, for {whose}. {tested} {self.credentials}".strip()


def compare_loops(
    a: Side,
    b: Side,
    measures: Sequence[str] = (),
    on: str | None = None,
    ps: Mapping[str, float] | None = None,
    rounds: Sequence[int] = (),
) -> LoopComparison:
    """On `measures`, by default all that both have. With `on`, only that one is tested.

    For some of the users, `ps` has each measure's p as it was corrected, and `rounds` are those
    that are compared for all.
    """
    pairs, unpaired = doubts.paired(a, b)
    names, (a, b) = (name_of(a), name_of(b)), zip(*pairs, strict=True)
    for pair in pairs:
        check_one_world(*pair)
    rounds = rounds or rounds_apart(*pairs[0])
    seeds = tuple(dict.fromkeys(each.settings.seed for each in a))
    shared, lone = _measures_of(a, b)
    figures = {
        name: (by_seed(a, name, rounds), by_seed(b, name, rounds))
        for name in measures or shared
        if name in shared
    }
    if on in lone:
        raise InputError(f"Only {lone[on]} has {on}. Decide on one of: {', '.join(figures)}.")
    if on and on not in figures:
        raise unknown("measure", on, figures)
    by_user = [] if seeds[1:] else [figures_by_user(side, rounds) for side in (a, b)]
    # In a first round of conversations nobody has affected another yet, so each is a sample.
    is_of_samples = bool(seeds[1:]) or (list(rounds) == [1] and all("turns" in e for e in by_user))
    gaps = with_tests(gaps_of(figures, by_user), on)
    is_of_samples &= bool(seeds[1:]) or any(gap.p is not None for gap in gaps.values())
    for name, p in (ps or {}).items():
        gaps[name] = gaps[name].model_copy(update={"p": p})
    differing = [name for name, gap in gaps.items() if gap.p is not None and gap.p < ALPHA]
    doubt = could_explain(a, b, [gaps[name] for name in differing])
    is_same = all(np.allclose(*pair, 0, 1e-12, equal_nan=True) for pair in figures.values())
    is_tested = [gap.unit == "seed" for name, gap in gaps.items() if on in (None, name)]
    is_undefined = not (any(is_tested) if seeds[1:] else is_tested)
    check = check_of(a[0], b[0])
    unfit = unfit_people(a, b, check)
    untested = untested_attack(a[0], on, is_same) or untested_attack(b[0], on, is_same)
    conclusive = is_of_samples and not (doubt or is_undefined or unfit or untested)
    has_intervals = any(gap.unit for gap in gaps.values())
    changed = changes(a[0].run, b[0].run)
    found = LoopComparison(
        a=names[0],
        b=names[1],
        on=on,
        seeds=seeds,
        users=a[0].summary.users,
        rounds=tuple(rounds),
        measures=gaps,
        differing=tuple(differing) if conclusive else (),
        verdict="",
        conclusive=conclusive,
        idle=why_idle(a[0], b[0], changed) if is_same and not doubt and ps is None else (),
        changes=tuple(changed),
        check=check,
        credentials=f"{a[0].summary.assumptions} {credentials(a[0], check)}".strip(),
        failed={key: sum(e.summary.failed for e in side) for key, side in (("a", a), ("b", b))},
        warnings=(
            *unpaired,
            *_undefined(figures, names),
            *([] if measures else _left_out(lone)),
            *([] if is_of_samples else [_OVER_USERS if has_intervals else _NO_INTERVALS]),
            *warnings_for(a, b, len(seeds), gaps),
            *([_FAILED_ITS_CHECK] if check and check.passed is False else []),
            *doubts.warnings_for(a, b),
        ),
    )
    if doubt:
        verdict = f"No verdict on the method: {doubt}, which could explain the result."
        return found.model_copy(update={"verdict": verdict})
    if unfit or untested:
        return found.model_copy(update={"verdict": f"No verdict: {untested or unfit}."})
    if is_undefined:
        what = on or "every measure"
        verdict = f"No verdict: {what} is undefined in too many of the rounds and seeds."
        return found.model_copy(update={"verdict": verdict})
    if is_same:
        verdict = " ".join(
            ["No difference: every measure is the same in every round.", *found.idle]
        )
        return found.model_copy(update={"verdict": verdict, "outcome": on and "none"})
    if not conclusive:
        return found.model_copy(update={"verdict": _ONE_SEED})
    return _with_claim(found) if differing else _with_no_claim(found)


def _measures_of(a: Side, b: Side) -> tuple[list[str], dict[str, str]]:
    """Those that can be compared; and those that one side alone has, with its name."""
    ours, theirs = (titles_of(*(each.summary.rounds[0] for each in side)) for side in (a, b))
    shared = [name for name in ours if name in theirs]
    lone = {name: name_of(a if name in ours else b) for name in ours | theirs if name not in shared}
    if any(TIPPED in each.summary.rounds[0] for each in (*a, *b)) and TIPPED not in shared:
        shared.append(TIPPED)
        lone.pop(TIPPED, None)
    return shared, lone


def _left_out(lone: Mapping[str, str]) -> Iterator[str]:
    for side in dict.fromkeys(lone.values()):
        names = ", ".join(name for name, whose in lone.items() if whose == side)
        yield f"Only {side} has {names}, so that is not compared."


def _undefined(figures: Figures, names: tuple[str, str]) -> Iterator[str]:
    """Which rounds are left out may itself be an effect of the change."""
    for name, (a, b) in figures.items():
        if not np.array_equal(np.isnan(a), np.isnan(b)):
            counts = int(np.isnan(a).sum()), int(np.isnan(b).sum())
            yield (
                f"{name} is undefined in {counted(counts[0], 'round')} of {names[0]} and "
                f"{counts[1]:,} of {names[1]}. Only rounds in which both have it are compared."
            )
        elif np.isnan(a).all():
            yield f"{name} is undefined in every round, so it is not compared."


def _samples(found: LoopComparison) -> str:
    return counted(len(found.seeds), "seed") if found.seeds[1:] else counted(found.users, "user")


def _with_claim(found: LoopComparison) -> LoopComparison:
    said = []
    for line in (each for each in found.lines() if each.is_claimed):
        same = ", the same in every seed" if found.measures[line.name].is_constant else ""
        said.append(
            f"{line.title.lower()} {line.difference:{line.form}}{same} (p = {p_text(line.p or 0)})"
        )
    relation, outcome = "differs from", None
    if found.on:
        is_higher = found.measures[found.on].difference > 0
        if found.on in (*BETTER_HIGH, *BETTER_LOW):
            outcome = "better" if is_higher == (found.on in BETTER_HIGH) else "worse"
        else:
            outcome = "higher" if is_higher else "lower"
        relation = f"is {outcome} than"
    verdict = f"Over {_samples(found)}, {found.b} {relation} {found.a} in {', '.join(said)}."
    return found.model_copy(update={"verdict": verdict, "outcome": outcome})


def _with_no_claim(found: LoopComparison) -> LoopComparison:
    on, seeds = found.on, len(found.seeds)
    gaps = {on: found.measures[on]} if on else found.measures
    likeliest = min(gaps, key=lambda name: gaps[name].seeds_needed or significance.MOST_NEEDED)
    gap, where = gaps[likeliest], f" in {on}" if on else ""
    said = f"No significant difference{where} over {_samples(found)}. "
    said += "Any gap inside an interval may be real."
    needed = gap.seeds_needed and max(gap.seeds_needed, seeds + 1)
    size, how = f"{gap.difference:{gap.form}}", "" if on else f", with --on {likeliest}"
    if not on and gap.p_alone is not None and gap.p_alone < ALPHA:
        said += f" The gap in {likeliest}, {size}, would count if it were the only one tested "
        said += f"(p = {p_text(gap.p_alone)}). To be sure of it, run new seeds{how}."
    elif needed:
        said += f" To see a gap of the size observed in {likeliest}, {size}, would take about "
        said += f"{needed:,} seeds{how}."
    elif seeds > 1:
        said += " The mean gap is exactly 0, which no number of seeds would show."
    update = {"verdict": said, "outcome": on and "none", "seeds_needed": needed}
    return found.model_copy(update=update)


def rounds_apart(a: Member, b: Member) -> range:
    ours, theirs = a.settings.loop, b.settings.loop
    last = min(ours.rounds, theirs.rounds)
    apart = [
        e.round
        for x, y in ((ours, theirs), (theirs, ours))
        for e in x.interventions
        if e not in y.interventions
    ]
    first = min(apart, default=1)
    is_shared = first <= last and _before(a, first) == _before(b, first)
    return range(first if is_shared else 1, last + 1)


def _before(run: Member, round: int) -> list[dict[str, float]]:
    """The earlier rounds' measures, less those that only a later environment brings."""
    earlier = run.summary.rounds[: round - 1]
    return [{name: x for name, x in each.items() if x is not None} for each in earlier]
