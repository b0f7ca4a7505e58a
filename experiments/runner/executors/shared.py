"""Shares a phase's turns among workers, a cohort at a time."""

import asyncio
import pickle
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from math import ceil
from pathlib import Path

from harp.experiments.gateway.ledger import Ledger
from harp.experiments.gateway.minds import lanes_for, make_mind
from harp.experiments.runner.executors import bundle
from harp.experiments.runner.executors.client import Endpoint
from harp.experiments.runner.executors.coordinator import Coordinator
from harp.experiments.runner.executors.engines import DaskEngine, Engine, ProcessEngine
from harp.experiments.runner.executors.local import LocalExecutor, until_done
from harp.experiments.runner.executors.mapped import Mapped
from harp.experiments.runner.executors.worker import play_cohort
from harp.experiments.runner.population import Population
from harp.protocols import Address
from harp.store import Store
from harp.store.packing import Batch
from harp.store.runs import RunRecord

TURNS_AT_ONCE = 256
"""In one task. More save little, and leave workers idle at the end."""


class SharedExecutor:
    """On one machine the driver is one of the workers, which saves a copy of the population."""

    def __init__(
        self, store: Store, record: RunRecord, population: Population, ledger: Ledger, scratch: Path
    ) -> None:
        settings = self._settings = population.settings
        self._store, self._record = store, record
        self._population, self._ledger = population, ledger
        data: bundle.Data
        if settings.cluster:
            data = store.datasets.parts(record.dataset)
        else:
            mapped = Mapped.write(scratch, population.data.dataset, population.built)
            data = bundle.Local(mapped, store.path.resolve(), record.id)
        self._bundle = bundle.pack(
            data, settings, population.data.measured, is_remote=bool(settings.cluster)
        )
        self._coordinator = Coordinator(ledger, lru_cache(2)(self._snapshot))
        self._endpoint: Endpoint | None = None
        self._engine: Engine = (
            DaskEngine(settings.cluster)
            if settings.cluster
            else ProcessEngine(settings.workers - 1)
        )
        self._own: LocalExecutor | None = None

    async def play(
        self, index: int, agents: Sequence[Address], deliver: Callable[[Batch], None]
    ) -> None:
        if not agents:
            return
        endpoint = self._endpoint = self._endpoint or await self._coordinator.open(
            await self._engine.open()
        )
        settings, others = self._settings, await self._engine.size()
        workers = others + (not settings.cluster)
        lanes = ceil(lanes_for(settings) / workers)
        cohorts = self._cohorts(index, agents, workers, lanes)

        async def send_out() -> None:
            for cohort in cohorts:
                for batch in await self._engine.run(
                    partial(play_cohort, endpoint, lanes, index, cohort)
                ):
                    deliver(batch)

        async def play_here() -> None:
            await asyncio.sleep(0.01)  # the workers start up while this process loads its mind
            self._own = self._own or LocalExecutor(
                self._population, make_mind(settings, self._ledger), lanes, self._ledger.wind_down
            )
            for cohort in cohorts:
                await self._own.play(index, cohort, deliver)

        # With no model to wait for, each worker has a second cohort queued so that it never idles.
        players = [send_out() for _ in range(others * (1 if settings.uses_chat else 2))]
        players += [] if settings.cluster else [play_here()]
        await until_done(players, lambda: deliver(Batch()), self._ledger.wind_down)

    async def aclose(self) -> None:
        if self._endpoint:
            await self._coordinator.aclose()
        await self._engine.aclose()
        if self._own:
            await self._own.aclose()

    def _cohorts(
        self, index: int, agents: Sequence[Address], workers: int, lanes: int
    ) -> Iterator[list[Address]]:
        if self._settings.uses_chat and self._population.phases[index].who == "user":
            # As many for each worker, and long enough that its lanes are seldom draining.
            rounds = ceil(len(agents) / (workers * max(4 * lanes, 64)))
            least = most = ceil(len(agents) / (workers * rounds))
        else:
            most = TURNS_AT_ONCE * (1 if self._population.phases[index].who == "user" else 4)
            least = min(most // 16, ceil(len(agents) / (4 * workers)))
        start = 0
        while start < len(agents):
            size = min(most, max(least, (len(agents) - start) // (4 * workers)))
            yield list(agents[start : start + size])
            start += size

    def _snapshot(self, piece: int) -> bytes:
        """Piece 0 makes the population, and piece N takes a remote one through the Nth barrier."""
        if piece == 0:
            return self._bundle
        log, index = self._store.log(self._record.id), piece - 1
        return pickle.dumps(self._population.changes(log, index).portable())
