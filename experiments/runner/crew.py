"""Who plays a phase's turns: here, tasks on this process's event loop."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from harp.experiments.runner.barrier import Changes
from harp.experiments.runner.population import Population
from harp.protocols import Address, Mind
from harp.store.packing import Batch, Packer

FLUSH_SECONDS = 0.25


class Crew(Protocol):
    async def play(
        self, index: int, agents: Sequence[Address], deliver: Callable[[Batch], None]
    ) -> None:
        """Plays these agents' turns in a phase, delivering finished turns as it goes."""

    def barrier(self, index: int, changes: Changes) -> None:
        """Hears of a barrier that the driver's population has passed."""

    async def aclose(self) -> None: ...


class LocalCrew:
    def __init__(
        self,
        population: Population,
        mind: Mind,
        lanes: int,
        wind_down: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`wind_down` is awaited before unfinished turns are abandoned."""
        self._population = population
        self._mind = mind
        self._lanes = lanes
        self._wind_down = wind_down

    async def play(
        self, index: int, agents: Sequence[Address], deliver: Callable[[Batch], None]
    ) -> None:
        passes, packer = iter(self._population.passes(index, agents)), Packer(index)

        async def lane() -> None:
            for group in passes:
                await self._population.play(index, group, self._mind, packer)

        lanes = [asyncio.create_task(lane()) for _ in range(min(self._lanes, len(agents)))]
        pending = set(lanes)
        try:
            while pending:
                ended, pending = await asyncio.wait(
                    pending, timeout=FLUSH_SECONDS, return_when=asyncio.FIRST_EXCEPTION
                )
                deliver(packer.take())
                for each in ended:
                    each.result()
        finally:
            if pending and self._wind_down:
                await self._wind_down()
            for each in lanes:
                each.cancel()
            await asyncio.gather(*lanes, return_exceptions=True)

    def barrier(self, index: int, changes: Changes) -> None:
        """It plays in the driver's own population, which has passed the barrier already."""

    async def aclose(self) -> None:
        await self._mind.aclose()
