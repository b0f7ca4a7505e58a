"""Starting, resuming and pricing runs from Python. The command line calls these."""

import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from harp.experiments.api.settings import change, resolve, with_named_models
from harp.experiments.api.upgrading import note_other_code, warn_of_lost_calls
from harp.experiments.config.code import code_hash
from harp.experiments.config.pacing import CHANGEABLE_ON_RESUME, is_among
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import fingerprints
from harp.experiments.config.wording import counted
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.loading import Reader
from harp.experiments.gateway.minds import check_mind
from harp.experiments.results.stored_run import DEFAULT_STORE, Run
from harp.experiments.results.summary import Facts
from harp.experiments.runner import launch, shortcuts
from harp.experiments.runner.estimate import Estimate, rehearse
from harp.experiments.runner.executors.engines import head_start
from harp.experiments.runner.loop_population import LoopPopulation
from harp.experiments.runner.own_recommender.seen_warmup import check_unseen_warmup
from harp.experiments.runner.populate import populate
from harp.experiments.runner.population import Population
from harp.experiments.runner.progress import Watcher
from harp.experiments.runner.rehearsal import Diverged
from harp.protocols import InputError
from harp.store import Store
from harp.store.runs import RunRecord

if TYPE_CHECKING:
    from harp.experiments.runner.trial import Trial

Data = str | Path | Dataset


class Fork(NamedTuple):
    """A loop whose past a new one shares."""

    run: str
    round: int
    """The first that is played again."""


def run(
    data: Data,
    settings: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    store: str | Path = DEFAULT_STORE,
    config: str | Path | None = None,
    watch: Watcher | None = None,
    **more: Any,
) -> Run:
    """Runs a population on a dataset.

    Settings are keywords (`preset="memory", users=100`) or, where their names have dots, entries
    of `settings` (`{"understand.gate.item_floor": 0.2}`). A slot takes a stage or its name,
    and `model` a name or a LangChain chat model.
    """
    return run_resolved(data, resolve({**(settings or {}), **more}, config), name, store, watch)


def run_resolved(
    data: Data, settings: Settings, name: str | None, store: str | Path, watch: Watcher | None
) -> Run:
    check_mind(settings)
    launch.check_name(name, store)
    is_local = settings.workers > 1 and not settings.cluster
    with head_start(settings.workers - 1, settings.uses_chat) if is_local else nullcontext():
        dataset, key = read(data, settings, store)
        return start(dataset, settings, name, store, watch, key=key)


def read(
    data: Data, settings: Settings, store: str | Path, reader: Reader | None = None
) -> tuple[Dataset, str]:
    """The data, from the store if a run there has read it, and the key of that reading."""
    key = shortcuts.reading_key(data, settings, store)
    return shortcuts.load(data, settings, store, key, reader or Reader()), key


def start(
    dataset: Dataset,
    settings: Settings,
    name: str | None,
    store: str | Path,
    watch: Watcher | None = None,
    stem: str = "",
    key: str = "",
    fork: Fork | None = None,
    seat: tuple[str, tuple[int, int]] | None = None,
    **known: Any,
) -> Run:
    """`run`, for data that is prepared and settings that are resolved.

    `key` is of the data's reading. `seat` is its group, with its seed and replicate.
    """
    population = populate(dataset, settings)
    for recommender in population.roster.recommenders.values():
        for warning in recommender.warnings:
            warnings.warn(warning, stacklevel=1)
    if not fork:
        with population.code.in_use():
            check_unseen_warmup(population.data, population.pipeline, population.world.view)
    with Store(store, create=True) as opened:
        shared = _shared_phases(opened, population, fork) if fork else 0
        if fork:
            state = Facts.model_validate(opened.runs.get(fork.run).facts).kept_state
            known |= {"forked_from": fork.run, "kept_state": state}
        record = launch.register(opened, population, name, stem, **known)
        if seat:
            opened.groups.seat(seat[0], {seat[1]: record.name})
        try:
            with opened.runs.holding(record):
                if key and population.data.dataset is dataset:
                    opened.runs.mark(record.id, key)
                if fork:
                    record = _inherit(opened, record, population, fork, shared)
                else:
                    shortcuts.borrow_profiles(opened, record, population)
                launch.execute(opened, record, population, watch)
        except Diverged:
            opened.runs.delete(record.name)  # it holds nothing but its parent's past
            raise
        return Run(record.name, opened.path)


