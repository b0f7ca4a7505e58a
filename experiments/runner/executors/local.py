"""Who plays a phase's turns: here, tasks on this process's event loop."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from typing import Any, Protocol

from harp.experiments.runner.population import Population
from harp.protocols import Address, Mind
from harp.store.packing import Batch, Packer

FLUSH_SECONDS = 0.5
LONGEST_FLUSH_SECONDS = 3
FLUSH_SHARE = 0.03
"""Flushes that take more of the time than this grow rarer, so that each rewrites fewer pages."""

WindDown = Callable[[], Awaitable[None]]
"""Awaited before unfinished turns are abandoned, so that replies already paid for can arrive."""


class Executor(Protocol):
    async def play(
        self, index: int, agents: Sequence[Address], deliver: Callable[[Batch], None]
    ) -> None:
        """Plays these agents' turns in a phase, delivering finished turns as it goes."""

    async def aclose(self) -> None: ...


class LocalExecutor:
    def __init__(self, population: Population, mind: Mind, lanes: int, wind_down: WindDown) -> None:
        self._population = population
        self._mind = mind
        self._lanes = lanes
        self._wind_down = wind_down
        self._packer = Packer()

    async def play(
        self, index: int, agents: Sequence[Address], deliver: Callable[[Batch], None]
    ) -> None:
        packer = self._packer
        passes = iter(groups := self._population.passes(index, agents))

        calls_at_once = self._lanes if self._population.waits(index) else None

        async def lane() -> None:
            for group in passes:
                await self._population.play(index, group, self._mind, packer, calls_at_once)

        lanes = (lane() for _ in range(min(self._lanes, len(groups))))
        await until_done(lanes, lambda: deliver(packer.take()), self._wind_down)

    async def aclose(self) -> None:
        await self._mind.aclose()


async def until_done(
    work: Iterable[Coroutine[Any, Any, None]], flush: Callable[[], None], wind_down: WindDown
) -> None:
    """Runs everything at once, flushing now and then. The first error ends it all."""
    tasks = list(map(asyncio.create_task, work))
    pending, pause = set(tasks), FLUSH_SECONDS
    try:
        while pending:
            ended, pending = await asyncio.wait(
                pending, timeout=pause, return_when=asyncio.FIRST_EXCEPTION
            )
            started = time.process_time()
            flush()
            due = (time.process_time() - started) / FLUSH_SHARE
            pause = max(FLUSH_SECONDS, min(due, LONGEST_FLUSH_SECONDS))
            for each in ended:
                each.result()
    finally:
        try:
            if pending:
                await wind_down()
        finally:
            for each in tasks:
                each.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
