"""A run's one account of its model calls: the cache, the budget and the rate limits."""

import asyncio
import time
from contextlib import suppress
from typing import NamedTuple, Protocol

from harp.experiments.config.settings import Settings
from harp.experiments.gateway.prices import cost_of
from harp.experiments.gateway.usage import Usage
from harp.protocols import Stopped
from harp.protocols.base import tokens
from harp.protocols.gateway import Cached, Call, Completion
from harp.store.calls import Calls, Spending

WIND_DOWN_SECONDS = 2
PROMPT_OVERHEAD = 1000
"""Tokens that a schema or a repair may add to a prompt."""


class Account(Protocol):
    """What a gateway needs of the ledger, which may be in another process."""

    async def claim(self, key: str) -> Cached | None:
        """The cached reply's id and text, or else the sole right to pay for it, until `release`."""

    async def admit(self, call: Call) -> None:
        """Waits until the budget and the rate limits allow one request."""

    async def settle(self, call: Call, completion: Completion | None) -> int | None:
        """Commits what a request brought, and returns its id."""

    async def release(self, key: str) -> None: ...


class _Amount(NamedTuple):
    tokens: int
    dollars: float


class _Pace:
    """Spaces things out evenly, at no more than so many a minute."""

    def __init__(self, per_minute: float | None) -> None:
        self._seconds_each = 60 / per_minute if per_minute else 0.0
        self._free_at = 0.0

    def take(self, amount: float) -> float:
        """Books an amount, and returns how long to wait before using it."""
        now = time.monotonic()
        start = max(now, self._free_at)
        self._free_at = start + amount * self._seconds_each
        return start - now


class Ledger:
    def __init__(self, calls: Calls, run: int | None, settings: Settings) -> None:
        """With no run, the calls are charged to none."""
        self._calls, self._run, self._settings = calls, run, settings
        spent = Spending() if run is None else calls.spending(run)
        self._usage = Usage(
            spent.calls, 0, spent.prompt_tokens + spent.completion_tokens, spent.cost
        )
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._claimed: dict[str, asyncio.Event] = {}
        self._in_flight: dict[str, _Amount] = {}
        self._landed = asyncio.Event()
        self._requests = _Pace(settings.chat.requests_per_minute)
        self._tokens = _Pace(settings.chat.tokens_per_minute)
        self._closed = False

    def usage(self) -> Usage:
        return self._usage

    async def claim(self, key: str) -> Cached | None:
        while key in self._claimed:
            await self._claimed[key].wait()
        if cached := self._calls.cached(key):
            self._usage = self._usage._replace(cached=self._usage.cached + 1)
            return cached
        self._claimed[key] = asyncio.Event()
        try:
            await self._slots.acquire()
        except BaseException:
            self._claimed.pop(key).set()
            raise
        return None

    async def admit(self, call: Call) -> None:
        if wait := max(self._requests.take(1), self._tokens.take(tokens(call.prompt))):
            await asyncio.sleep(wait)
        # The most that the request could cost is set aside, so the budget is never overrun.
        prompt = len(call.prompt.encode(errors="replace")) // 2 + PROMPT_OVERHEAD
        dollars = cost_of(self._settings.chat, call.model, prompt, call.max_tokens)
        most = _Amount(prompt + call.max_tokens, dollars or 0.0)
        while not self._closed and (limit := self._limit_in_the_way(most)):
            if not self._in_flight:
                raise Stopped(
                    f"The budget of {limit} has no room for another call. Raise --budget."
                )
            await self._next_landing()
        if self._closed:
            raise Stopped("The run is stopping.")
        self._in_flight[call.key] = most

    async def settle(self, call: Call, completion: Completion | None) -> int | None:
        self._land(call.key)
        if completion is None:
            return None
        prompt, reply = completion.prompt_tokens, completion.completion_tokens
        self._tokens.take(reply)
        cost, usage = cost_of(self._settings.chat, call.model, prompt, reply), self._usage
        total = usage.cost if cost is None else (usage.cost or 0) + cost
        self._usage = Usage(usage.calls + 1, usage.cached, usage.tokens + prompt + reply, total)
        return self._calls.add(self._run, call, completion, cost)

    async def release(self, key: str) -> None:
        self._land(key)
        self._slots.release()
        self._claimed.pop(key).set()

    async def wind_down(self) -> None:
        """Admits no more requests, and gives those already paid for a moment to arrive."""
        self._closed = True
        with suppress(TimeoutError):
            async with asyncio.timeout(WIND_DOWN_SECONDS):
                while self._in_flight:
                    await self._next_landing()

    def _land(self, key: str) -> None:
        self._in_flight.pop(key, None)
        self._landed.set()

    async def _next_landing(self) -> None:
        self._landed.clear()
        await self._landed.wait()

    def _limit_in_the_way(self, wanted: _Amount) -> str:
        budget, usage = self._settings.budget, self._usage
        owed = [wanted, *self._in_flight.values()]
        if budget.tokens is not None and usage.tokens + sum(o.tokens for o in owed) > budget.tokens:
            return f"{budget.tokens:,} tokens ({usage.tokens:,} spent)"
        spent = usage.cost or 0.0
        if budget.dollars is not None and spent + sum(o.dollars for o in owed) > budget.dollars:
            return f"${budget.dollars:g} (${spent:.4f} spent)"
        return ""