def _inherit(
    store: Store, record: RunRecord, population: Population, fork: Fork, phases: int
) -> RunRecord:
    parent = store.runs.get(fork.run)
    note_other_code(store, record, parent, f"up to round {fork.round - 1}")
    store.calls.share(parent.id, record.id)
    store.journal(record.id).inherit(parent.id, phases, population.first_round_from(phases))
    return store.runs.get(record.name)


def estimate(
    data: Data,
    settings: Mapping[str, Any] | None = None,
    *,
    store: str | Path = DEFAULT_STORE,
    config: str | Path | None = None,
    watch: Watcher | None = None,
    **more: Any,
) -> Estimate:
    """The calls, tokens and cost of `run` with the same arguments. Nothing is sent or stored."""
    return estimate_resolved(data, resolve({**(settings or {}), **more}, config), store, watch)


def estimate_resolved(
    data: Data, settings: Settings, store: str | Path, watch: Watcher | None
) -> Estimate:
    dataset, _ = read(data, settings, store)
    with Store.if_any(store) as cache:
        return rehearse(populate(dataset, settings), cache, watch)


def check(
    data: Data,
    settings: Mapping[str, Any] | None = None,
    *,
    store: str | Path = DEFAULT_STORE,
    config: str | Path | None = None,
    watch: Watcher | None = None,
    **more: Any,
) -> "Trial":
    """Makes one real call of each operation of `run`, and projects its cost and time from those.

    The calls are cached, so `run` with the same arguments does not pay for them again.
    """
    return check_resolved(data, resolve({**(settings or {}), **more}, config), store, watch)


def check_resolved(
    data: Data, settings: Settings, store: str | Path, watch: Watcher | None
) -> "Trial":
    if not settings.uses_chat:
        raise InputError("--check tries a chat model, and this run has none. Add --model NAME.")
    check_mind(settings)
    from harp.experiments.runner.trial import try_out  # it imports LangChain's messages

    population = populate(read(data, settings, store)[0], settings)
    with Store(store, create=True) as opened:
        return try_out(population, opened, watch)


def resume_run(
    run: Run,
    overrides: Mapping[str, Any],
    watch: Watcher | None,
    *,
    retry_failed: bool = False,
    name: str | None = None,
) -> Run:
    """`resume`, for one run."""
    if name and not retry_failed:
        raise InputError("A resumed run keeps its name. Only --retry-failed makes a new run.")
    launch.check_name(name, run.store)
    with Store(run.store) as opened, opened.runs.holding(opened.runs.get(run.name)):
        record = opened.runs.get(run.name)
        failing = [
            phase
            for phase, counts in (opened.log(record.id).tallies() if retry_failed else ())
            if any(count.startswith("failed:") for count in counts)
        ]
        is_longer = has_more_rounds(run, overrides)
        if record.status == "done" and not (failing or is_longer):
            _changes_on_resume(run.settings, overrides)
            return run
        check_files(run)
        resolved = resumed_settings(run.settings, overrides)
        population = populate(run.dataset(), resolved)
        if not _has_phases(population, record, len(record.phases) if is_longer else None):
            raise InputError(f"Run {record.name!r} has other phases than its settings give now.")

        code = run.facts.versions.get("code")

        def go_on(next_run: RunRecord) -> None:
            if resolved.uses_chat and code != code_hash():
                paid = opened.calls.usable_of(record.id)
                warn_of_lost_calls(opened, next_run, paid, population.data.dataset, resolved)
            note_other_code(opened, next_run, record, f"up to phase {next_run.phases_done}")
            launch.execute(opened, next_run, population, watch)

        if not failing:
            if is_longer:
                phases = [phase.model_dump() for phase in launch.phases_of(population)]
                longer = {"settings": resolved.model_dump(mode="json"), "phases": phases}
                opened.runs.update(record.id, status="stopped", summary=None, **longer)
            try:
                go_on(opened.runs.get(run.name))
            except Diverged:  # nothing was added, so the run is as it was
                kept = {"status", "cause", "settings", "phases", "summary"}
                opened.runs.update(record.id, **record.model_dump(include=kept))
                raise
            return run
        first, of = min(failing), run.facts.retry_of or run.name
        known: dict[str, Any] = {"retry_of": of, "kept_state": run.facts.kept_state}
        retry = launch.register(opened, population, name, f"{run.name}-retry", **known)
        with opened.runs.holding(retry):
            opened.journal(retry.id).inherit(record.id, first, population.first_round_from(first))
            opened.calls.carry_over(record.id, retry.id)
            opened.groups.replace(record.id, retry.id)
            go_on(opened.runs.get(retry.name))
        return Run(retry.name, run.store)


