"""The two engines that run cohorts: loky on this machine's cores, and Dask on a cluster."""

import asyncio
import os
import signal
import socket
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any, Protocol
from urllib.parse import urlsplit

from harp.experiments.datasets.limits import BYTES_A_PROCESS, check_memory
from harp.experiments.runner.heap import settle_for_good
from harp.experiments.runner.temporary import temporary_folder
from harp.protocols import InputError, Stopped

MOST_DEATHS = 3
"""How often one cohort may lose its worker before the run stops. Dask's default is the same."""
CONNECT_SECONDS = 10
_KEPT_DYING = "Workers keep dying, perhaps for lack of memory. Try fewer, or none."
_started: ContextVar[list[Any]] = ContextVar("started")


class Engine(Protocol):
    async def open(self) -> str:
        """Returns this machine's address, as the workers can reach it."""

    async def size(self) -> int:
        """How many workers there are now."""

    async def run(self, task: Callable[[], Any]) -> Any:
        """Runs a task on some worker, and again on another if that one dies."""

    async def aclose(self) -> None: ...


class ProcessEngine:
    """Unlike the standard pool, loky's needs no guard in the user's script."""

    def __init__(self, workers: int) -> None:
        self._workers, self._lasting = workers, ExitStack()
        self._pool = started.pop() if (started := _started.get([])) else _new_pool(workers)
        self._lasting.enter_context(temporary_folder())  # by which a killed pool is found

    async def open(self) -> str:
        return "127.0.0.1"

    async def size(self) -> int:
        return self._workers

    async def run(self, task: Callable[[], Any]) -> Any:
        for _ in range(MOST_DEATHS):
            pool = self._pool
            try:
                # Shielded, since loky cannot end a pool that has a cancelled future.
                return await asyncio.shield(_quiet(asyncio.wrap_future(pool.submit(task))))
            except BrokenExecutor:
                if pool is self._pool:
                    self._pool = _new_pool(self._workers)
        raise Stopped(_KEPT_DYING)

    async def aclose(self) -> None:
        with self._lasting:
            await asyncio.to_thread(self._pool.shutdown, kill_workers=True)


def _new_pool(workers: int) -> Any:
    from loky import ProcessPoolExecutor

    needed = (workers + 1) * BYTES_A_PROCESS
    check_memory(f"{workers + 1} processes", needed, "Use fewer --workers")
    # A worker's population grows, which loky would take for a leak and restart it for.
    env = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
    return ProcessPoolExecutor(workers, initializer=_attend, initargs=(os.getpid(),), env=env)


@contextmanager
def head_start(workers: int, chat: bool) -> Iterator[None]:
    """Lets the next `ProcessEngine` import its libraries while the driver reads data."""
    with temporary_folder():  # by which a killed pool is found
        pool = _new_pool(workers)
        for _ in range(workers):
            pool.submit(_import_libraries, chat)
        token = _started.set([pool])
        try:
            yield
        finally:
            _started.reset(token)
            pool.shutdown(kill_workers=True)


def _import_libraries(chat: bool) -> None:
    import_module("harp.experiments.runner.executors.worker")
    if chat:
        import_module("harp.agents.minds.chat.mind")
        import_module("harp.agents.minds.chat.openai_protocol")


def _quiet(future: asyncio.Future[Any]) -> asyncio.Future[Any]:
    """A cohort that was abandoned fails unheard."""
    future.add_done_callback(lambda done: done.cancelled() or done.exception())
    return future


def _attend(driver: int) -> None:
    """A worker leaves Ctrl-C to the driver, and ends when the driver does."""
    import psutil

    def watch(process: psutil.Process) -> None:
        while process.is_running() and os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    settle_for_good()
    sys.stdout = sys.stderr  # what a stage prints must not spoil the JSON
    parent = os.getppid()
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.SIG_IGN)
    warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
    threading.Thread(target=watch, args=(psutil.Process(driver),), daemon=True).start()


class DaskEngine:
    def __init__(self, address: str) -> None:
        self._address = address
        self._client: Any = None

    async def open(self) -> str:
        from distributed import Client

        connect: Callable[..., Any] = Client
        try:
            self._client = await connect(
                self._address, timeout=CONNECT_SECONDS, asynchronous=True, set_as_default=False
            )
        except (OSError, ValueError):
            raise Stopped(
                f"No Dask scheduler answers at {self._address}. Start one with `dask scheduler`, "
                "or give another --cluster."
            ) from None
        return _own_address(self._address)

    async def size(self) -> int:
        if not (workers := await self._client.nthreads()):
            raise Stopped(f"The cluster has no workers. Add some: dask worker {self._address}")
        return len(workers)

    async def run(self, task: Callable[[], Any]) -> Any:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        try:
            return await self._client.submit(task, pure=False)
        except KilledWorker:
            raise Stopped(_KEPT_DYING) from None
        except (CancelledError, OSError) as error:
            raise Stopped(f"The cluster at {self._address} was lost ({error}).") from None
        except ImportError as error:
            raise InputError(f"A worker says: {error}. Install this HARP on each.") from None

    async def aclose(self) -> None:
        if self._client:
            await self._client.close()


def _own_address(scheduler: str) -> str:
    """Of the interface that leads to the scheduler. Choosing a route sends no packet."""
    parts = urlsplit(scheduler if "://" in scheduler else f"tcp://{scheduler}")
    routes = socket.getaddrinfo(parts.hostname, parts.port, type=socket.SOCK_DGRAM)
    family, kind, _, _, peer = min(routes, key=lambda route: route[0] != socket.AF_INET)
    with socket.socket(family, kind) as probe:
        probe.connect(peer)
        return str(probe.getsockname()[0])
