"""Registers a run in a store, and sees it through to its end or to a clean stop."""

import platform
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from harp.agents.blocking import wait_for
from harp.experiments.config.slots import fingerprints
from harp.experiments.gateway.ledger import Ledger
from harp.experiments.gateway.minds import MindMaker, lanes_for, make_mind
from harp.experiments.results.stored_run import Run
from harp.experiments.results.summary import Facts, summarise
from harp.experiments.runner.driver import Driver
from harp.experiments.runner.executors.local import Executor, LocalExecutor
from harp.experiments.runner.executors.shared import SharedExecutor
from harp.experiments.runner.heap import settled_heap
from harp.experiments.runner.population import Population
from harp.experiments.runner.progress import Watcher
from harp.protocols import HarpError, InputError, Stopped
from harp.store import Store
from harp.store.runs import PhaseInfo, RunRecord

LONGEST_NAME = 120
_LIBRARIES = ("harp-rec", "langgraph", "langchain-openai", "networkx", "pydantic", "sqlalchemy")


def check_name(name: str | None, store: str | Path) -> None:
    """Refuses a bad or taken name before any time is spent on the data."""
    if name is None:
        return
    if not (0 < len(name.strip()) <= LONGEST_NAME and name.isprintable()):
        raise InputError(f"A run's name must be 1 to {LONGEST_NAME} printable characters.")
    if Path(store).expanduser().exists():
        with Store(store) as opened:
            opened.runs.check_free(name)


def register(store: Store, population: Population, name: str | None, stem: str = "") -> RunRecord:
    """Stores the dataset, if it is new, and all that a run needs in order to be resumed."""
    settings, environment = population.settings, population.environment
    dataset = environment.dataset
    dataset_id = store.datasets.find(dataset.digest) or store.datasets.add(
        dataset.digest, dataset.to_parts(), {id: item.title for id, item in dataset.items.items()}
    )
    about = dataset.about
    facts = Facts(
        dataset=about.name,
        digest=dataset.digest,
        benchmark=about.benchmark,
        has_instructions=any(environment.instruction(u, final=True) for u in environment.users),
        instructions_from=about.instructions_from,
        users=len(environment.users),
        unevaluable=len(environment.split.unevaluable),
        skipped=about.skipped,
        versions={"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
        fingerprints=fingerprints(settings),
    )
    phases = [
        PhaseInfo(name=phase.name, round=phase.round, turns=len(population.agents(index)))
        for index, phase in enumerate(population.phases)
    ]
    stem = stem or f"{about.name}-{settings.preset}" + "-loop" * bool(settings.loop.rounds)
    dumped = settings.model_dump(mode="json"), facts.model_dump(mode="json")
    return store.runs.create(name, stem, dataset_id, *dumped, phases)


def execute(
    store: Store,
    record: RunRecord,
    population: Population,
    watch: Watcher | None = None,
) -> None:
    """Plays what is left of a run. The caller holds it."""
    started = time.monotonic()

    def end(status: str, cause: str) -> None:
        seconds = record.seconds + time.monotonic() - started
        store.runs.update(record.id, status=status, cause=cause, seconds=seconds)

    try:
        settings = population.settings.model_dump(mode="json")
        store.runs.update(record.id, status="running", cause="", settings=settings)
        wait_for(play_through(store, record, population, watch))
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
    settings = population.settings
    ledger = Ledger(store.calls, record.id, settings)
    executor: Executor
    if maker is None and (settings.workers > 1 or settings.cluster):
        executor = SharedExecutor(store, record, population, ledger)
    else:
        mind = (maker or make_mind)(settings, ledger)
        executor = LocalExecutor(population, mind, lanes_for(settings), ledger.wind_down)
    usage = ledger.usage if settings.uses_chat else None
    try:
        with settled_heap():
            await Driver(store, record, population, executor, watch, usage).drive()
    finally:
        await executor.aclose()
