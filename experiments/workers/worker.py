"""What runs in a worker: a copy of the population, which follows the driver's barriers."""

import asyncio
import pickle
import tempfile
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from harp.experiments.runner.crew import LocalCrew
from harp.experiments.runner.memory import settled_heap
from harp.experiments.runner.minds import make_mind
from harp.experiments.runner.populate import populate
from harp.experiments.workers import kit
from harp.experiments.workers.link import Link, Ticket
from harp.protocols import Address, Stopped
from harp.store.packing import Batch

_copies: dict[Ticket, "_Copy"] = {}
_starting = threading.Lock()


def play_cohort(ticket: Ticket, lanes: int, phase: int, agents: Sequence[Address]) -> list[Batch]:
    """The task that an engine runs. It writes nothing, so it can be run again."""
    with _starting:
        if ticket not in _copies:
            _copies[ticket] = _Copy(ticket, lanes)
        playing = _copies[ticket].play(phase, agents)
        outcome = asyncio.run_coroutine_threadsafe(playing, _event_loop())
    return outcome.result()


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for the process, so that the link and the model's connections outlive a task."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="harp", daemon=True).start()
    return loop


class _Copy:
    def __init__(self, ticket: Ticket, lanes: int) -> None:
        self._ticket, self._lanes = ticket, lanes
        self._ready: asyncio.Future[None] = asyncio.Future(loop=_event_loop())
        self._catching_up = asyncio.Lock()
        self._barriers_passed = 0
        self._playing: set[asyncio.Task[None]] = set()
        asyncio.run_coroutine_threadsafe(self._live(), _event_loop())

    async def play(self, phase: int, agents: Sequence[Address]) -> list[Batch]:
        await self._ready
        async with self._catching_up:
            while (index := self._barriers_passed) < phase:
                changes = pickle.loads(await self._link.snapshot(index + 1))
                self._population.pass_barrier(index, changes)
                self._barriers_passed += 1
        batches: list[Batch] = []
        self._playing.add(
            task := asyncio.create_task(self._crew.play(phase, agents, batches.append))
        )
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
            with tempfile.TemporaryDirectory() as folder, settled_heap():
                self._link = link = await Link.open(self._ticket)
                dataset, settings = kit.unpack(await link.snapshot(0), Path(folder))
                self._population = populate(dataset, settings)
                mind = make_mind(settings, link)
                self._crew = LocalCrew(self._population, mind, self._lanes, link.wind_down)
                self._ready.set_result(None)
                await link.listening
                for task in self._playing:
                    task.cancel()
                await self._crew.aclose()
        except Exception as error:
            if not self._ready.done():
                self._ready.set_exception(error)
        finally:
            del _copies[self._ticket]
