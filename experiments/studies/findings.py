"""What a study found: means and spreads over its repeats, and a paired test for each row."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from pydantic import Field

from harp.experiments.environments.measures import BETTER_LOW, ever_defined
from harp.experiments.results.analysis.gaps import MeasureGap, corrected
from harp.experiments.results.analysis.loops import compare_loops
from harp.experiments.results.analysis.rankings import HIT_AT_1, compare_rankings
from harp.experiments.results.groups import Group, Member
from harp.experiments.results.notebook import tag
from harp.experiments.results.statistics import significance
from harp.experiments.results.stored_run import Run
from harp.experiments.results.summary import Summary
from harp.experiments.studies.study import Arm, Study
from harp.protocols import Frozen, InputError

if TYPE_CHECKING:
    import pandas as pd


class Trial(NamedTuple):
    arm: Arm
    run: Run
    reused: bool
    """Whether it was in the store before, finished or not."""
    group: str = ""


class Row(Frozen):
    """A variant at one point of the grid, over all its seeds and replicates."""

    variant: str
    place: str
    runs: tuple[str, ...]
    mean: dict[str, float]
    spread: dict[str, float]
    """The standard deviation over the runs; empty for one run."""
    gain: float | None = None
    """Over the first variant at this point, or with no variants over the first point. It is in
    Hit@1, or for loops in the study's first measure."""
    p: float | None = None
    """Of that gain, with Holm's correction over the study. `None` where the cases differ,
    or there is no verdict."""
    failed: int = 0
    """Cases or slates, over all its runs."""
    no_verdict: str = ""
    """Why not, where something other than the method could explain the gain."""
    measures: dict[str, MeasureGap] = Field(default_factory=dict)
    """For loops, each one's difference. Their p is corrected over the whole study."""
    rounds: tuple[int, ...] = ()
    """Those that were compared."""
    warnings: tuple[str, ...] = ()
    """What could make its verdict wrong."""

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.variant, self.place)))


