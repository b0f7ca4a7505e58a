"""A study's runs: what is left to pay for, and playing what is left to play."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any, Self

from harp.experiments.api import run as running
from harp.experiments.api.side_by_side import Job, can_go_alone, side_by_side
from harp.experiments.config.pacing import CHANGEABLE_ON_RESUME
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import own_code
from harp.experiments.gateway.minds import check_mind
from harp.experiments.results.groups import Group
from harp.experiments.results.stored_run import Run, list_runs
from harp.experiments.runner.estimate import Estimate, rehearse
from harp.experiments.runner.launch import LONGEST_NAME
from harp.experiments.runner.populate import populate
from harp.experiments.runner.progress import Watcher
from harp.experiments.studies.budgets import cause_of, left_of
from harp.experiments.studies.findings import Findings, Trial
from harp.experiments.studies.grouping import Grouping, Repeater
from harp.experiments.studies.reuse import Earlier
from harp.experiments.studies.steps import Step
from harp.experiments.studies.study import Study
from harp.protocols import InputError, Stopped
from harp.protocols.errors import Unavailable
from harp.store import Store


class Plan:
    """`estimate()` says what is left to pay, and `run()` does what is left to do."""

    def __init__(
        self,
        study: Study,
        steps: Iterable[Step],
        store: str | Path,
        name: str | None = None,
        skipped: Mapping[str, str] = {},
        repeater: Repeater = lambda step, repeat: None,
    ) -> None:
        self.study, self._store = study, Path(store).expanduser()
        self._steps, self._skipped, self._repeater = list(steps), skipped, repeater
        self._name, self._prefix = name or "", "" if name is None else f"{name}-"
        self._as_group: tuple[str | None, str] | None = None
        """The name that was given to the whole plan as one group, and a stem for want of that."""
        self._groups: dict[str, str] = {}
        """By an arm's label, the group of its seeds."""
        self._runs: dict[str, Run] = {}
        """By identity."""
        self._spenders: set[Run] = set()
        """Other runs whose calls count against the budget."""
        if len({bool(step.settings.loop.rounds) for step in self._steps}) > 1:
            raise InputError("A study's runs must all be closed loops, or none. Give each rounds.")

    def as_group(self, name: str | None, stem: str = "") -> Self:
        """For runs that differ in their seeds alone, which are then called NAME-seedN."""
        first = self._steps[0]
        stem = (
            stem[: LONGEST_NAME - 32] or f"{first.dataset.about.name}-{first.settings.preset}-seeds"
        )
        self._as_group = name, stem
        return self

    @property
    def uses_chat(self) -> bool:
        return any(step.settings.uses_chat for step in self._steps)

    def check_minds(self) -> None:
        for step in self._steps:
            check_mind(step.settings)

    def estimate(self, watch: Watcher | None = None) -> Estimate:
        """Of the whole study, less what is cached or shared by its runs. Nothing is sent."""
        earlier, covered, parts = Earlier(self._store), set[str](), []
        prefix = self._prefix if self._as_group is None else self._as_group[0] or self._as_group[1]
        asking = {step.identity: step for step in self._steps if step.settings.uses_chat}
        with Store.if_any(self._store) as cache:
            for step in asking.values():
                done = any(each.record.status == "done" for each in earlier.like(step, prefix))
                if not done or own_code(step.settings):
                    with suppress(Unavailable):
                        population = populate(step.dataset, step.settings)
                        parts.append(rehearse(population, cache, watch, covered))
        total = _total(parts, [step.settings.model for step in self._steps])
        said = [each for step in self._steps for each in step.dataset.about.warnings]
        said += [each for part in parts for each in part.warnings]
        return total.model_copy(update={"warnings": tuple(dict.fromkeys(said))})

    def run(self, watch: Watcher | None = None) -> Findings:
        self.check_minds()
        self._find_earlier()
        reused, trials, skipped = set(self._runs), list[Trial](), dict(self._skipped)
        step = self._steps[0]
        try:
            unmade = self._play_together(watch)
            for step in self._steps:
                try:
                    if step.identity in unmade:
                        raise unmade[step.identity]
                    run = self._play(step, watch)
                except Unavailable as absent:
                    skipped[step.arm.label] = str(absent)
                else:
                    group = self._groups.get(step.arm.label, "")
                    trials.append(Trial(step.arm, run, step.identity in reused, group))
        except Stopped as stop:
            raise Stopped(self._stop_message(step, stop)) from None
        finally:
            self._seat_runs(skipped)
        if not trials:
            raise Unavailable(f"No run of the study is possible. {next(iter(skipped.values()))}")
        return Findings(self.study, tuple(trials), skipped)

    def run_group(self, watch: Watcher | None = None) -> Group:
        runs = self.run(watch).runs
        return Group(self.study.name, runs[0].store, runs)

    def _find_earlier(self) -> None:
        """Settles each group's name, and which stored runs serve."""
        earlier = Earlier(self._store)
        grouping = Grouping(self._store, earlier, self._repeater)
        repeated: defaultdict[str, list[Step]] = defaultdict(list)
        for step in self._steps:
            if step.arm.repeat:
                repeated[step.arm.label].append(step)
        self._runs, self._spenders = {}, set()
        for label, steps in repeated.items():
            given, stem = self._as_group or (None, self._stem(steps[0]))
            self._groups[label] = name = grouping.name_for(steps, given, stem)
            seats = grouping.keep(name, steps, self._name).seats
            seated = {seat.repeat: Run(seat.run, self._store) for seat in seats if seat.run}
            self._runs |= {s.identity: seated[s.repeat] for s in steps if s.repeat in seated}
            self._spenders.update(seated.values())
            if self._as_group:
                self._prefix = f"{name}-seed"
                self.study = self.study.model_copy(update={"name": name})
        for step in self._steps:
            if step.identity not in self._runs and (run := earlier.find(step, self._prefix)):
                self._runs[step.identity] = run

    def _seat_runs(self, skipped: Mapping[str, str]) -> None:
        with Store(self._store, create=True) as store:
            stored = set(store.runs.names())
            for step in self._steps:
                run, group = self._runs.get(step.identity), self._groups.get(step.arm.label)
                if group and run and run.name in stored:
                    store.groups.seat(group, {step.repeat: run.name})
            store.groups.delete(name for label, name in self._groups.items() if label in skipped)

    def _play_together(self, watch: Watcher | None) -> dict[str, Unavailable]:
        """Plays the new runs that can each go to a worker, if there are several."""
        steps = {
            step.identity: step
            for step in self._steps
            if step.identity not in self._runs and can_go_alone(step.settings, step.fork)
        }
        if len(steps) < 2:
            return {}
        jobs = {
            identity: Job(
                *(step.dataset, step.settings, self._begin(step), step.key, step.fork),
                *(self._facts(step), time.time()),
            )
            for identity, step in steps.items()
        }
        absent = side_by_side(list(jobs.values()), self._store, watch)
        self._remove(absent)
        return {key: absent[job.name] for key, job in jobs.items() if job.name in absent}

    def _play(self, step: Step, watch: Watcher | None) -> Run:
        run = self._runs.get(step.identity)
        if run and run.record.status == "done":
            return run
        others = {*self._runs.values(), *self._spenders} - {run}
        stored = set(list_runs(self._store))
        budget = left_of(step.settings.budget, (each for each in stored if each in others))
        settings = step.settings.model_copy(update={"budget": budget})
        if run:
            changeable = [key for key in CHANGEABLE_ON_RESUME if key != "base_url"]
            return running.resume_run(run, {k: _value(settings, k) for k in changeable}, watch)
        name = self._begin(step)
        try:
            return running.start(
                *(step.dataset, settings, name, self._store, watch),
                key=step.key,
                fork=step.fork,
                **self._facts(step),
            )
        except Unavailable:
            self._remove([name])
            del self._runs[step.identity]
            raise

    def _begin(self, step: Step) -> str:
        """Gives a step's run a name."""
        with Store(self._store, create=True) as store:
            taken = store.runs.taken_names() | {run.name for run in self._runs.values()}
        repeat = "".join(f"-{key}{value}" for key, value in step.arm.repeat.items())
        stem = (self._groups.get(step.arm.label) or self._stem(step)) + repeat
        names = chain([stem], (f"{stem}-{number}" for number in count(2)))
        name = next(each for each in names if each not in taken)
        self._runs[step.identity] = Run(name, self._store)
        return name

    def _remove(self, names: Iterable[str]) -> None:
        """Runs that turned out not to be possible."""
        with Store(self._store) as store:
            for name in set(names) & set(store.runs.names()):
                store.runs.delete(name)

    def _facts(self, step: Step) -> dict[str, Any]:
        group = self._groups.get(step.arm.label)
        seat = (group, step.repeat) if group else None
        return {"study": self._name, "budget": step.settings.budget, "seat": seat}

    def _stem(self, step: Step) -> str:
        arm = step.arm
        place = arm.place if arm.variant else re.sub(r"\bpreset=[^,]*", "", arm.place)
        words = "-".join([arm.variant or step.settings.preset, place])
        stem = re.sub(r"[^\w.=]+", "-", re.sub(r"[^\s=,]*/", "", words)).strip("-")
        data = step.dataset.about.name + "-loop" * bool(step.settings.loop.rounds)
        return f"{self._prefix or data + '-'}{stem}"[: LONGEST_NAME - 32]

    def _stop_message(self, step: Step, stop: Stopped) -> str:
        stored = [run for run in list_runs(self._store) if run in self._runs.values()]
        done = sum(run.record.status == "done" for run in stored)
        cause = cause_of(stop, step.settings.budget, "group" if self._as_group else "study")
        said = f"{cause} {done} of {len(self._steps)} runs are done. Repeat the command to carry on"
        if self._as_group:
            return f"{said}, or: {Run(self.study.name, self._store).command('resume')}"
        return f"{said}."


def _value(settings: Settings, key: str) -> Any:
    value: Any = settings.model_dump(mode="json")
    for part in key.split("."):
        value = value[part]
    return value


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
