"""Lets new work begin when the event loop has nothing better to do."""

import asyncio
import time

WAVE = 8
"""How many begin together, and so share the graph's steps."""
QUIET_ROUNDS, QUIET_SECONDS = 4, 0.0004
"""The loop is idle if it goes round this often in this time."""
LONGEST_WAIT = 0.05


class Lulls:
    """A request and its reply take the loop several rounds, each as long as all else in it."""

    def __init__(self) -> None:
        self._in_order = asyncio.Lock()
        self._wave = asyncio.Event()
        self._room = 0

    async def wait(self) -> None:
        if self._room and not self._wave.is_set():
            self._room -= 1
            await self._wave.wait()
            return
        self._wave, self._room = (wave := asyncio.Event()), WAVE - 1
        try:
            async with self._in_order:
                await _idle()
        finally:
            wave.set()


async def _idle() -> None:
    latest = time.perf_counter() + LONGEST_WAIT
    while (started := time.perf_counter()) < latest:
        for _ in range(QUIET_ROUNDS):
            await asyncio.sleep(0)
        if time.perf_counter() - started < QUIET_SECONDS:
            return
