"""The one layer of retries and repairs between a chat mind and its provider."""

import asyncio
from itertools import count

from harp.agents.minds.chat.settings import ChatSettings
from harp.experiments.gateway.ledger import Account
from harp.experiments.gateway.prices import cost_of
from harp.protocols import CallRef, MindFailure, Stopped, keyed_random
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
        settings, used, waited = self._settings, 0, 0.0
        for retries in count():
            await self._account.admit(call)
            try:
                completion = (await line.send(repairing)).model_copy(update={"retries": retries})
            except NoReply as error:
                await self._account.settle(call, None)
                jitter = keyed_random(0, "backoff", call.key, retries).uniform(0.5, 1)
                backoff = min(LONGEST_BACKOFF, settings.backoff * 2 ** min(retries, 16)) * jitter
                wait = max(backoff, error.retry_after or 0)
                waited += max(wait, 0.05)
                used += {"busy": 0, "timeout": TIMEOUT_WEIGHT}.get(error.kind, 1)
                if waited > settings.patience and (error.kind == "busy" or error.retry_after):
                    raise Stopped(
                        f"The server asks for more patience than chat.patience allows: {error}. "
                        "Wait, lower --concurrency, or set chat.requests_per_minute."
                    ) from None
                if error.kind == "refused" or used > settings.retries:
                    raise await _fault_behind(error, line) from None
                await asyncio.sleep(wait)
            else:
                break
        if (paid := await self._account.settle(call, completion)) is not None:
            self._log(call, paid, completion)
        return completion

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
