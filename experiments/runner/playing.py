"""Plays a registered run: chooses who plays its turns, and which stored ones are played again."""

import warnings
from collections.abc import Sequence
from contextlib import closing
from typing import Literal

from harp.agents.blocking import langsmith_tracing, wait_for
from harp.experiments.config.code import code_hash
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import own_code
from harp.experiments.gateway.ledger import Ledger
from harp.experiments.gateway.minds import (
    MindMaker,
    budget_guard,
    lanes_for,
    make_mind,
    stays_in_process,
)
from harp.experiments.results.summary import Facts, describe_state
from harp.experiments.runner.driver import Driver
from harp.experiments.runner.executors.local import Executor, LocalExecutor
from harp.experiments.runner.executors.shared import SharedExecutor
from harp.experiments.runner.heap import settled_heap
from harp.experiments.runner.kept_state import KeptState, note_state
from harp.experiments.runner.making import make_population
from harp.experiments.runner.population import Population
from harp.experiments.runner.progress import Progress, Watcher
from harp.experiments.runner.rehearsal import Diverged, Rehearsal
from harp.experiments.runner.temporary import clear_abandoned
from harp.store import Store
from harp.store.runs import NOT_BEGUN, RunRecord

Check = Literal["whole", "sample"]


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
        data = population.data
        again = make_population(data.dataset, population.settings, measured=data.measured)
        await _play(store, store.runs.get(record.name), again, watch, maker)


def plays_as_stored(
    store: Store, record: RunRecord, population: Population, check: Check = "whole"
) -> bool:
    """Playing every turn again is the only proof that a user's code has not changed."""
    try:
        wait_for(_play(store, record, population, None, None, check))
    except Diverged:
        return False
    except KeptState:  # a sample of such a run shows nothing either way
        return check == "sample"
    return True


async def _play(
    store: Store,
    record: RunRecord,
    population: Population,
    watch: Watcher | None,
    maker: MindMaker | None,
    check: Check | None = None,
) -> None:
    """With a `check`, it only goes over what is stored."""
    settings, kept_state = population.settings, Facts.model_validate(record.facts).kept_state
    if kept_state and record.phases_done < len(population.phases):
        done = record.phases_done  # the phase that was under way is played again, in order
        store.journal(record.id).unstage(done, population.first_round_from(done))
    with (
        population.code.in_use(),
        closing(Ledger(store.calls, record.id, settings)) as ledger,
        langsmith_tracing(settings.chat.langsmith and maker is None),
        budget_guard(settings),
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
        driver.in_order = is_local and (is_new or check == "whole" or bool(kept_state))
        if maker is None:
            driver.rehearsal = _rehearsal(store, record, population, check == "whole")
        try:
            with settled_heap():
                await (driver.check() if check else driver.drive())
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
