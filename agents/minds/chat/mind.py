"""Puts any request to a chat model, through a gateway."""

import json
import re
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from harp.agents.minds.chat.capabilities import Capabilities
from harp.agents.minds.chat.forms import with_text_limit
from harp.agents.minds.chat.provider import CUT_OFF, Provider
from harp.agents.minds.chat.question import Question, Questions
from harp.protocols import Mind, MindFailure, ReplyT, Request
from harp.protocols.base import shorten
from harp.protocols.gateway import Completion, Gateway

QUOTED_BACK = 600
"""How many characters of a faulty reply the model is shown."""
TEXT_LIMIT_AFTER_CUT = 100


class ChatMind(Mind):
    def __init__(self, questions: Questions, gateway: Gateway) -> None:
        self._questions = questions
        self._gateway = gateway
        self._providers: dict[str, Provider] = {}

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        question, settings = self._questions.prepare(request), self._questions.settings
        model = question.call.model
        if model not in self._providers:
            self._providers[model] = Provider(self._questions.url, model, settings)
        line = _Line(question, self._providers[model], settings.text_limit)
        text = await self._gateway.complete(question.call, line)
        try:
            return question.read(text)
        except ValueError as error:
            raise MindFailure(f"A cached reply no longer fits its request: {error}") from None

    async def aclose(self) -> None:
        for provider in self._providers.values():
            await provider.aclose()


@dataclass
class _Line:
    question: Question[Any]
    provider: Provider
    text_limit: int | None

    async def send(self, repairing: Completion | None) -> Completion:
        if repairing and repairing.fault == CUT_OFF:
            self.text_limit = min(self.text_limit or TEXT_LIMIT_AFTER_CUT, TEXT_LIMIT_AFTER_CUT)
        completion = await self.provider.complete(
            lambda capabilities: self._word(capabilities, repairing)
        )
        if not completion.fault:
            try:
                self.question.read(completion.text)
            except ValueError as error:
                return completion.model_copy(update={"fault": str(error)})
        return completion

    async def probe(self) -> None:
        await self.provider.probe()

    def _word(
        self, capabilities: Capabilities, repairing: Completion | None
    ) -> tuple[list[BaseMessage], dict[str, Any]]:
        question = self.question
        fixed, schema = question.prompt.fixed, question.form.schema
        if self.text_limit:
            schema = with_text_limit(schema, self.text_limit)
        if capabilities.output != "schema" or repairing:
            fixed += f"\nIt must follow this JSON Schema:\n{json.dumps(schema)}"
        messages: list[BaseMessage] = [
            SystemMessage(fixed),
            HumanMessage(question.prompt.particular),
        ]
        if repairing:
            # The fault is about form alone. No mind is ever told which candidate is the target.
            messages.append(AIMessage(shorten(repairing.text, QUOTED_BACK) or "(nothing)"))
            messages.append(
                HumanMessage(
                    f"That reply cannot be used: {repairing.fault}. Send the whole JSON object "
                    "again, and nothing else. Keep every text short."
                )
            )
        name = re.sub(r"[^A-Za-z0-9_-]", "_", question.call.operation)[:64]
        return messages, capabilities.body(question.sampling, name, schema)