def _changes_on_resume(before: Settings, overrides: Mapping[str, Any]) -> dict[str, Any]:
    # A model that was given as an object has to be given again.
    same = {f"chat.models.{name}": model for name, model in before.chat.models.items()}
    same["model"] = before.model
    named = with_named_models(overrides)
    overrides = {key: each for key, each in named.items() if key not in same or same[key] != each}
    for key in overrides:
        if not is_among(key, (*CHANGEABLE_ON_RESUME, "loop.rounds")):
            raise InputError(
                f"A resumed run cannot change {key}: start a new run, which shares the cache. "
                f"It can change {', '.join(CHANGEABLE_ON_RESUME)}."
            )
    return overrides


def resumed_settings(before: Settings, overrides: Mapping[str, Any]) -> Settings:
    overrides = _changes_on_resume(before, overrides)
    if "base_url" in overrides:
        # The model has moved, not changed: what was paid for at the old address still counts.
        overrides["chat.identity"] = before.chat.identity or before.url
    settings = change(before, overrides)
    check_mind(settings)
    return settings


def check_files(run: Run) -> None:
    """Refuses to carry a run on with other files of the user's than it began with."""
    then, now = run.facts.fingerprints, fingerprints(run.settings)
    # What is hashed now and was not then is a file that has appeared, or that a release ignored.
    new = {name for name in now if name.startswith("prompt ")}
    if changed := sorted(name for name in {*then, *new} if then.get(name) != now.get(name)):
        raise InputError(
            f"The file behind {', '.join(changed)} has changed since run {run.name!r} began. "
            "Put it back, or start a new run: calls that are the same come from the cache."
        )


def has_more_rounds(run: Run, overrides: Mapping[str, Any]) -> bool:
    if (wanted := overrides.get("loop.rounds")) is None:
        return False
    if not (rounds := run.settings.loop.rounds):
        raise InputError(f"Run {run.name!r} is not a closed loop, so it has no rounds to add to.")
    if not isinstance(wanted, int) or wanted < rounds:
        raise InputError(
            f"Run {run.name!r} has {counted(rounds, 'round')}. "
            f"Give a larger total: --rounds {2 * rounds}."
        )
    return wanted > rounds


def _has_phases(population: Population, record: RunRecord, first: int | None) -> bool:
    return [p.name for p in population.phases[:first]] == [p.name for p in record.phases[:first]]


def _shared_phases(store: Store, population: Population, fork: Fork) -> int:
    assert isinstance(population, LoopPopulation)
    parent = store.runs.get(fork.run)
    shared = min(population.plan.starts[fork.round], len(parent.phases))
    # Where the change undoes a later one that shaped the whole plan, the past is played again.
    return shared if _has_phases(population, parent, shared) else 0
