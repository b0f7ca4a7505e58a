"""What runs in a worker: a copy of the population, which follows the driver's barriers."""

import asyncio
import pickle
import threading
from collections.abc import Sequence
from contextlib import ExitStack

from harp.agents.blocking import langsmith_tracing, lasting_loop
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.gateway.minds import budget_guard, make_mind
from harp.experiments.runner.executors import bundle
from harp.experiments.runner.executors.client import Client, Endpoint
from harp.experiments.runner.executors.local import LocalExecutor
from harp.experiments.runner.heap import settled_heap
from harp.experiments.runner.kept_state import KeptState
from harp.experiments.runner.making import make_population
from harp.graph.threads import one_blas_thread
from harp.protocols import Address, Stopped
from harp.store import Store
from harp.store.log import Log
from harp.store.packing import Batch

_copies: dict[Endpoint, "_Copy"] = {}
_starting = threading.Lock()


def play_cohort(
    endpoint: Endpoint, lanes: int, phase: int, agents: Sequence[Address]
) -> list[Batch]:
    """The task that an engine runs. It writes nothing, so it can be run again."""
    with _starting:
        if endpoint not in _copies:
            _copies[endpoint] = _Copy(endpoint, lanes)
        playing = _copies[endpoint].play(phase, agents)
        outcome = asyncio.run_coroutine_threadsafe(playing, lasting_loop())
    return outcome.result()


class _Copy:
    def __init__(self, endpoint: Endpoint, lanes: int) -> None:
        self._endpoint, self._lanes = endpoint, lanes
        self._ready: asyncio.Future[None] = asyncio.Future(loop=lasting_loop())
        self._catching_up = asyncio.Lock()
        self._barriers_passed = 0
        self._log: Log | None = None
        self._playing: set[asyncio.Task[None]] = set()
        asyncio.run_coroutine_threadsafe(self._live(), lasting_loop())

    async def play(self, phase: int, agents: Sequence[Address]) -> list[Batch]:
        await self._ready
        with self._population.code.in_use():
            await self._catch_up(phase)
            watch = self._population.watch()
            batches = await self._play(phase, agents)
            if changed := watch.changed():
                raise KeptState(changed)
            return batches

    async def _catch_up(self, phase: int) -> None:
        async with self._catching_up:
            while (index := self._barriers_passed) < phase:
                changes = (
                    self._population.changes(self._log, index)
                    if self._log
                    else pickle.loads(await self._client.snapshot(index + 1))
                )
                self._population.pass_barrier(index, changes)
                self._barriers_passed += 1

    async def _play(self, phase: int, agents: Sequence[Address]) -> list[Batch]:
        batches: list[Batch] = []
        settings = self._population.settings
        with langsmith_tracing(settings.chat.langsmith), budget_guard(settings):
            task = asyncio.create_task(self._executor.play(phase, agents, batches.append))
        self._playing.add(task)
        try:
            await task
        except asyncio.CancelledError:
            raise Stopped("The run has stopped.") from None
        finally:
            self._playing.discard(task)
        return batches

    async def _live(self) -> None:
        """From the first task until the driver hangs up."""
        try:
            with settled_heap(), one_blas_thread(), ExitStack() as opened:
                self._client = client = await Client.open(self._endpoint)
                data, settings, measured = bundle.unpack(await client.snapshot(0), opened)
                if isinstance(data, bundle.Local):
                    dataset, built = data.mapped.read()
                    store = opened.enter_context(Store(data.store, read_only=True))
                    self._log = store.log(data.run)
                else:
                    dataset, built = Dataset.from_parts(data), None
                self._population = make_population(dataset, settings, built, measured)
                opened.enter_context(self._population.code.in_use())
                mind = make_mind(settings, client)
                self._executor = LocalExecutor(
                    self._population, mind, self._lanes, client.wind_down
                )
                self._ready.set_result(None)
                await client.listening
                for task in self._playing:
                    task.cancel()
                await self._executor.aclose()
        except Exception as error:
            if not self._ready.done():
                self._ready.set_exception(error)
        finally:
            del _copies[self._endpoint]
