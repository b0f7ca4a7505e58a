"""Closed loops side by side. Users in a loop affect each other, so the unit is the seed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Literal

import numpy as np

from harp.experiments.config.pacing import is_among
from harp.experiments.config.wording import counted
from harp.experiments.environments.measures import BETTER_HIGH, BETTER_LOW, DECIMALS, titles_of
from harp.experiments.results.analysis import doubts
from harp.experiments.results.analysis.attacks import untested_attack
from harp.experiments.results.analysis.credentials import (
    check_of,
    credentials,
    no_better_than_chance,
)
from harp.experiments.results.analysis.differences import Change, changes, later_settings
from harp.experiments.results.analysis.doubts import Side
from harp.experiments.results.analysis.idle import why_idle
from harp.experiments.results.analysis.verdict import BaseComparison, Line, digits_for
from harp.experiments.results.analysis.verdict_check import Verdicts
from harp.experiments.results.groups import Member, name_of
from harp.experiments.results.statistics import significance
from harp.experiments.results.statistics.significance import ALPHA, Estimated, holm, p_text, t_test
from harp.graph.edges import Floats
from harp.protocols import Frozen, InputError
from harp.protocols.errors import unknown

ENOUGH_SEEDS = 5
MOST_FAILED = 0.05
"""Failures and empty slates spread through a loop, so with this share of them no gap is safe."""
_ROUNDING = 2.01 * 10**-DECIMALS
_OF_THE_WORLD = ("seed", "users", "split", "warmup_rounds")
_OF_THE_USERS = (
    *("user", "pickiness", "acceptance", "position_bias"),
    *("drift", "boredom", "patience", "remembers", "price_response"),
)
_ONE_SEED = (
    "No verdict from one seed. The differences are exactly what the change did to this one world, "
    "and another seed could reverse them."
)
_OVER_USERS = (
    "With one seed, intervals are over users, as if they did not affect each other, and "
    "measures of the whole world have none. For a verdict, use --seeds 1,2,3,4,5."
)
_FAILED_ITS_CHECK = "These simulated people ordered real recommenders wrongly, so may do so here."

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

    @property
    def has_moved(self) -> bool:
        return any(each and each.difference for each in self.rounds)

    @property
    def is_constant(self) -> bool:
        """Whether it is the same in every seed."""
        return self.unit == "seed" and self.low == self.high and bool(self.difference)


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
        if self.on:
            tested = f"Only {self.on} is tested."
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
        _check_one_world(*pair)
    rounds = rounds or rounds_apart(*pairs[0])
    seeds = tuple(dict.fromkeys(each.settings.seed for each in a))
    shared = titles_of(*(each.summary.rounds[0] for each in (*a, *b)))
    figures = {
        name: (by_seed(a, name, rounds), by_seed(b, name, rounds))
        for name in measures or shared
        if name in shared
    }
    if on and on not in figures:
        raise unknown("measure", on, figures)
    by_user = [] if seeds[1:] else [_by_user(side, rounds) for side in (a, b)]
    # In a first round of conversations nobody has affected another yet, so each is a sample.
    is_of_samples = bool(seeds[1:]) or (list(rounds) == [1] and all("turns" in e for e in by_user))
    gaps = _tested(_gaps(figures, by_user), on)
    is_of_samples &= bool(seeds[1:]) or any(gap.p is not None for gap in gaps.values())
    for name, p in (ps or {}).items():
        gaps[name] = gaps[name].model_copy(update={"p": p})
    differing = [name for name, gap in gaps.items() if gap.p is not None and gap.p < ALPHA]
    doubt = _could_explain(a, b, [gaps[name] for name in differing])
    is_same = all(np.allclose(*pair, 0, 1e-12, equal_nan=True) for pair in figures.values())
    is_tested = [gap.unit == "seed" for name, gap in gaps.items() if on in (None, name)]
    is_undefined = not (any(is_tested) if seeds[1:] else is_tested)
    check = check_of(a[0], b[0])
    unfit = _unfit_people(a, b, check)
    untested = untested_attack(a[0], on, is_same) or untested_attack(b[0], on, is_same)
    conclusive = is_of_samples and not (doubt or is_undefined or unfit or untested)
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
            *([] if is_of_samples else [_OVER_USERS]),
            *_warnings(a, b, len(seeds), gaps),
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


def _gaps(figures: Figures, by_user: Sequence[dict[str, Floats]]) -> dict[str, MeasureGap]:
    """Of the measures that have a value in both, in some round of some seed."""
    gaps = {}
    for name, (a, b) in figures.items():
        if np.isnan(b - a).all():
            continue
        users = [each[name] for each in by_user if name in each]
        is_by_user = len(users) == 2 and users[0].shape == users[1].shape
        gaps[name] = _gap(a, b, users[1] - users[0] if is_by_user else None)
    return gaps


def _tested(gaps: dict[str, MeasureGap], on: str | None) -> dict[str, MeasureGap]:
    if on is None:
        return corrected([gaps])[0]
    return {n: gap if n == on else gap.model_copy(update={"p": None}) for n, gap in gaps.items()}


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


def _unrounded(gaps: list[float]) -> list[float]:
    """Rounding may set equal gaps apart, and a t test would take that for certainty."""
    if max(gaps) - min(gaps) <= _ROUNDING < min(map(abs, gaps)):
        return [fmean(gaps)] * len(gaps)
    return gaps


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
    if needed:
        size, how = f"{gap.difference:{gap.form}}", "" if on else f", with --on {likeliest}"
        said += f" To see a gap of the size observed in {likeliest}, {size}, would take about "
        said += f"{needed:,} seeds{how}."
    elif seeds > 1:
        said += " The mean gap is exactly 0, which no number of seeds would show."
    update = {"verdict": said, "outcome": on and "none", "seeds_needed": needed}
    return found.model_copy(update=update)


def corrected(families: Sequence[dict[str, MeasureGap]]) -> list[dict[str, MeasureGap]]:
    """By Holm's method, over them all. A measure that never moved is no test.

    Nor is one whose gap is the same in every seed, for which `t_test` already takes the worst case.
    """

    def is_test(gap: MeasureGap) -> bool:
        return gap.p_alone is not None and bool(gap.low or gap.high) and not gap.is_constant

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
    found: defaultdict[int, list[list[float]]] = defaultdict(list)
    for each in side:
        found[each.settings.seed].append([each.summary.rounds[n - 1][measure] for n in rounds])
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
        found, before, after = t_test(_unrounded(each_gap)), fmean(ours), fmean(theirs)
        difference = round(after - before, 12)
        return Gap(a=before, b=after, difference=difference, low=found.low, high=found.high), found

    whole = over(slice(None))
    assert whole is not None
    (gap, tested), rounds = whole, (over(slice(n, n + 1)) for n in range(a.shape[1]))
    unit: Literal["seed", "user"] = "seed" if of_users is None else "user"
    needed = significance.needed(defined(mean_of_defined(gaps))) if unit == "seed" else None
    return MeasureGap(
        **dict(gap),
        p=tested.p,
        p_alone=tested.p,
        unit=None if tested.p is None else unit,
        rounds=tuple(each and each[0] for each in rounds),
        seeds_needed=needed,
    )


def _by_user(side: Side, rounds: Sequence[int]) -> dict[str, Floats]:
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


def _check_one_world(a: Member, b: Member) -> None:
    apart = [
        Change(setting=name, a=a.record.settings[name], b=b.record.settings[name])
        for name in _OF_THE_WORLD
        if getattr(a.settings, name) != getattr(b.settings, name)
    ]
    if not apart and not _have_one_dataset(a, b):
        named = [f"{each.facts.dataset} ({each.facts.content[:8]})" for each in (a, b)]
        apart.append(Change(setting="dataset", a=named[0], b=named[1]))
    if apart:
        raise InputError(
            f"Loops {a.name!r} and {b.name!r} are of different worlds, so they cannot be paired. "
            f"They differ in {'; '.join(map(str, apart))}. To change one thing in the same world: "
            f"{a.run.command('swap', 'SLOT=NAME')}"
        )


def _have_one_dataset(a: Member, b: Member) -> bool:
    """Items that a loop adds are stored with its data, and do not make it another."""
    if a.facts.content == b.facts.content:
        return True
    added = {i.id for run in (a, b) for e in run.settings.loop.interventions for i in e.add_items}
    digests = set()
    for dataset in (a.run.dataset(), b.run.dataset()):
        listed = {id: item for id, item in dataset.items.items() if id not in added}
        digests.add(replace(dataset, items=listed).content)
    return len(digests) == 1


def _unfit_people(a: Side, b: Side, check: Verdicts | None) -> str:
    ours, theirs = a[0].summary.fidelity, b[0].summary.fidelity
    has_one_rate = ours.get("fitted_acceptance") == theirs.get("fitted_acceptance")
    if has_one_rate and ours.get("reluctance") != theirs.get("reluctance"):
        return (
            "the wish to skip was fitted anew in each, to give one acceptance, which hides the "
            "change. Give both the same loop.acceptance_of and loop.acceptance_slate; or change "
            "the people by a swap with --from-round 1"
        )
    if check and check.passed:  # as where people did not choose what they rated
        return ""
    return no_better_than_chance(a) or no_better_than_chance(b)


def _could_explain(a: Side, b: Side, claimed: Sequence[MeasureGap]) -> str:
    undone = [doubts.undone_in(side, "empty", MOST_FAILED) for side in (a, b)]
    undone += [doubts.undone_in(side, "unscored", doubts.MOST_UNSCORED) for side in (a, b)]
    return " and ".join(filter(None, [_failures_could_explain(a, b, claimed), *undone]))


def _failures_could_explain(a: Side, b: Side, claimed: Sequence[MeasureGap]) -> str:
    def share(side: Side) -> float:
        failed = (max(e.summary.failed, sum(e.summary.failures.values())) for e in side)
        return sum(failed) / max(1, sum(map(doubts.turns_in, side)))

    if not (worst := max(share(a), share(b))):
        return ""
    nearest = (min(abs(g.low or 0), abs(g.high or 0)) / max(1, abs(g.a), abs(g.b)) for g in claimed)
    is_within_reach = worst >= MOST_FAILED or any(each <= worst for each in nearest)
    return " and ".join(filter(None, map(doubts.failures_in, (a, b)))) if is_within_reach else ""


def _warnings(a: Side, b: Side, seeds: int, gaps: dict[str, MeasureGap]) -> Iterator[str]:
    ours, theirs = a[0].settings.loop, b[0].settings.loop
    if 1 < seeds < ENOUGH_SEEDS:
        yield f"{seeds} seeds are few: only a large gap can show. Use {ENOUGH_SEEDS} or more."
    if ours.rounds != theirs.rounds:
        yield f"They have {ours.rounds} and {theirs.rounds} rounds. The shared ones are compared."
    if apart := [f"loop.{n}" for n in _OF_THE_USERS if _course(a[0], n) != _course(b[0], n)]:
        yield f"The simulated users differ ({', '.join(apart)}), so this tests no recommender."
    if _rules(a[0]) != _rules(b[0]):
        yield "The environments differ, so this compares two worlds, and not two recommenders."
    if "retention" in gaps and gaps["retention"].difference:
        yield "They keep different users, and acceptance and long tail are of those who stayed."
    brief = a[0].summary.fidelity
    if brief and brief["agreement"] <= brief["agreement_of_popularity"]:
        yield "The user model predicts real choices no better than popularity does."


def _course(run: Member, name: str) -> list[object]:
    """A setting of the loop as it began, and as each intervention changed it."""
    later = [each for each in later_settings(run.settings) if is_among(each[1], (f"loop.{name}",))]
    return [getattr(run.settings.loop, name), *later]


def _rules(run: Member) -> list[object]:
    later = [each for each in later_settings(run.settings) if is_among(each[1], ("environment",))]
    return [run.settings.environment, *later]
