"""A study made ready: every run's settings and data are checked before anything is spent."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harp.experiments.api import run as running
from harp.experiments.config.settings import Budget, Settings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.loading import load_dataset
from harp.experiments.environments.given_lists import suited
from harp.experiments.gateway.minds import check_mind
from harp.experiments.results.stored_run import Run, list_runs
from harp.experiments.runner.estimate import Estimate, rehearse
from harp.experiments.runner.launch import LONGEST_NAME, check_name
from harp.experiments.runner.populate import populate
from harp.experiments.runner.progress import Watcher
from harp.experiments.studies import reuse
from harp.experiments.studies.findings import Findings, Trial
from harp.experiments.studies.layers import settings_of
from harp.experiments.studies.study import Arm, Study
from harp.protocols import InputError, Stopped
from harp.protocols.errors import Unavailable
from harp.store import Store


@dataclass(frozen=True)
class _Step:
    arm: Arm
    settings: Settings
    dataset: Dataset
    identity: str


class Plan:
    """`estimate()` says what is left to pay, and `run()` does what is left to do."""

    def __init__(
        self,
        data: running.Data,
        study: Study,
        given: Mapping[str, Any],
        name: str | None,
        store: str | Path,
        config: str | Path | None,
    ) -> None:
        self.study, self._store = study, Path(store).expanduser()
        self._prefix = "" if name is None else f"{name}-"
        check_name(name and self._prefix, store)
        self._steps: list[_Step] = []
        self._skipped: dict[str, str] = {}
        arms, loaded, distinct = list(study.arms()), dict[str, Dataset](), dict[str, Dataset]()
        for arm, settings in zip(arms, settings_of(study, arms, given, config), strict=True):
            if isinstance(settings, Unavailable):
                self._skipped[arm.label] = str(settings)
                continue
            if (key := f"{settings.seed} {settings.data!r}") not in loaded:
                dataset = load_dataset(data, settings.data, settings.seed)
                loaded[key] = distinct.setdefault(dataset.digest, dataset)
            settings = _protocol(study, suited(settings, loaded[key]), loaded[key])
            _check(arm, settings, loaded[key])
            self._steps.append(
                _Step(arm, settings, loaded[key], reuse.identity(loaded[key], settings))
            )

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
        return _total(parts, [step.settings.model for step in self._steps])

    def run(self, watch: Watcher | None = None) -> Findings:
        self.check_minds()
        runs, trials, skipped = self._earlier(), list[Trial](), dict(self._skipped)
        earlier = set(runs)
        for step in self._steps:
            try:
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

    def _play(self, step: _Step, runs: Mapping[str, Run], watch: Watcher | None) -> Run:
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
            return running.start(step.dataset, settings, None, self._store, watch, self._stem(step))
        except Unavailable:
            for left in reuse.stored(self._store, self._stem(step)).values():
                if left not in before and left.record.status == "failed":
                    with Store(self._store) as store:
                        store.runs.delete(left.name)
            raise

    def _stem(self, step: _Step) -> str:
        arm = step.arm
        place = arm.place if arm.variant else re.sub(r"\bpreset=[^,]*", "", arm.place)
        repeat = (f"{key}{value}" for key, value in arm.repeat.items())
        words = "-".join([arm.variant or step.settings.preset, place, *repeat])
        stem = re.sub(r"[^\w.=]+", "-", re.sub(r"[^\s=,]*/", "", words)).strip("-")
        return f"{self._prefix or step.dataset.about.name + '-'}{stem}"[: LONGEST_NAME - 8]

    def _stop_message(self, step: _Step, stop: Stopped, done: int) -> str:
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
    if settings.loop.rounds:
        raise InputError(
            "A study compares test cases, and a closed loop has none. Run each loop with "
            "`harp simulate`, and set them side by side with `harp report`."
        )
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
