"""Registers a run in a store, and sees it through to its end or to a clean stop."""

import logging
import platform
import time
import warnings
from collections.abc import Sequence
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from harp.agents.blocking import langsmith_tracing, wait_for
from harp.experiments.config.code import code_hash
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import fingerprints, own_code
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.gateway.ledger import Ledger
from harp.experiments.gateway.minds import MindMaker, lanes_for, make_mind, stays_in_process
from harp.experiments.results.stored_run import Run
from harp.experiments.results.summary import Facts, describe_state, summarise
from harp.experiments.runner.driver import Driver
from harp.experiments.runner.executors.local import Executor, LocalExecutor
from harp.experiments.runner.executors.shared import SharedExecutor
from harp.experiments.runner.heap import settled_heap
from harp.experiments.runner.kept_state import KeptState, note_state
from harp.experiments.runner.populate import populate
from harp.experiments.runner.population import Population
from harp.experiments.runner.progress import Progress, Watcher
from harp.experiments.runner.rehearsal import Diverged, Rehearsal
from harp.experiments.runner.temporary import clear_abandoned
from harp.protocols import HarpError, InputError, Stopped
from harp.store import Store
from harp.store.runs import NOT_BEGUN, PhaseInfo, RunRecord

LONGEST_NAME = 120
BEAT_SECONDS = 1
_LIBRARIES = ("harp-rec", "langgraph", "langchain-openai", "networkx", "pydantic", "sqlalchemy")


def check_name(name: str | None, store: str | Path) -> None:
    """Refuses a bad or taken name before any time is spent on the data."""
    if name is None:
        return
    check_spelling(name)
    if Path(store).expanduser().exists():
        with Store(store) as opened:
            opened.runs.check_free(name)


def check_spelling(name: str) -> None:
    if not (0 < len(name.strip()) <= LONGEST_NAME and name.isprintable()):
        raise InputError(f"A run's name must be 1 to {LONGEST_NAME} printable characters.")


def keep_dataset(store: Store, dataset: Dataset) -> int:
    return store.datasets.find(dataset.digest) or store.datasets.add(
        dataset.digest, dataset.to_parts(), {id: item.title for id, item in dataset.items.items()}
    )


def phases_of(population: Population) -> list[PhaseInfo]:
    return [
        PhaseInfo(name=phase.name, round=phase.round, turns=len(population.agents(index)))
        for index, phase in enumerate(population.phases)
    ]


def register(
    store: Store, population: Population, name: str | None, stem: str = "", **known: Any
) -> RunRecord:
    """Stores the dataset, if it is new, and all that a run needs in order to be resumed.

    `known` are `Facts` that stand in for those that would be found here.
    """
    settings, environment = population.settings, population.environment
    dataset = environment.dataset
    dataset_id = keep_dataset(store, dataset)
    about = dataset.about
    versions = {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES}
    versions["code"] = code_hash()
    with population.code.in_use():
        hashes = known.pop("fingerprints", None) or fingerprints(settings)
    facts = Facts(
        dataset=about.name,
        digest=dataset.digest,
        benchmark=about.benchmark,
        has_instructions=any(environment.instruction(u, final=True) for u in environment.users),
        instructions_from=about.instructions_from,
        users=len(environment.users),
        unevaluable=len(environment.split.unevaluable),
        skipped=about.skipped,
        versions=versions,
        warnings=(*about.warnings, *environment.warnings),
        notes=tuple(environment.notes),
        own_split="split" in dataset.interactions,
        items=environment.offerable(),
        known_users=sum(map(bool, environment.split.trained.values())),
        fingerprints=hashes,
        has_hearings=True,
    ).model_copy(update=known)
    stem = stem or f"{about.name}-{settings.preset}" + "-loop" * bool(settings.loop.rounds)
    dumped = settings.model_dump(mode="json"), facts.model_dump(mode="json")
    return store.runs.create(name, stem, dataset_id, *dumped, phases_of(population))


def execute(
    store: Store,
    record: RunRecord,
    population: Population,
    watch: Watcher | None = None,
) -> None:
    """Plays what is left of a run. The caller holds it."""
    started = last_beat = time.monotonic()

    def end(status: str, cause: str) -> None:
        seconds = record.seconds + time.monotonic() - started
        store.runs.update(record.id, status=status, cause=cause, seconds=seconds)

    def beat(now: Progress) -> None:
        """So that a viewer's clock runs, and a killed run keeps its time."""
        nonlocal last_beat
        if time.monotonic() - last_beat > BEAT_SECONDS:
            last_beat = time.monotonic()
            store.runs.update(record.id, seconds=record.seconds + last_beat - started)
        if watch:
            watch(now)

    try:
        settings = population.settings.model_dump(mode="json")
        store.runs.update(record.id, status="running", cause="", settings=settings)
        _tell_budget(population.settings)
        wait_for(play_through(store, record, population, beat))
        end("done", "")
        summary = summarise(store, store.runs.get(record.name))
        store.runs.update(record.id, summary=summary.model_dump(mode="json"))
    except (Stopped, KeyboardInterrupt) as stop:
        cause = str(stop) or "Interrupted."
        with suppress(HarpError):  # a full disk cannot take the news that it is full
            end("stopped", cause)
        resume = Run(record.name, store.path).command("resume")
        raise Stopped(f"{cause} Carry on with: {resume}") from None
    except Exception as error:
        with suppress(HarpError):
            end("failed", str(error))
        raise


