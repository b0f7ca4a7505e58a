"""A run's one account of its model calls: the cache, the budget and the rate limits."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import NamedTuple, Protocol

from harp.experiments.config.settings import Settings
from harp.experiments.gateway.failures import Failed, Failures
from harp.experiments.gateway.prices import cost_of, most_cost_of
from harp.experiments.gateway.serving import counted_on_arrival, served
from harp.experiments.gateway.usage import Usage
from harp.protocols import Stopped
from harp.protocols.base import tokens
from harp.protocols.gateway import Cached, Call, Completion, Tokens
from harp.store.calls import Calls, Spending

WIND_DOWN_SECONDS = 20
"""The least that a stopping run waits for replies. It waits longer for a model that is slow."""
POLL_SECONDS = 0.05
USES_IN_A_WRITE = 200


class Account(Protocol):
    """What a gateway needs of the ledger, which may be in another process."""

    async def keyed_limits(self) -> list[int]: ...

    async def claim(self, call: Call) -> Cached | None:
        """The cached reply, or else the sole right to pay for it, until `release`."""

    async def admit(self, key: str, most: Tokens) -> None:
        """Waits until the budget and the rate limits allow one request, and sets `most` aside."""

    async def settle(
        self, key: str, completion: Completion | None, billed: bool
    ) -> tuple[int, float | None]:
        """Commits what a request brought, and returns its id and cost."""

    async def release(self, key: str) -> None: ...

    async def fail(self, failed: Failed) -> None:
        """Raises `Stopped` if most calls of the operation fail in this way."""


class _Reserve(NamedTuple):
    id: int | None
    tokens: int
    dollars: float | None
    paced: int | None = None
    """What it has taken of the tokens a minute, where the host settles that by the reply."""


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
        self._usage = Usage(spent.calls, 0, spent.tokens, spent.cost)
        if run is not None:
            self._charge(*calls.carried(run))
        if run is not None and settings.budget.dollars is not None:
            # What was spent before a price was known is not free.
            for model, unpriced in calls.unpriced(run, settings.model).items():
                self._charge(0, cost_of(settings, model, unpriced))
        self._claims = calls.claims()
        self._claimed: dict[str, tuple[Call, asyncio.Event]] = {}
        self._unanswered: set[str] = set()
        """The keys that are claimed in the store too."""
        self._tried: set[str] = set()
        self._in_flight: dict[str, _Reserve] = {}
        self._event_loop: asyncio.AbstractEventLoop | None = None
        self._requests = _Pace(settings.chat.requests_per_minute)
        self._tokens = _Pace(settings.chat.tokens_per_minute)
        self._used: list[int] = []
        self._slowest = 0.0
        self._closed = False
        self.begin_phase()

    def usage(self) -> Usage:
        return self._usage

    def begin_phase(self) -> None:
        self._failures = Failures(lambda: bool(self._claimed))

    async def keyed_limits(self) -> list[int]:
        return self._calls.keyed_limits()

    def _join_event_loop(self) -> None:
        """Runs that share a ledger each have an event loop, to which asyncio ties what waits."""
        if self._event_loop is not asyncio.get_running_loop():
            self._event_loop = asyncio.get_running_loop()
            self._slots = asyncio.Semaphore(self._settings.concurrency)
            self._landed = asyncio.Event()

    async def claim(self, call: Call) -> Cached | None:
        self._join_event_loop()
        while call.key in self._claimed:
            await self._claimed[call.key][1].wait()
        if cached := self._cached(call):
            return cached
        self._claimed[call.key] = call, asyncio.Event()
        try:
            await self._slots.acquire()
        except BaseException:
            self._claimed.pop(call.key)[1].set()
            raise
        is_mine = False
        try:
            # Another command may be paying for it.
            while not (is_mine := self._claims.take(call.key)):
                if cached := self._cached(call):
                    return cached
                await asyncio.sleep(POLL_SECONDS)
            self._unanswered.add(call.key)
            return None
        finally:
            if not is_mine:
                self._free(call.key)

    async def admit(self, key: str, most: Tokens) -> None:
        call = self._claimed[key][0]
        paced = await self._pace(call, most)
        wanted = _Reserve(None, most.total, most_cost_of(self._settings, call.model, most), paced)
        while not self._closed and (limit := self._limit_in_the_way(wanted)):
            if not self._in_flight:
                raise Stopped(
                    f"The budget of {limit} has no room for another call. Raise --budget."
                )
            await self._next_landing()
        if self._closed:
            raise Stopped("The run is stopping.")
        if key in self._tried:
            self._usage = self._usage._replace(retries=self._usage.retries + 1)
        self._tried.add(key)
        # It is stored before the request is sent, so it counts even if this process is killed.
        id = None if self._run is None else self._calls.reserve(self._run, most, wanted.dollars)
        self._in_flight[key] = wanted._replace(id=id)

    async def settle(
        self, key: str, completion: Completion | None, billed: bool
    ) -> tuple[int, float | None]:
        call, reserve = self._claimed[key][0], self._in_flight.pop(key)
        self._landed.set()
        if completion is None:
            if billed:
                self._charge(reserve.tokens, reserve.dollars)
            else:
                self._calls.cancel(reserve.id)
            return 0, None
        if reserve.paced is not None:
            self._tokens.take(max(0, completion.tokens.total - reserve.paced))
        self._slowest = max(self._slowest, completion.seconds)
        price = most_cost_of if completion.presumed else cost_of
        cost = price(self._settings, call.model, completion.tokens)
        self._charge(completion.tokens.total, cost, calls=1)
        id = self._calls.add(self._run, call, completion, cost, reserve.id)
        if not completion.fault:
            self._failures.answered(call.operation)
            self._unanswered.discard(key)
        return id, cost

    async def release(self, key: str) -> None:
        if key in self._in_flight:  # abandoned, and perhaps billed
            await self.settle(key, None, billed=True)
        self._free(key)
        if key in self._unanswered:
            self._unanswered.remove(key)
            self._claims.give_up(key)

    async def fail(self, failed: Failed) -> None:
        if self._run is not None and self._settings.chat.stop_early:
            await self._failures.judge(failed)

    async def wind_down(self) -> None:
        """Admits no more requests, and waits for those that are already paid for."""
        if self._in_flight and not self._closed:
            logging.getLogger("harp").debug(
                "Waiting for replies that are paid for. Ctrl-C stops at once."
            )
        self._closed = True
        with suppress(TimeoutError):
            async with asyncio.timeout(max(WIND_DOWN_SECONDS, 3 * self._slowest)):
                while self._in_flight:
                    await self._next_landing()

    def close(self) -> None:
        self._claims.close()
        self._write_uses()

    async def _pace(self, call: Call, most: Tokens) -> int | None:
        """Waits for the rate limits, and returns `_Reserve.paced`."""
        prompt, whole = tokens(call.prompt), None
        if self._settings.chat.tokens_per_minute:
            host = served(self._settings, call.model).host
            whole = counted_on_arrival(host, prompt, most.completion)
        if wait := max(self._requests.take(1), self._tokens.take(whole or prompt)):
            await asyncio.sleep(wait)
        return None if whole else prompt

    def _cached(self, call: Call) -> Cached | None:
        if not (cached := self._calls.cached(call.key, *call.former_keys)):
            return None
        self._usage = self._usage._replace(cached=self._usage.cached + 1)
        self._failures.answered(call.operation)
        self._used.append(cached.id)
        if len(self._used) >= USES_IN_A_WRITE:
            self._write_uses()
        if cached.cost is not None:
            return cached
        counted = Tokens(cached.prompt_tokens, cached.completion_tokens)
        return cached._replace(cost=cost_of(self._settings, call.model, counted))

    def _write_uses(self) -> None:
        used, self._used = self._used, []
        if used and self._run is not None:
            self._calls.note_uses(self._run, used)

    def _charge(self, tokens: int, cost: float | None, calls: int = 0) -> None:
        usage = self._usage
        total = usage.cost if cost is None else (usage.cost or 0) + cost
        self._usage = usage._replace(
            calls=usage.calls + calls, tokens=usage.tokens + tokens, cost=total
        )

    def _free(self, key: str) -> None:
        self._slots.release()
        self._tried.discard(key)
        self._claimed.pop(key)[1].set()

    async def _next_landing(self) -> None:
        self._landed.clear()
        await self._landed.wait()

    def _limit_in_the_way(self, wanted: _Reserve) -> str:
        budget, usage = self._settings.budget, self._usage
        owed = [wanted, *self._in_flight.values()]
        if budget.tokens is not None and usage.tokens + sum(o.tokens for o in owed) > budget.tokens:
            return f"{budget.tokens:,} tokens ({usage.tokens:,} spent)"
        spent = usage.cost or 0.0
        if (
            budget.dollars is not None
            and spent + sum(o.dollars or 0 for o in owed) > budget.dollars
        ):
            return f"${budget.dollars:g} (${spent:.4f} spent)"
        return ""
