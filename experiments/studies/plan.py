"""A study made ready: every run's settings and data are checked before anything is spent."""

import re
import time
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any, Self

from harp.experiments.api import run as running
from harp.experiments.api.side_by_side import Job, can_go_alone, side_by_side
from harp.experiments.config.settings import Budget, Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.environments.given_lists import suited
from harp.experiments.gateway.minds import check_mind
from harp.experiments.results.groups import recipe_of
from harp.experiments.results.stored_run import Run, list_runs
from harp.experiments.runner.estimate import Estimate, rehearse
from harp.experiments.runner.launch import LONGEST_NAME
from harp.experiments.runner.populate import populate
from harp.experiments.runner.progress import Watcher
from harp.experiments.studies import reuse
from harp.experiments.studies.findings import Findings, Trial
from harp.experiments.studies.study import Arm, Study
from harp.protocols import InputError, Stopped
from harp.protocols.errors import Unavailable
from harp.store import Store


@dataclass(frozen=True)
class Step:
    """One run of a plan."""

    arm: Arm
    settings: Settings
    dataset: Dataset
    fork: running.Fork | None = None
    key: str = ""
    """Of the data's reading, by which a later run finds it in the store."""

    @cached_property
    def identity(self) -> str:
        return reuse.identity(self.dataset, self.settings)


def steps_of(
    data: running.Data, study: Study, resolved: Iterable[tuple[Arm, Settings]], store: str | Path
) -> Iterator[Step]:
    loaded, distinct = dict[str, tuple[Dataset, str]](), dict[str, Dataset]()
    for arm, settings in resolved:
        if (reading := f"{settings.seed} {settings.data!r}") not in loaded:
            dataset, key = running.read(data, settings, store)
            loaded[reading] = distinct.setdefault(dataset.digest, dataset), key
        dataset, key = loaded[reading]
        settings = _protocol(study, suited(settings, dataset), dataset)
        _check(arm, settings, dataset)
        yield Step(arm, settings, dataset, key=key)


class Plan:
    """`estimate()` says what is left to pay, and `run()` does what is left to do."""

    def __init__(
        self,
        study: Study,
        steps: Iterable[Step],
        store: str | Path,
        name: str | None = None,
        skipped: Mapping[str, str] = {},
    ) -> None:
        self.study, self._store = study, Path(store).expanduser()
        self._steps, self._skipped = list(steps), skipped
        self._name, self._prefix = name or "", "" if name is None else f"{name}-"
        self._group = ""
        if len({bool(step.settings.loop.rounds) for step in self._steps}) > 1:
            raise InputError("A study's runs must all be closed loops, or none. Give each rounds.")

    def as_group(self, name: str | None, stem: str = "") -> Self:
        """For runs that differ in their seeds alone, which are then called NAME-seedN."""
        first = self._steps[0]
        data, stem = first.dataset.about.name, stem[: LONGEST_NAME - 32]
        stem = stem or f"{data}-{first.settings.preset}-seeds"
        self._group = reuse.group_name(self._store, name, stem, recipe_of(data, first.settings))
        self._prefix = f"{self._group}-seed"
        self.study = self.study.model_copy(update={"name": self._group})
        return self

    @property
    def uses_chat(self) -> bool:
        return any(step.settings.uses_chat for step in self._steps)

    def check_minds(self) -> None:
        for step in self._steps:
            check_mind(step.settings)

    def estimate(self, watch: Watcher | None = None) -> Estimate:
        """Of the whole study, less what is cached or shared by its runs. Nothing is sent."""
        runs, covered, parts = self._earlier(), set[str](), []
        with Store(self._store, read_only=True) if self._store.exists() else nullcontext() as cache:
            for step in {step.identity: step for step in self._steps}.values():
                done = step.identity in runs and runs[step.identity].record.status == "done"
                if step.settings.uses_chat and not done:
                    with suppress(Unavailable):
                        population = populate(step.dataset, step.settings)
                        parts.append(rehearse(population, cache, watch, covered))
        total = _total(parts, [step.settings.model for step in self._steps])
        said = [each for step in self._steps for each in step.dataset.about.warnings]
        said += [each for part in parts for each in part.warnings]
        return total.model_copy(update={"warnings": tuple(dict.fromkeys(said))})

    def run(self, watch: Watcher | None = None) -> Findings:
        self.check_minds()
        runs, trials, skipped = self._earlier(), list[Trial](), dict(self._skipped)
        earlier = set(runs)
        try:
            unmade = self._play_together(runs, watch)
        except Stopped as stop:
            raise Stopped(self._stop_message(self._steps[0], stop, self._count_done())) from None
        for step in self._steps:
            try:
                if step.identity in unmade:
                    raise unmade[step.identity]
                runs[step.identity] = self._play(step, runs, watch)
            except Unavailable as absent:
                skipped[step.arm.label] = str(absent)
            except Stopped as stop:
                raise Stopped(self._stop_message(step, stop, len(trials))) from None
            else:
                trials.append(Trial(step.arm, runs[step.identity], step.identity in earlier))
        if not trials:
            raise Unavailable(f"No run of the study is possible. {next(iter(skipped.values()))}")
        return Findings(self.study, tuple(trials), skipped)

    def _earlier(self) -> dict[str, Run]:
        wanted = {step.identity for step in self._steps if reuse.is_traceable(step.settings)}
        stored = reuse.stored(self._store, self._prefix)
        return {identity: run for identity, run in stored.items() if identity in wanted}

    def _count_done(self) -> int:
        return sum(run.record.status == "done" for run in self._earlier().values())

    def _play_together(self, runs: dict[str, Run], watch: Watcher | None) -> dict[str, Unavailable]:
        """Adds to `runs` the new ones that can each go to a worker, if there are several."""
        steps = {
            step.identity: step
            for step in self._steps
            if step.identity not in runs and can_go_alone(step.settings, step.fork)
        }
        if len(steps) < 2:
            return {}
        taken, jobs = {run.name for run in list_runs(self._store)}, dict[str, Job]()
        for identity, step in steps.items():
            names = chain([stem := self._stem(step)], (f"{stem}-{number}" for number in count(2)))
            taken.add(name := next(each for each in names if each not in taken))
            jobs[identity] = Job(
                step.dataset, step.settings, name, step.key, step.fork, self._name, time.time()
            )
        absent = side_by_side(list(jobs.values()), self._store, watch)
        with Store(self._store) as store:
            for name in absent.keys() & store.runs.names():
                store.runs.delete(name)
        runs |= {
            key: Run(job.name, self._store) for key, job in jobs.items() if job.name not in absent
        }
        return {key: absent[job.name] for key, job in jobs.items() if job.name in absent}

    def _play(self, step: Step, runs: Mapping[str, Run], watch: Watcher | None) -> Run:
        run = runs.get(step.identity)
        if run and run.record.status == "done":
            return run
        budget = _left(step.settings.budget, (other for other in runs.values() if other != run))
        settings = step.settings.model_copy(update={"budget": budget})
        if run:
            changeable = [k for k in running.CHANGEABLE_ON_RESUME if k != "base_url"]
            return running.resume(run, {k: _value(settings, k) for k in changeable}, watch=watch)
        before = list_runs(self._store)
        try:
            return running.start(
                step.dataset,
                settings,
                None,
                self._store,
                watch,
                self._stem(step),
                key=step.key,
                fork=step.fork,
                study=self._name,
            )
        except Unavailable:
            for left in reuse.stored(self._store, self._stem(step)).values():
                if left not in before and left.record.status == "failed":
                    with Store(self._store) as store:
                        store.runs.delete(left.name)
            raise

    def _stem(self, step: Step) -> str:
        arm = step.arm
        repeat = "".join(f"-{key}{value}" for key, value in arm.repeat.items())
        place = arm.place if arm.variant else re.sub(r"\bpreset=[^,]*", "", arm.place)
        words = "-".join([arm.variant or step.settings.preset, place])
        stem = re.sub(r"[^\w.=]+", "-", re.sub(r"[^\s=,]*/", "", words)).strip("-")
        data = step.dataset.about.name + "-loop" * bool(step.settings.loop.rounds)
        start = (
            self._group or f"{self._prefix or data + '-'}{stem}"[: LONGEST_NAME - 8 - len(repeat)]
        )
        return start + repeat

    def _stop_message(self, step: Step, stop: Stopped, done: int) -> str:
        cause, budget = str(stop).partition(" Carry on with:")[0], step.settings.budget
        if cause.startswith("The budget"):
            limit = (
                f"{budget.tokens:,} tokens" if budget.tokens is not None else f"${budget.dollars:g}"
            )
            cause = f"The study's budget of {limit} has no room for another call. Raise --budget."
        return (
            f"{cause} {done} of {len(self._steps)} runs are done. Repeat the command to carry on."
        )


