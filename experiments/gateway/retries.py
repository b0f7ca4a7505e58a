"""The one layer of retries and repairs between a chat mind and its provider."""

from typing import cast

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    wait_exponential,
    wait_random,
)

from harp.agents.minds.chat.settings import ChatSettings
from harp.experiments.gateway.ledger import Account
from harp.experiments.gateway.prices import cost_of
from harp.protocols import CallRef, MindFailure, Stopped
from harp.protocols.gateway import CALL_LOG, Cached, Call, Completion, Gateway, Line, NoReply

LONGEST_BACKOFF = 20
TIMEOUT_WEIGHT = 3
"""How many retries a timeout uses up: each has already cost a long wait."""


class RetryingGateway(Gateway):
    def __init__(self, account: Account, settings: ChatSettings) -> None:
        self._account = account
        self._settings = settings

    async def complete(self, call: Call, line: Line) -> str:
        if cached := await self._account.claim(call.key):
            self._log(call, cached.id, cached)
            return cached.text
        try:
            completion = None
            for _ in range(self._settings.repairs + 1):
                completion = await self._obtain(call, line, completion)
                if not completion.fault:
                    return completion.text
            raise MindFailure(f"The reply stayed unusable: {completion and completion.fault}.")
        finally:
            await self._account.release(call.key)

    async def _obtain(self, call: Call, line: Line, repairing: Completion | None) -> Completion:
        patience = _Patience(self._settings)
        backoff = wait_exponential(self._settings.backoff, LONGEST_BACKOFF) + wait_random(
            0, self._settings.backoff
        )
        attempts = AsyncRetrying(
            retry=retry_if_exception_type(NoReply),
            wait=lambda state: max(backoff(state), _error(state).retry_after or 0),
            stop=patience.is_spent,
            reraise=True,
        )
        try:
            completion: Completion = await attempts(self._request, call, line, repairing)
        except NoReply as error:
            raise await _fault_behind(error, line) from None
        retries = attempts.statistics["attempt_number"] - 1
        completion = completion.model_copy(update={"retries": retries})
        if (paid := await self._account.settle(call, completion)) is not None:
            self._log(call, paid, completion)
        return completion

    async def _request(self, call: Call, line: Line, repairing: Completion | None) -> Completion:
        await self._account.admit(call)
        try:
            return await line.send(repairing)
        except NoReply:
            await self._account.settle(call, None)
            raise

    def _log(self, call: Call, id: int, reply: Cached | Completion) -> None:
        counts = reply.prompt_tokens, reply.completion_tokens
        CALL_LOG.get([]).append(
            CallRef(
                id=id,
                operation=call.operation,
                cached=isinstance(reply, Cached),
                usable=isinstance(reply, Cached) or not reply.fault,
                tokens=sum(counts),
                cost=cost_of(self._settings, call.model, *counts),
            )
        )


class _Patience:
    def __init__(self, settings: ChatSettings) -> None:
        self._settings, self._used = settings, 0

    def is_spent(self, state: RetryCallState) -> bool:
        error = _error(state)
        self._used += {"busy": 0, "timeout": TIMEOUT_WEIGHT}.get(error.kind, 1)
        waited = max(state.idle_for + state.upcoming_sleep, 0.05 * state.attempt_number)
        if waited > self._settings.patience and (error.kind == "busy" or error.retry_after):
            raise Stopped(
                f"The server asks for more patience than chat.patience allows: {error}. "
                "Wait, lower --concurrency, or set chat.requests_per_minute."
            )
        return error.kind == "refused" or self._used > self._settings.retries


def _error(state: RetryCallState) -> NoReply:
    return cast(NoReply, state.outcome and state.outcome.exception())


async def _fault_behind(error: NoReply, line: Line) -> MindFailure | Stopped:
    """A failure of this call if the server can answer another, so that no outage is counted."""
    for last_try in (False, True):
        try:
            await line.probe()
            return MindFailure(f"No reply: {error}.")
        except NoReply as also:
            if last_try or also.kind == "timeout":
                break
    return Stopped(f"The server answers nothing: {error}. Check it, and --base-url.")
