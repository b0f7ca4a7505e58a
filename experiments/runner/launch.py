"""Registers a run in a store, and sees it through to its end or to a clean stop."""

import logging
import platform
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from harp.agents.blocking import wait_for
from harp.experiments.config.code import code_hash
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import fingerprints
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.results.stored_run import Run
from harp.experiments.results.summary import Facts, summarise
from harp.experiments.runner.playing import play_through
from harp.experiments.runner.population import Population
from harp.experiments.runner.progress import Progress, Watcher
from harp.protocols import HarpError, InputError, Stopped
from harp.store import Store
from harp.store.runs import PhaseInfo, RunRecord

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
    settings, environment = population.settings, population.data
    dataset = environment.dataset
    dataset_id = keep_dataset(store, dataset)
    about = dataset.about
    versions = {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES}
    versions["code"] = code_hash()
    with population.code.in_use():
        hashes = known.pop("fingerprints", None) or fingerprints(settings)
    has_everyone = environment.people is not environment.users
    facts = Facts(
        dataset=about.name,
        digest=dataset.digest,
        content=dataset.content,
        log_content=dataset.log_content if settings.loop.rounds else dataset.content,
        benchmark=about.benchmark,
        has_instructions=any(environment.instruction(u, final=True) for u in environment.users),
        instructions_from=about.instructions_from,
        users=len(environment.people),
        unevaluable=0 if has_everyone else len(environment.split.unevaluable),
        skipped=about.skipped,
        versions=versions,
        warnings=(*about.warnings, *environment.warnings),
        notes=tuple(environment.notes),
        own_split="split" in dataset.interactions,
        repeats=about.repeats,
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


def _tell_budget(settings: Settings) -> None:
    budget = settings.budget
    limits = [] if budget.tokens is None else [f"{budget.tokens:,} tokens"]
    limits += [] if budget.dollars is None else [f"${budget.dollars:,.10g} (US dollars)"]
    if limits and settings.uses_chat:
        logging.getLogger("harp").info("Budget: %s.", " and ".join(limits))