async def play_through(
    store: Store,
    record: RunRecord,
    population: Population,
    watch: Watcher | None,
    maker: MindMaker | None = None,
) -> None:
    """A mind from `maker` stands in for the run's own, and keeps the turns in this process."""
    try:
        await _play(store, record, population, watch, maker)
    except KeptState as kept:
        note_state(store, record, kept.variables)
        again = populate(population.environment.dataset, population.settings)
        await _play(store, store.runs.get(record.name), again, watch, maker)


def plays_as_stored(store: Store, record: RunRecord, population: Population) -> bool:
    """Plays every stored turn again. It is the only proof that a user's code has not changed."""
    try:
        wait_for(_play(store, record, population, None, None, only_check=True))
    except (Diverged, KeptState):
        return False
    return True


async def _play(
    store: Store,
    record: RunRecord,
    population: Population,
    watch: Watcher | None,
    maker: MindMaker | None,
    *,
    only_check: bool = False,
) -> None:
    settings, kept_state = population.settings, Facts.model_validate(record.facts).kept_state
    if kept_state and record.phases_done < len(population.phases):
        done = record.phases_done  # the phase that was under way is played again, in order
        store.journal(record.id).unstage(done, population.first_round_from(done))
    with (
        population.code.in_use(),
        closing(Ledger(store.calls, record.id, settings)) as ledger,
        langsmith_tracing(settings.chat.langsmith and maker is None),
        store.runs.scratch(record) as scratch,
    ):
        store.runs.clear_scratch()
        clear_abandoned()
        executor: Executor
        if maker is None and _is_shared(settings, kept_state):
            executor = SharedExecutor(store, record, population, ledger, scratch)
        else:
            mind = (maker or make_mind)(settings, ledger)
            executor = LocalExecutor(population, mind, lanes_for(settings), ledger.wind_down)
        phase = -1

        def follow(now: Progress) -> None:
            nonlocal phase
            if phase != (phase := now.phase):
                ledger.begin_phase()
            if watch:
                watch(now)

        usage = ledger.usage if settings.uses_chat else None
        is_local = isinstance(executor, LocalExecutor)
        driver = Driver(store, record, population, executor, follow, usage)
        driver.waits = settings.uses_chat and maker is None and is_local
        is_new = record.cause == NOT_BEGUN and not record.phases_done
        driver.in_order = is_local and (is_new or only_check or bool(kept_state))
        if maker is None:
            driver.rehearsal = _rehearsal(store, record, population, only_check)
        try:
            with settled_heap():
                await (driver.check() if only_check else driver.drive())
        finally:
            await executor.aclose()


def _rehearsal(
    store: Store, record: RunRecord, population: Population, is_whole: bool
) -> Rehearsal | None:
    facts, settings = Facts.model_validate(record.facts), population.settings
    keeps_state = bool(facts.kept_state)
    if population.roster.has_service and not keeps_state:
        # A failure may pass, so it bars no resumption. It does bar taking the run for a new one.
        return Rehearsal(population, record, store.log(record.id), True, True) if is_whole else None
    if not (is_whole or keeps_state):
        # A sample proves nothing once HARP has changed, and a model would have to be paid again.
        is_free = not (settings.uses_chat or settings.mind)
        if not (is_free and own_code(settings) and facts.versions.get("code") == code_hash()):
            return None
    return Rehearsal(population, record, store.log(record.id), is_whole or keeps_state, keeps_state)


def _is_shared(settings: Settings, kept_state: Sequence[str]) -> bool:
    is_asked = settings.workers > 1 or bool(settings.cluster)
    if is_asked and kept_state:
        warnings.warn(f"{describe_state(kept_state)} No worker is used.", stacklevel=1)
        return False
    if is_asked and stays_in_process(settings):
        warnings.warn(
            "A model that is given as an object is not sent to workers, so this process plays "
            "every turn. To share them, name the model as PROVIDER:NAME.",
            stacklevel=1,
        )
        return False
    return is_asked


def _tell_budget(settings: Settings) -> None:
    budget = settings.budget
    limits = [] if budget.tokens is None else [f"{budget.tokens:,} tokens"]
    limits += [] if budget.dollars is None else [f"${budget.dollars:,.10g} (US dollars)"]
    if limits and settings.uses_chat:
        logging.getLogger("harp").info("Budget: %s.", " and ".join(limits))
