"""Groups of seeds. A group's name, or a list of runs, serves wherever a run does."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from harp.experiments.config.settings import Budget, Settings
from harp.experiments.config.wording import counted
from harp.experiments.results.notebook_runs import runs_as_html
from harp.experiments.results.slates import PersonsRound, people_by_round
from harp.experiments.results.stored_run import DEFAULT_STORE, Run
from harp.experiments.results.summary import Facts, Summary
from harp.protocols import InputError
from harp.store import Store
from harp.store.groups import GroupRecord
from harp.store.runs import RunRecord

if TYPE_CHECKING:
    import pandas as pd

Runs = str | Run | Sequence[Run]
"""A run or a group, or the name of either."""


class Group(list[Run]):
    """Runs that differ in their seeds alone, as a list with a name."""

    def __init__(self, name: str, store: Path, runs: Iterable[Run]) -> None:
        super().__init__(runs)
        self.name, self.store = name, store

    @property
    def metrics(self) -> dict[str, float]:
        """The mean of each over the runs."""
        scored = [run.metrics for run in self]
        return {name: fmean(each[name] for each in scored) for name in scored[0]}

    def export(self, *, events: bool = False) -> Iterator[dict[str, Any]]:
        """Each run's export in turn, with its `run` and `seed` on every line."""
        for run in self:
            whose = _whose(run)
            yield from (whose | line for line in run.export(events=events))

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.export())

    def exposure(self) -> "pd.DataFrame":
        """Each run's in turn, with its `run` and `seed`."""
        import pandas as pd

        return pd.concat([run.exposure().assign(**_whose(run)) for run in self], ignore_index=True)

    def command(self, verb: str, *words: str) -> str:
        return Run(self.name, self.store).command(verb, *words)

    def _repr_html_(self) -> str:
        return runs_as_html(self.name, [run.summary for run in self])


class Member:
    """A run, read once."""

    def __init__(self, run: Run, record: RunRecord | None = None, group: str = "") -> None:
        self.run, self.name, self.record = run, run.name, record or run.record
        self.group = group
        """The name of the group as which it was asked for."""

    @cached_property
    def settings(self) -> Settings:
        return Settings.model_validate(self.record.settings)

    @cached_property
    def facts(self) -> Facts:
        return Facts.model_validate(self.record.facts)

    @cached_property
    def people(self) -> list[dict[str, PersonsRound]]:
        """Of a loop: in each round, what each person did."""
        with self.run.opened() as (store, record):
            return people_by_round(store.log(record.id))

    @cached_property
    def summary(self) -> Summary:
        stored = self.record.summary
        return Summary.model_validate(stored) if stored else self.run.summary

    @property
    def repeat(self) -> tuple[int, int]:
        return self.settings.seed, self.settings.replicate

    @property
    def budget(self) -> Budget:
        """As it was given, before the other runs of a group or study had spent from it."""
        with Store(self.run.store, read_only=True) as opened:
            group = opened.groups.find(self.group) or _group_with(opened, [self.name])
        if group:
            return Budget.model_validate(group.budget)
        return self.facts.budget or self.settings.budget


def open_run(name: Runs, store: str | Path = DEFAULT_STORE) -> Run | Group:
    """The run, or the group of seeds, of this name."""
    if isinstance(name, Run | Group):
        return name
    if not isinstance(name, str):
        return _as_group(list(name))
    with Store(store, read_only=True) as opened:
        if name not in opened.runs.names() and (group := _named(opened, name)):
            return Group(group.name, opened.path, (Run(each, opened.path) for each in group.runs))
        return Run(opened.runs.get(name).name, opened.path)


def one_run(name: Runs, store: str | Path = DEFAULT_STORE) -> Run:
    """For a question about one world. Of a group, it is asked of the first, with a word of that."""
    found = open_run(name, store)
    if isinstance(found, Run):
        return found
    if not found:
        raise _unfinished(found)
    if found[1:]:
        warnings.warn(
            f"{found.name!r} is a group of {counted(len(found), 'run')}. This is of "
            f"{found[0].name}; to see another, name it, as in {found[1].name}.",
            stacklevel=1,
        )
    return found[0]


def members_of(name: Runs, store: str | Path = DEFAULT_STORE) -> list[Member]:
    """A run alone, or all of a group."""
    found = open_run(name, store)
    if isinstance(found, Run):
        return [Member(found)]
    if isinstance(name, str):
        with Store(found.store, read_only=True) as opened:
            group = opened.groups.find(found.name)
        if group and len(group.runs) < len(group.seats):
            raise _unfinished(found)
    return [Member(run, group=found.name) for run in found]


def list_groups(store: str | Path = DEFAULT_STORE) -> list[GroupRecord]:
    with Store.if_any(store) as opened:
        return opened.groups.all() if opened else []


def name_of(members: Iterable[Member]) -> str:
    first, *others = members
    return (others and first.group) or first.name


def _named(store: Store, name: str) -> GroupRecord | None:
    if group := store.groups.find(name):
        return group
    # A study's name stands for its variant, where it has only one.
    variants = [group for group in store.groups.all() if name and group.study == name]
    if variants[1:]:
        listed = ", ".join(group.name for group in variants[:20])
        raise InputError(f"{name!r} has several variants. Name one: {listed}.")
    return variants[0] if variants else None


def _as_group(runs: list[Run]) -> Group:
    if not runs:
        raise InputError("A group needs at least one run.")
    with Store(runs[0].store, read_only=True) as opened:
        group = _group_with(opened, [run.name for run in runs])
    return Group(group.name if group else runs[0].name, runs[0].store, runs)


def _group_with(store: Store, runs: Sequence[str]) -> GroupRecord | None:
    return next((group for group in store.groups.all() if set(runs) <= set(group.runs)), None)


def _unfinished(group: Group) -> InputError:
    return InputError(
        f"Group {group.name!r} has seeds that have not begun. "
        f"Finish it with: {group.command('resume')}"
    )


def _whose(run: Run) -> dict[str, Any]:
    return {"run": run.name, "seed": run.settings.seed}
