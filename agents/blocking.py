"""Running a coroutine from plain code."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine to its end, also from a notebook, whose own event loop is running."""
    if not _is_in_event_loop():
        return asyncio.run(work)
    with (
        asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner,
        ThreadPoolExecutor(1) as thread,
    ):
        loop = runner.get_loop()
        task = loop.create_task(work)
        outcome = thread.submit(loop.run_until_complete, task)
        try:
            return outcome.result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
            thread.submit(runner.close).result()


def _is_in_event_loop() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False
