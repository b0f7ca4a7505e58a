"""Runs that differ in their seeds alone, under the name that they were given together."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from harp.experiments.config.settings import Settings
from harp.experiments.results.stored_run import DEFAULT_STORE, Run
from harp.experiments.results.summary import Facts, Summary
from harp.protocols import InputError
from harp.protocols.errors import unknown
from harp.store import Store
from harp.store.runs import RunRecord

_MEMBER = re.compile(r"(.+)-seed-?\d+(-replicate\d+)?(-\d+)?")
_PACING = ("budget", "concurrency", "cohort", "workers", "cluster")


class Member:
    """A run, read once."""

    def __init__(self, run: Run, record: RunRecord | None = None) -> None:
        self.run, self.name, self.record = run, run.name, record or run.record

    @cached_property
    def settings(self) -> Settings:
        return Settings.model_validate(self.record.settings)

    @cached_property
    def facts(self) -> Facts:
        return Facts.model_validate(self.record.facts)

    @cached_property
    def summary(self) -> Summary:
        stored = self.record.summary
        return Summary.model_validate(stored) if stored else self.run.summary

    @property
    def repeat(self) -> tuple[int, int]:
        return self.settings.seed, self.settings.replicate

    @property
    def recipe(self) -> str:
        return recipe_of(self.facts.dataset, self.settings)


def recipe_of(dataset: str, settings: Settings) -> str:
    """The same for runs that are repeats of one experiment."""
    deciding = settings.model_dump(mode="json", exclude={"seed", "replicate", *_PACING})
    return json.dumps([dataset, deciding], sort_keys=True)


def group_of(record: RunRecord) -> str:
    found = _MEMBER.fullmatch(str(record.facts.get("retry_of") or record.name))
    return found[1] if found else ""


def members_of(
    name: "str | Run | Sequence[Run]", store: str | Path = DEFAULT_STORE
) -> list[Member]:
    """A run alone; or a group's newest run for each seed and replicate, in their order."""
    if not isinstance(name, str):
        if not (given := [name] if isinstance(name, Run) else list(name)):
            raise InputError("A group needs at least one run.")
        return list(map(Member, given))
    with Store(store, read_only=True) as opened:
        names, path = opened.runs.names(), opened.path
        if name in names:
            return [Member(Run(name, path), opened.runs.get(name))]
        records = opened.runs.all()
    groups = [group for group in dict.fromkeys(map(group_of, records)) if group]
    # A study's name stands for its variant, where it has only one.
    named = [group_of(record) for record in records if record.facts.get("study") == name]
    fitting = [g for g in groups if (g in named if any(named) else g.startswith(f"{name}-"))]
    fitting = [name] if name in groups else fitting
    if not fitting:
        raise unknown("run", name, [*names, *groups], f"`harp runs` lists {path}.")
    if fitting[1:]:
        raise InputError(f"{name!r} has several variants. Name one: {', '.join(fitting[:20])}.")
    found = [Member(Run(r.name, path), r) for r in records if group_of(r) == fitting[0]]
    newest = {each.repeat: each for each in found if each.recipe == found[-1].recipe}
    return [newest[repeat] for repeat in sorted(newest)]


def name_of(members: Iterable[Member]) -> str:
    first, *others = members
    return (others and group_of(first.record)) or first.name