def _protocol(study: Study, settings: Settings, dataset: Dataset) -> Settings:
    """On its own benchmarks, the paper's figures come from what its authors' release does."""
    if not (study.paper and dataset.about.benchmark):
        return settings
    theirs = {"negatives": "listed", "bystanders": "none"}
    unset = theirs.keys() - settings.model_fields_set
    return settings.model_copy(update={key: theirs[key] for key in unset})


def _check(arm: Arm, settings: Settings, dataset: Dataset) -> None:
    if "instruction" in arm.point and settings.split == "dev":
        raise InputError("The dev split has no instructions to vary. Add --set split=test.")
    if "instruction" in arm.point and not any(user.instruction for user in dataset.users.values()):
        raise InputError(
            f"{dataset.about.name} has no instructions to vary. To write them from the held-out "
            "item, add --set data.make_instructions=item."
        )
    if arm.repeat.get("replicate") and not (settings.uses_chat or settings.mind):
        message = "The embedded mind never varies, so its replicates are equal. Use --seeds."
        warnings.warn(message, stacklevel=1)


def _value(settings: Settings, key: str) -> Any:
    value: Any = settings.model_dump(mode="json")
    for part in key.split("."):
        value = value[part]
    return value


def _left(budget: Budget, others: Iterable[Run]) -> Budget:
    """What one run may spend, once the study's other runs are paid for."""
    if budget == Budget():
        return budget
    spent = [run.summary.calls for run in others]
    dollars = sum(each.cost or 0 for each in spent)
    tokens = sum(each.prompt_tokens + each.completion_tokens for each in spent)
    return Budget(
        dollars=None if budget.dollars is None else max(0.0, budget.dollars - dollars),
        tokens=None if budget.tokens is None else max(0, budget.tokens - tokens),
    )


def _total(parts: Sequence[Estimate], models: Iterable[str]) -> Estimate:
    costs = [part.cost for part in parts]
    return Estimate(
        users=max((part.users for part in parts), default=0),
        model=", ".join(dict.fromkeys(models)),
        calls=sum(part.calls for part in parts),
        cached=sum(part.cached for part in parts),
        prompt_tokens=sum(part.prompt_tokens for part in parts),
        completion_tokens=sum(part.completion_tokens for part in parts),
        cost=None if None in costs else sum(filter(None, costs)),
        operations=dict(sum((Counter(part.operations) for part in parts), Counter[str]())),
    )
