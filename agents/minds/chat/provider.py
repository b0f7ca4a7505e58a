"""One model on one server, and what has been learned of it."""

import asyncio
import re
import time
import warnings
from dataclasses import replace

from harp.agents.minds.chat.capabilities import Capabilities
from harp.agents.minds.chat.conversation import stored_reply, transcript
from harp.agents.minds.chat.limits import ROOM_TO_THINK, Limits
from harp.agents.minds.chat.refusals import explain, redact
from harp.agents.minds.chat.repairs import CUT_OFF
from harp.agents.minds.chat.routes import Route
from harp.agents.minds.chat.settings import OPENAI_URL, ChatSettings
from harp.agents.minds.chat.transport import Incoming, Outgoing, Transport
from harp.protocols.base import shorten, tokens
from harp.protocols.gateway import Completion, Tokens

SUSPICIOUS_SHARE = 0.6
"""A server that counts less than this share of our prompt tokens has probably cut the prompt."""

_CUT = re.compile(r"length|max_(output_)?tokens|context_window", re.IGNORECASE)
_FILTERED = re.compile(r"filter|refus|safety|prohibited|block|recitation|spii|guardrail", re.I)
_CUT_WHILE_THINKING = "Could not finish the message because max_tokens"


def check_transport(route: Route, settings: ChatSettings) -> None:
    """Raises `InputError` for a key or a package that is missing. Nothing is sent."""
    if route.provider:
        _transport(route, settings, has_tools=False)
    else:
        from harp.agents.minds.chat.openai_protocol import key_for

        key_for(route)


def _transport(route: Route, settings: ChatSettings, has_tools: bool) -> Transport:
    # OpenAI's newer models take tools by its Responses API alone, and LangChain knows which.
    if route.provider or (has_tools and route.url == OPENAI_URL):
        from harp.agents.minds.chat.integration import Integration

        return Integration(route, settings)
    from harp.agents.minds.chat.openai_protocol import OpenAIProtocol

    return OpenAIProtocol(route, settings)


class Provider:
    def __init__(self, model: str, route: Route, settings: ChatSettings, has_tools: bool) -> None:
        self.model, self.settings = model, settings
        self.transport = _transport(route, settings, has_tools)
        self.capabilities = self.transport.capabilities
        self.limits = Limits(max(ROOM_TO_THINK[settings.thinking], self.transport.thinking_budget))
        self.has_answered = False
        self._first_request: asyncio.Event | None = None
        self._has_warned = False

    async def take_turn(self) -> asyncio.Event | None:
        """The first request goes alone, so that things are learned once. It gets the event."""
        if self._first_request is None:
            self._first_request = asyncio.Event()
            return self._first_request
        await self._first_request.wait()
        return None

    def adopt(self, capabilities: Capabilities) -> None:
        """Keeps what a request had to change before it was answered."""
        capabilities = replace(
            capabilities, refused=capabilities.refused | self.capabilities.refused
        )
        if changes := capabilities.changes_from(self.capabilities):
            _warn(f"{self.model} refused a request; going on with {', '.join(changes)}.")
        self.capabilities = capabilities

    async def request(
        self, outgoing: Outgoing, most: Tokens, seconds: float, prompt: str = ""
    ) -> Completion:
        """`prompt` is the call's, which a worker need not send to the driver a second time."""
        started = time.perf_counter()
        try:
            async with asyncio.timeout(seconds):
                reply = await self.transport.send(outgoing)
        except Exception as error:
            explained = explain(error, self.transport, self.model)
            is_cut = type(error).__name__ == "LengthFinishReasonError"
            if not (is_cut or _CUT_WHILE_THINKING in str(explained)):
                # Not chained: the original holds the request, and with it the key.
                raise explained from None
            reply = Incoming("", "length", None)
        self.has_answered = True
        sent, said = "\n\n".join(map(str, outgoing.messages)), reply.text
        if chat := outgoing.chat:
            sent = transcript(chat.model_copy(update={"messages": outgoing.messages}))
            said = stored_reply(reply, chat)
        text = redact(said, self.transport.secrets).encode(errors="replace").decode()
        is_filtered = bool(_FILTERED.search(reply.finish))
        fault = CUT_OFF if _CUT.search(reply.finish) else ""
        if is_filtered:
            fault = f"the provider filtered it ({shorten(reply.finish, 80)})"
        if reply.tokens:
            self._learn(reply.tokens, outgoing.limit, sent, None if fault else text)
        return Completion(
            text=text,
            fault=fault,
            is_last=is_filtered,
            prompt="" if sent == prompt else sent,
            tokens=reply.tokens or most._replace(completion=max(most.completion, tokens(text))),
            presumed=reply.tokens is None,
            seconds=time.perf_counter() - started,
        )

    def _learn(self, counted: Tokens, limit: int, sent: str, whole_reply: str | None) -> None:
        # Some servers count thinking as part of the reply, and some leave it in the text.
        answer = tokens((whole_reply or "").rpartition("</think>")[2])
        thinking = (
            0 if whole_reply is None else max(counted.thinking, counted.completion - 2 * answer)
        )
        self.limits.after_reply(counted, limit, len(sent.encode(errors="replace")), thinking)
        size = tokens(sent)
        if not self._has_warned and size > 400 and counted.prompt < SUSPICIOUS_SHARE * size:
            self._has_warned = True
            _warn(
                f"{self.transport.where} counted {counted.prompt} tokens in a prompt of about "
                f"{size}, so it is probably cutting prompts short. Raise its context length."
            )


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
