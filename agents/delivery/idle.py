"""Lets new work begin when the event loop has nothing better to do."""

import asyncio
import time

WAVE = 8
"""How many begin together, and so share the graph's steps."""
BUSY_WAVE = 32
"""Where the CPU is the limit. Code that runs many times in a row runs faster."""
BUSY_SHARE, LOOK_BACK_SECONDS = 0.85, 0.5
QUIET_ROUNDS, QUIET_SECONDS = 4, 0.0004
"""The loop is idle if it goes round this often in this time."""
LONGEST_WAIT = 0.05


class IdleScheduler:
    """A request and its reply take the loop several rounds, each as long as all else in it."""

    def __init__(self) -> None:
        self._in_order = asyncio.Lock()
        self._wave = asyncio.Event()
        self._room, self._size = 0, WAVE
        self._clocks = time.perf_counter(), time.thread_time()

    async def wait(self) -> None:
        if self._room and not self._wave.is_set():
            self._room -= 1
            await self._wave.wait()
            return
        self._resize()
        self._wave, self._room = (wave := asyncio.Event()), self._size - 1
        try:
            async with self._in_order:
                await _idle()
        finally:
            wave.set()

    def _resize(self) -> None:
        now = time.perf_counter(), time.thread_time()
        passed, used = now[0] - self._clocks[0], now[1] - self._clocks[1]
        if passed > LOOK_BACK_SECONDS:
            self._clocks, self._size = now, BUSY_WAVE if used > BUSY_SHARE * passed else WAVE


async def _idle() -> None:
    latest = time.perf_counter() + LONGEST_WAIT
    while (started := time.perf_counter()) < latest:
        for _ in range(QUIET_ROUNDS):
            await asyncio.sleep(0)
        if time.perf_counter() - started < QUIET_SECONDS:
            return
