"""The one layer of retries and repairs between a chat mind and its provider."""

from typing import cast

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    wait_exponential,
    wait_random,
)

from harp.agents.delivery.idle import IdleScheduler
from harp.experiments.config.settings import Settings
from harp.experiments.gateway.failures import Failed
from harp.experiments.gateway.ledger import Account
from harp.protocols import CallRef, MindFailure, Stopped
from harp.protocols.gateway import CALL_LOG, Attempt, Call, Completion, Gateway, Line, NoReply

LONGEST_BACKOFF = 10
_RETRIES_USED = {"adapted": 0, "limited": 0, "busy": 0, "broken": 1, "timeout": 3}
"""A timeout has already cost a long wait. Other kinds of error would only happen again."""
_UNUSABLE = "Try another --model, or start a run with chat.text_limit=100."
_REMEDIES = {
    "timeout": "Raise chat.timeout, or lower --concurrency.",
    "filtered": "Loosen the provider's filter, or try another --model.",
}


class RetryingGateway(Gateway):
    def __init__(self, account: Account, settings: Settings) -> None:
        self._account = account
        self._settings = settings.chat
        self._idle = IdleScheduler()
        backoff = settings.chat.backoff
        self._backoff = wait_exponential(backoff, LONGEST_BACKOFF) + wait_random(0, backoff)

    async def keyed_limits(self) -> list[int]:
        return await self._account.keyed_limits()

    async def complete(self, call: Call, line: Line) -> str:
        if cached := await self._account.claim(call):
            tokens = cached.prompt_tokens + cached.completion_tokens
            _log(call, cached.id, cached=True, tokens=tokens, cost=cached.cost)
            return cached.text
        try:
            outcome = await self._pay(call, line)
        finally:
            await self._account.release(call.key)
        if isinstance(outcome, str):
            await self._idle.wait()  # the next call takes over the slot before this turn goes on
            return outcome
        line.let_others_go()
        await self._account.fail(outcome)
        raise MindFailure(outcome.cause)

    async def _pay(self, call: Call, line: Line) -> str | Failed:
        completion, repairs = None, self._settings.repairs
        while True:
            try:
                completion = await self._obtain(call, line, completion)
            except NoReply as error:
                no_reply = error
                break
            if not completion.fault:
                return completion.text
            if completion.is_last or (repairs := repairs - 1) < 0:
                cause = f"The reply stayed unusable: {completion.fault}."
                usual = _REMEDIES["filtered"] if completion.is_last else _UNUSABLE
                return Failed(call.operation, cause, completion.remedy or usual)
        if no_reply.kind not in ("too long", "filtered"):
            await self._check_server(call, line, no_reply)
        usual = _REMEDIES.get(no_reply.kind, "Check the server, or try chat.output=json.")
        cause, remedy = f"No reply: {no_reply}.", no_reply.remedy or usual
        return Failed(call.operation, cause, remedy, is_of_setup=no_reply.kind == "too long")

    async def _obtain(self, call: Call, line: Line, repairing: Completion | None) -> Completion:
        try:
            return await self._request(call, await line.prepare(repairing), 0)
        except NoReply as error:  # most calls never get here, and tenacity is slow to set up
            first = error
        return await self._retry(call, line, repairing, first)

    async def _retry(
        self, call: Call, line: Line, repairing: Completion | None, first: NoReply
    ) -> Completion:
        errors: list[NoReply] = []

        async def attempt() -> Completion:
            if not errors:
                raise first
            retries = sum(error.kind != "adapted" for error in errors)
            return await self._request(call, await line.prepare(repairing), retries)

        def wait(state: RetryCallState) -> float:
            errors.append(error := cast(NoReply, state.outcome and state.outcome.exception()))
            return (
                0 if error.kind == "adapted" else max(self._backoff(state), error.retry_after or 0)
            )

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(NoReply),
            wait=wait,
            stop=lambda state: self._is_hopeless(errors, state.idle_for + state.upcoming_sleep),
            reraise=True,
        )
        completion: Completion = await retrying(attempt)
        return completion

    def _is_hopeless(self, errors: list[NoReply], waited: float) -> bool:
        last, settings = errors[-1], self._settings
        if last.kind not in _RETRIES_USED:
            return True
        if max(waited, 0.05 * len(errors)) > settings.patience:
            if last.kind == "limited" or last.retry_after:
                raise Stopped(
                    f"The server asks for more patience than chat.patience allows: {last}. "
                    "Wait, lower --concurrency, or set chat.requests_per_minute."
                )
            if last.kind == "busy":
                return True
        return sum(_RETRIES_USED[error.kind] for error in errors) > settings.retries

    async def _request(self, call: Call, attempt: Attempt, retries: int | None) -> Completion:
        """A probe has no `retries`. It stays counted at its reserve, and is no part of the call."""
        await self._account.admit(call.key, attempt.most)
        try:
            completion = await attempt.send()
        except (NoReply, Stopped) as error:
            await self._account.settle(call.key, None, isinstance(error, NoReply) and error.billed)
            raise
        if retries is None:
            await self._account.settle(call.key, None, True)
            return completion
        if retries:
            completion = completion.model_copy(update={"retries": retries})
        id, cost = await self._account.settle(call.key, completion, True)
        tokens, usable = completion.tokens.total, not completion.fault
        _log(call, id, cached=False, usable=usable, tokens=tokens, cost=cost)
        return completion

    async def _check_server(self, call: Call, line: Line, error: NoReply) -> None:
        """A call fails only if the server can answer another, so that no outage is counted."""
        for _ in range(2):
            try:
                await self._request(call, await line.probe(), None)
                return
            except NoReply as also:
                if also.kind == "timeout":
                    break
        remedy = _REMEDIES.get(error.kind, "Check it, and --base-url.")
        raise Stopped(f"The server fails every request: {error}. {remedy}")


def _log(
    call: Call, id: int, *, cached: bool, tokens: int, cost: float | None, usable: bool = True
) -> None:
    CALL_LOG.get([]).append(
        CallRef(
            id=id, operation=call.operation, cached=cached, usable=usable, tokens=tokens, cost=cost
        )
    )
