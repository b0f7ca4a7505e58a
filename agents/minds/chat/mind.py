"""Puts any request to a chat model, through a gateway."""

from harp.agents.minds.chat.line import ProviderLine
from harp.agents.minds.chat.provider import Provider
from harp.agents.minds.chat.question import Questions
from harp.protocols import ChatRequest, Mind, MindFailure, ReplyT, Request
from harp.protocols.gateway import Gateway


class ChatMind(Mind):
    def __init__(self, questions: Questions, gateway: Gateway) -> None:
        self._questions = questions
        self._gateway = gateway
        self._keyed_limits: list[int] | None = None
        self.providers: dict[tuple[str, bool], Provider] = {}
        """By the model, and whether it is given tools."""

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        if self._keyed_limits is None:
            self._keyed_limits = await self._gateway.keyed_limits()
        question = self._questions.prepare(request, self._keyed_limits)
        has_tools = isinstance(request, ChatRequest) and bool(request.tools)
        line = ProviderLine(question, self._provider(question.call.model, has_tools))
        try:
            text = await self._gateway.complete(question.call, line)
        finally:
            line.let_others_go()
        try:
            return question.read(text)
        except ValueError as error:
            raise MindFailure(f"A cached reply no longer fits its request: {error}") from None

    async def aclose(self) -> None:
        for provider in self.providers.values():
            await provider.transport.aclose()

    def _provider(self, model: str, has_tools: bool) -> Provider:
        if (model, has_tools) not in self.providers:
            route, settings = self._questions.routes[model], self._questions.settings
            self.providers[model, has_tools] = Provider(model, route, settings, has_tools)
        return self.providers[model, has_tools]
