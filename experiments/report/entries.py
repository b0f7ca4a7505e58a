"""The runs of a report, labelled, and grouped by the cases that they ranked."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from harp.experiments.report.parts import Number
from harp.experiments.results.analysis.alike import check_alike, recipe_of
from harp.experiments.results.analysis.cases import cases_key, finished
from harp.experiments.results.analysis.differences import flat, shown
from harp.experiments.results.analysis.doubts import Side
from harp.experiments.results.analysis.effort import Effort, effort
from harp.experiments.results.groups import Member, members_of, name_of
from harp.experiments.results.stored_run import Run
from harp.experiments.studies.study import REPEATING, short

LONGEST_LABEL = 48
WEIGHTS = "understand.gate.weights"
_OF_CASES = ("dataset", "users", "split", "candidates", "negatives", "metrics", *REPEATING)


class ReportedRun:
    """A finished run, read once."""

    def __init__(self, member: Member, side: Side) -> None:
        self.member, self.side, run = member, side, member.run
        """With the other seeds of its group, which every test takes together."""
        self.run, self.results, self.summary = run, finished(run), run.summary
        self.label = self.summary.preset
        settings, facts = flat(run.settings), run.facts
        weights = [settings.pop(key) for key in list(settings) if key.startswith(WEIGHTS)]
        self.settings: dict[str, Any] = {
            "preset": self.summary.preset,
            "dataset": facts.dataset,
            **settings,
            **({WEIGHTS: "/".join(f"{each:.2g}" for each in weights)} if weights else {}),
        }
        """By dotted name, with the gate's four weights as one."""
        self._files = facts.fingerprints

    @cached_property
    def effort(self) -> Effort:
        return effort(self.run)

    def apart_from(self, *names: str) -> str:
        """The same for runs whose settings differ in these, or beneath these, alone."""
        beneath = tuple(name + "." for name in names)
        rest = {k: v for k, v in self.settings.items() if not (k + ".").startswith(beneath)}
        return json.dumps([rest, self._files], sort_keys=True)

    def score(self, metric: str) -> Number:
        return Number(self.summary.metrics[metric], interval=self.summary.intervals[metric])


@dataclass(frozen=True)
class Group:
    """Runs on the same cases. The others are tested against the first."""

    title: str
    entries: Sequence[ReportedRun]

    def rung(self, preset: str) -> ReportedRun | None:
        return next((entry for entry in self.entries if entry.summary.preset == preset), None)

    @property
    def one_case_each(self) -> bool:
        """What the paper's own analyses assume."""
        return self.entries[0].summary.cases == self.entries[0].summary.users

    @property
    def source(self) -> str:
        """For a caption, which travels without the page."""
        return f"{self.title}, seed {self.entries[0].settings['seed']}. {self._minds}"

    @property
    def pooled_source(self) -> str:
        """The same, for figures that take all the seeds of each group."""
        seeds = dict.fromkeys(str(m.settings.seed) for each in self.entries for m in each.side)
        word = "seeds" if len(seeds) > 1 else "seed"
        return f"{self.title}, {word} {', '.join(seeds)}. {self._minds}"

    @property
    def _minds(self) -> str:
        minds = dict.fromkeys(entry.summary.mind.partition(" at ")[0] for entry in self.entries)
        named = ("embedded (no language model)" if m == "embedded" else m for m in minds)
        return f"Mind: {', '.join(named)}."


@dataclass(frozen=True)
class Contents:
    repeats: Sequence[Sequence[ReportedRun]]
    """Every run, with those that differ in seed or replicate alone together."""
    groups: Sequence[Group]
    """The first of each set of repeats."""


def sides_of(given: Iterable[Side]) -> list[Side]:
    """Each group as it is. Runs that are given one by one are gathered, where they are repeats."""
    sides: list[Side] = []
    loose: list[list[Member]] = []
    for side in given:
        first = side[0]
        if any(first.run == each.run for other in sides for each in other) and not side[1:]:
            continue
        if first.group:
            check_alike(side)
            sides.append(side)
        elif home := next((each for each in loose if _is_repeat(first, each)), None):
            home.append(first)
        else:
            loose.append([first])
            sides.append(loose[-1])
    return [
        members_of([m.run for m in side]) if side[1:] and side in loose else side for side in sides
    ]


def gather(sides: Iterable[Side], labels: Mapping[Run, str]) -> Contents:
    distinct = {tuple(each.run for each in side): side for side in sides}
    repeats = [[ReportedRun(each, side) for each in side] for side in distinct.values()]
    firsts = [each[0] for each in repeats]
    by_cases: dict[str, list[ReportedRun]] = {}
    for entry in firsts:
        by_cases.setdefault(cases_key(entry.results), []).append(entry)
    groups: list[Group] = []
    for entries in by_cases.values():
        _label(entries, labels)
        title = _title(entries[0])
        if title in (group.title for group in groups):
            title += f" (those of {entries[0].run.name})"
        groups.append(Group(title, entries))
    return Contents(repeats, groups)


def differing(
    entries: Sequence[ReportedRun], entry: ReportedRun, ignored: Sequence[str] = ()
) -> list[str]:
    """`entry`'s values of the settings on which the entries disagree."""
    return [
        f"{short(key)}={shown(value).rpartition('.py:')[2]}"
        for key, value in entry.settings.items()
        if key not in ignored and any(e.settings.get(key, value) != value for e in entries)
    ]


def _is_repeat(run: Member, others: Sequence[Member]) -> bool:
    is_new = all(run.repeat != other.repeat for other in others)
    return (
        is_new
        and recipe_of(run) == recipe_of(others[0])
        and run.settings.preset == others[0].settings.preset
    )


def _label(entries: Sequence[ReportedRun], given: Mapping[Run, str]) -> None:
    for entry in entries:
        kin = [other for other in entries if other.summary.preset == entry.summary.preset]
        made = ", ".join([entry.summary.preset, *differing(kin, entry, _OF_CASES)])
        entry.label = given.get(entry.run) or (
            made if len(made) <= LONGEST_LABEL else name_of(entry.side)
        )
    labels = [entry.label for entry in entries]
    for entry in entries:
        if labels.count(entry.label) > 1:
            entry.label = name_of(entry.side)


def _title(entry: ReportedRun) -> str:
    summary = entry.summary
    sizes = sorted({len(result.candidates) for result in entry.results})
    size = " to ".join(dict.fromkeys(f"{each:,}" for each in (sizes[0], sizes[-1])))
    among = f"{size} candidates, {summary.negatives} negatives"
    if summary.negatives == "all":
        among = "the whole catalogue"
    return f"{summary.dataset}: {summary.describe_cases()}, {among}"