@dataclass(frozen=True)
class Findings:
    study: Study
    trials: tuple[Trial, ...]
    skipped: dict[str, str]
    """Why each run that could not be made could not, by label."""

    @property
    def runs(self) -> list[Run]:
        return list(dict.fromkeys(trial.run for trial in self.trials))

    @cached_property
    def members(self) -> dict[tuple[str, str], list[Member]]:
        """By variant and place."""
        found: defaultdict[tuple[str, str], list[Member]] = defaultdict(list)
        for arm, run, _, group in self.trials:
            found[arm.variant, arm.place].append(Member(run, group=group))
        return dict(found)

    @cached_property
    def measures(self) -> dict[str, str]:
        """For loops, the titles of those that the study tests. Otherwise none."""
        summaries = (member.summary for each in self.members.values() for member in each)
        titles = ever_defined(*(round for each in summaries for round in each.rounds))
        return {name: titles[name] for name in self.study.measures if name in titles} or titles

    @cached_property
    def rows(self) -> list[Row]:
        references: dict[str, list[Member]] = {}
        rows = []
        for (variant, place), members in self.members.items():
            reference = references.setdefault(place if variant else "", members)
            if reference is members and place in self._places_against:
                reference = references.get(self._places_against[place], members)
            mean, spread = mean_and_spread([each.summary for each in members])
            row = Row(
                variant=variant,
                place=place,
                runs=tuple(each.name for each in members),
                mean=mean,
                spread=spread,
                failed=sum(each.summary.failed for each in members),
            )
            rows.append(row if reference is members else self._tested(row, reference, members))
        if self.measures:
            return list(map(_with_measures, rows, corrected([row.measures for row in rows])))
        adjusted = iter(significance.holm([row.p for row in rows if row.p is not None]))
        return [r if r.p is None else r.model_copy(update={"p": next(adjusted)}) for r in rows]

    @cached_property
    def _places_against(self) -> dict[str, str]:
        against, arms = self.study.against, (trial.arm for trial in self.trials)
        return {
            a.place: a._replace(world=against[a.world]).place for a in arms if a.world in against
        }

    @property
    def warnings(self) -> list[str]:
        """Each row's reasons for doubt. A study that tests nothing has its runs' own."""
        if not any(row.warnings for row in self.rows):
            runs = (member for members in self.members.values() for member in members)
            return list(dict.fromkeys(said for run in runs for said in run.summary.warnings))
        rows: defaultdict[str, list[str]] = defaultdict(list)
        for row in self.rows:
            for said in row.warnings:
                rows[said].append(row.label)
        tested = sum(row.gain is not None for row in self.rows)
        return [
            said if len(labels) >= tested else f"{'; '.join(labels)}: {said}"
            for said, labels in rows.items()
        ]

    def _repr_html_(self) -> str:
        warnings = (f"Warning: {each}" for each in self.warnings)
        return self.to_frame().to_html(float_format="{:.3f}".format) + tag("p", *warnings)

    def _tested(self, row: Row, reference: list[Member], members: list[Member]) -> Row:
        try:
            if self.measures:
                loops = compare_loops(reference, members, list(self.measures))
                why = "" if loops.conclusive else loops.verdict
                tested = {"measures": loops.measures, "rounds": loops.rounds, "no_verdict": why}
                return row.model_copy(update={**tested, "warnings": (*loops.idle, *loops.warnings)})
            found = compare_rankings(reference, members, HIT_AT_1)
        except InputError:  # they are on other cases, or of other worlds
            return row
        verdict = {"p": found.p} if found.conclusive else {"no_verdict": found.verdict}
        gain, warnings = found.metrics["hit@1"].difference, (*found.idle, *found.warnings)
        return row.model_copy(update={"gain": gain, "warnings": warnings, **verdict})

    def winners(self) -> dict[str, tuple[str, bool]]:
        """By place, the best variant by the first measure, and whether it is clearly ahead.

        The best has most, unless less is known to be better. It is tested against the runner-up,
        with Holm's correction over the places.
        """
        places: defaultdict[str, list[Row]] = defaultdict(list)
        leaders, gaps, measure = {}, [], next(iter(self.measures), "")
        for row in (each for each in self.rows if measure in each.mean):
            places[row.place].append(row)
        for place, rows in ((place, rows) for place, rows in places.items() if rows[1:]):
            rows.sort(key=lambda row: row.mean[measure], reverse=measure in BETTER_LOW)
            *_, second, best = rows
            with suppress(InputError):
                sides = (self.members[row.variant, place] for row in (second, best))
                found = compare_loops(next(sides), next(sides), [measure])
                leaders[place] = best.variant
                gaps.append(found.measures if found.conclusive else {})
        clear = [
            any((g.p or 0) < significance.ALPHA for g in each.values()) for each in corrected(gaps)
        ]
        return dict(zip(leaders, zip(leaders.values(), clear, strict=True), strict=True))

    def against_remark(self) -> str:
        pairs = [f"“{world}” against “{other}”" for world, other in self.study.against.items()]
        return f"The first variant is tested across worlds: {'; '.join(pairs)}." if pairs else ""

    def winner_remark(self) -> str:
        """Whether one variant wins in all of the study's worlds."""
        if self.study.against:
            return ""  # its worlds are rivals, and no test of one another's verdicts
        if len(self.study.worlds) < 2 or not (winners := self.winners()):
            return ""
        where: defaultdict[str, list[str]] = defaultdict(list)
        for place, (variant, clear) in winners.items():
            where[variant if clear else ""].append(place if clear else f"{place} ({variant} leads)")
        unclear, title = where.pop("", []), next(iter(self.measures.values())).lower()
        said = [f"{variant} wins under {'; '.join(places)}." for variant, places in where.items()]
        said += [f"None is clearly ahead under {'; '.join(unclear)}."] * bool(unclear)
        reversals = list(self._reversals())
        if len(where) > 1:
            head = "the winner changes"
        elif reversals:
            head = "the worlds disagree"
        else:
            head = "no world reverses another's verdict"
        return " ".join([f"By {title}, {head}.", *reversals, *said])

    def _reversals(self) -> Iterator[str]:
        """The variants that are significantly above the first in one place and below in another."""
        higher, lower = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
        for row in self.rows:
            if row.gain and row.p is not None and row.p < significance.ALPHA:
                (higher if row.gain > 0 else lower)[row.variant].append(row.place)
        for variant in (each for each in higher if each in lower):
            yield (
                f"Against {self.rows[0].variant}, {variant} is higher under "
                f"{'; '.join(higher[variant])}, and lower under {'; '.join(lower[variant])}."
            )

    def to_frame(self) -> "pd.DataFrame":
        """A row for each run: its variant, its place in the grid, its metrics and its cost."""
        import pandas as pd

        return pd.DataFrame(
            {
                "variant": arm.variant or summary.preset,
                **({"world": arm.world} if arm.world else {}),
                **arm.point,
                "seed": run.settings.seed,
                **arm.repeat,
                "run": run.name,
                "users": summary.users,
                "failed": summary.failed,
                **figures_of(summary),
                "calls": summary.calls.made,
                "cached": summary.calls.cached,
                "cost": summary.calls.cost,
                "seconds": summary.seconds,
            }
            for arm, run, *_ in self.trials
            for summary in [run.summary]
        )

    def instruction_remark(self) -> str:
        """How much of the last variant's gain goes when instructions do, if the study shows it."""
        last = {row.place: row for row in self.rows}
        full, bare = last.get("instruction=everywhere"), last.get("instruction=none")
        if not (full and bare and full.gain is not None and bare.gain is not None):
            return ""
        gains = (
            f"{full.variant} gains {full.gain:+.3f} with the instruction everywhere, and "
            f"{bare.gain:+.3f} without it"
        )
        if full.gain <= 0 or full.p is None or full.p >= significance.ALPHA:
            return f"{gains}: there is no significant gain for the instruction to explain."
        return f"{gains}: the instruction explains {1 - bare.gain / full.gain:.0%} of the gain."


def findings_of(group: Group) -> Findings:
    """A group, as a study with one variant."""
    arms = [Arm("", {}, {"seed": run.settings.seed}, {}) for run in group]
    trials = (Trial(arm, run, False, group.name) for arm, run in zip(arms, group, strict=True))
    return Findings(Study(name=group.name), tuple(trials), {})


def figures_of(summary: Summary) -> dict[str, float]:
    """A run's metrics, or a loop's measures as means over the rounds that define them."""
    figures = dict(summary.metrics)
    for name in ever_defined(*summary.rounds):
        figures[name] = statistics.fmean(r[name] for r in summary.rounds if r[name] is not None)
    return figures


def mean_and_spread(summaries: Sequence[Summary]) -> tuple[dict[str, float], dict[str, float]]:
    """Of each figure, over the runs that have it."""
    values: defaultdict[str, list[float]] = defaultdict(list)
    for summary in summaries:
        for name, figure in figures_of(summary).items():
            values[name].append(figure)
    spread = {name: statistics.stdev(each) for name, each in values.items() if each[1:]}
    return {name: statistics.fmean(each) for name, each in values.items()}, spread


def _with_measures(row: Row, measures: dict[str, MeasureGap]) -> Row:
    if not (first := next(iter(measures.values()), None)):
        return row
    tested = {
        "measures": measures,
        "gain": first.difference,
        "p": None if row.no_verdict else first.p,
    }
    return row.model_copy(update=tested)
