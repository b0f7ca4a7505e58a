"""The requests of one call: each is worded and limited by what the last one met."""

import asyncio
import re
from functools import partial
from typing import Any

from harp.agents.minds.chat.capabilities import Capabilities, is_about_output
from harp.agents.minds.chat.limits import SMALLEST_LIMIT, is_overflow
from harp.agents.minds.chat.provider import Provider
from harp.agents.minds.chat.question import Question
from harp.agents.minds.chat.repairs import CUT_OFF
from harp.agents.minds.chat.transport import Outgoing
from harp.protocols import ChatMessage
from harp.protocols.gateway import Attempt, Completion, NoReply, Tokens

TEXT_LIMIT_AFTER_CUT = 100
PROBE_SECONDS = 20
PROBE_TOKENS = 16

_MORE_CONTEXT = (
    "Give the server a longer context, or ask for less: fewer candidates or neighbours, "
    "or chat.thinking=off."
)
_LESS_THINKING = "Lower the budget for thinking, or raise the limit on a reply."


class ProviderLine:
    def __init__(self, question: Question[Any], provider: Provider) -> None:
        self._question, self._provider = question, provider
        self._settings = provider.settings
        self._text_limit = self._settings.text_limit
        self._fixed_limit = self._settings.limit_for(question.call.operation)
        self._adapted: Capabilities | None = None
        self._least = 0
        """The limit that the next request should have, after a reply that was cut off."""
        self._ceiling: int | None = None
        """The limit that the server is thought to accept with this prompt."""
        self._cut_at = 0
        self._leading: asyncio.Event | None = None

    async def prepare(self, repairing: Completion | None) -> Attempt:
        self._leading = self._leading or await self._provider.take_turn()
        question, limits = self._question, self._provider.limits
        capabilities = self._adapted or self._provider.capabilities
        worded = question.outgoing(capabilities, self._text_limit, repairing)
        size = sum(len(str(message).encode(errors="replace")) for message in worded.messages)
        wanted = self._fixed_limit or max(self._least, question.reply_tokens + limits.room)
        limit = min(wanted, self._ceiling) if self._ceiling else limits.fit(wanted, size)
        if limit <= self._cut_at:
            raise NoReply(self._no_room(self._cut_at), "too long", remedy=_MORE_CONTEXT)
        if limit <= (budget := self._provider.transport.thinking_budget):
            cause = f"a reply may have {limit} tokens, and its budget for thinking is {budget}"
            raise NoReply(cause, "too long", remedy=_LESS_THINKING)
        outgoing = worded._replace(
            limit=limit,
            options={k: v for k, v in worded.options.items() if k not in capabilities.refused},
            name=re.sub(r"[^A-Za-z0-9_-]", "_", question.call.operation)[:64],
        )
        most = limits.most(limit * self._settings.replies, size + question.unseen_size)
        await self._provider.transport.wait_for_turn()
        return Attempt(most, partial(self._send, outgoing, most, size))

    async def probe(self) -> Attempt:
        provider = self._provider
        limit = PROBE_TOKENS + provider.transport.thinking_budget
        capabilities = self._adapted or provider.capabilities
        outgoing = Outgoing([ChatMessage(role="user", text="Say OK.")], capabilities, limit, {})
        # It is counted at its reserve, and some servers think outside the limit.
        most = provider.limits.most((limit + provider.limits.room) * self._settings.replies, 0)
        seconds = min(PROBE_SECONDS, self._settings.timeout)
        await provider.transport.wait_for_turn()
        return Attempt(most, partial(provider.request, outgoing, most, seconds))

    def let_others_go(self) -> None:
        if self._leading:
            self._leading.set()

    async def _send(self, outgoing: Outgoing, most: Tokens, size: int) -> Completion:
        seconds, prompt = self._settings.timeout, self._question.call.prompt
        try:
            completion = await self._provider.request(outgoing, most, seconds, prompt)
        except NoReply as error:
            outcome = self._adapt(error, outgoing, size)
            if outcome.kind != "adapted":
                self.let_others_go()
            raise outcome from None
        if self._adapted:
            self._provider.adopt(self._adapted)
        self.let_others_go()
        if completion.fault == CUT_OFF:
            return self._after_cut(completion, outgoing.limit)
        if not completion.fault:
            try:
                self._question.read(completion.text)
            except ValueError as error:
                return completion.model_copy(update={"fault": str(error)})
        return completion

    def _adapt(self, error: NoReply, sent: Outgoing, size: int) -> NoReply:
        """Only a refusal has `words`, so a passing error changes nothing."""
        if not error.words:
            return error
        if is_overflow(error.words):
            self._ceiling = self._provider.limits.after_overflow(error.words, sent.limit, size)
            if self._ceiling < max(SMALLEST_LIMIT, self._question.reply_tokens // 5):
                cause = f"the prompt and its reply do not fit: {error}"
                return NoReply(cause, "too long", remedy=_MORE_CONTEXT)
            return NoReply(str(error), "adapted")
        before = self._adapted or self._provider.capabilities
        simpler = before.without_named(error.words, sent.options)
        is_unexplained = error.kind == "refused" and not self._provider.has_answered
        if simpler is None and sent.schema and (is_unexplained or is_about_output(error.words)):
            simpler = before.plainer()
        self._adapted = simpler or self._adapted
        return NoReply(str(error), "adapted") if simpler else error

    def _after_cut(self, completion: Completion, limit: int) -> Completion:
        self._cut_at, self._least = limit, 2 * limit
        self._text_limit = min(self._text_limit or TEXT_LIMIT_AFTER_CUT, TEXT_LIMIT_AFTER_CUT)
        setting = f"chat.max_tokens.{self._question.call.operation}"
        remedy = f"Start a run with a higher {setting}, or a lower chat.thinking."
        return completion.model_copy(
            update={"is_last": limit == self._fixed_limit, "remedy": remedy}
        )

    def _no_room(self, limit: int) -> str:
        where = self._provider.transport.where
        return f"the reply was cut off at {limit} tokens, and {where} has room for no more"
