"""Running a coroutine from plain code."""

import asyncio
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
MOST_THREADS = 1000


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine to its end, also from a notebook, whose own event loop is running."""
    with langsmith_tracing(False), _outside_any_graph():
        return _wait_for(_with_threads(work))


def langsmith_tracing(enabled: bool) -> AbstractContextManager[None]:
    """Left alone, LangGraph uploads every turn wherever the environment turns LangSmith on."""
    from langsmith import tracing_context

    return tracing_context(enabled=enabled)


@cache
def lasting_loop() -> asyncio.AbstractEventLoop:
    """One for the process, for connections that outlive a task or a run."""
    loop = asyncio.new_event_loop()
    # A model that can only block needs a thread for each call in flight. They start when needed.
    loop.set_default_executor(ThreadPoolExecutor(MOST_THREADS))
    threading.Thread(target=loop.run_forever, name="harp", daemon=True).start()
    return loop


async def on_lasting_loop(work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, lasting_loop()))


@contextmanager
def _outside_any_graph() -> Iterator[None]:
    """In a node of a user's graph, its callbacks are kept, and its checkpointer and streams not."""
    from langchain_core.runnables.config import var_child_runnable_config as inherited

    config: Any = inherited.get() or {}
    token = inherited.set({"callbacks": config["callbacks"]} if "callbacks" in config else None)
    try:
        yield
    finally:
        inherited.reset(token)


async def _with_threads(work: Coroutine[Any, Any, T]) -> T:
    """An agent's blocking nodes wait in threads for calls, whose look-ups need threads too."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MOST_THREADS))
    return await work


def _wait_for(work: Coroutine[Any, Any, T]) -> T:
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
