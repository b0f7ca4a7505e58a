"""Awaits a recommender that is async, such as the client of a service."""

import asyncio
import re
from collections import deque
from collections.abc import Awaitable, Callable
from inspect import isawaitable
from math import ceil
from typing import Any

from harp.agents.blocking import on_lasting_loop
from harp.agents.masking import masked
from harp.experiments.config.settings import Settings
from harp.protocols import MindFailure, Stopped
from harp.protocols.base import shorten

# An HTTP library's error quotes the address, where a password or a query may hold a key.
_SECRETS_IN_A_URL = re.compile(r"(?<=://)[^/\s]*@|\?[^\s'\"]+")


class Service:
    """It is called on one event loop for good, so that a client of its own serves every run."""

    def __init__(self, name: str, settings: Settings) -> None:
        self._name, self._seconds = name, settings.chat.timeout
        self._slots = asyncio.Semaphore(ceil(settings.concurrency / settings.workers))
        self._untold: deque[tuple[str, Callable[[], Any]]] = deque()
        self._telling = asyncio.Lock()
        self._stop: Stopped | None = None

    def tell(self, method: str, call: Callable[[], Any]) -> None:
        """A barrier cannot wait, so `fit` and `observe` are called before the next question."""
        self._untold.append((method, call))

    async def catch_up(self) -> None:
        if self._untold:
            await on_lasting_loop(self._tell_all())

    async def answer(self, asked: Awaitable[Any]) -> Any:
        """Raises `MindFailure`, which makes the case a recorded miss."""
        return await on_lasting_loop(self._await(asked))

    async def _await(self, asked: Awaitable[Any]) -> Any:
        try:
            async with self._slots, asyncio.timeout(self._seconds):
                return await asked
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise  # the run is stopping
            raise MindFailure(f"{self._name} failed: a task of its own was cancelled.") from None
        except Exception as error:
            raise MindFailure(f"{self._name} failed: {self._cause(error)}.") from None

    async def _tell_all(self) -> None:
        async with self._telling:
            while self._untold and not self._stop:
                method, call = self._untold[0]
                try:
                    if isawaitable(result := call()):
                        await result
                    self._untold.popleft()
                except Exception as error:  # every later answer would be of another recommender
                    self._stop = Stopped(f"{self._name}'s {method} failed: {self._cause(error)}.")
        if self._stop:
            raise self._stop

    def _cause(self, error: Exception) -> str:
        if type(error) is TimeoutError and not str(error):
            return f"it timed out, and chat.timeout allows {self._seconds:g} s"
        said = shorten(_SECRETS_IN_A_URL.sub("", masked(str(error))), 300).rstrip(".")
        return f"{type(error).__name__}: {said}" if said else type(error).__name__
