"""A request, made ready for a model: its prompt, its form, and the key it is cached under."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Generic, NamedTuple, cast

from harp.agents.minds.chat.capabilities import Capabilities
from harp.agents.minds.chat.conversation import ChatQuestion, transcript
from harp.agents.minds.chat.former_keys import former_limits
from harp.agents.minds.chat.forms import Form, form_of, shape_of
from harp.agents.minds.chat.prompt import Prompt, Prompts
from harp.agents.minds.chat.repairs import CUT_OFF, sent_back
from harp.agents.minds.chat.routes import routes, url_in_environment
from harp.agents.minds.chat.settings import ChatSettings
from harp.agents.minds.chat.thinking import was_not_asked_for
from harp.agents.minds.chat.transport import Outgoing
from harp.protocols import ChatMessage, ChatRequest, ReplyT, Request
from harp.protocols.gateway import Call, Completion

_SEEDS_APART = 100_003
"""So that a further sample is not also another replicate's first."""
_KEYED_LIMITS = {"reflect": 600, "portray": 400}
_KEYED_LIMIT = 4000
"""Keys of store format 1 held the limit on a reply. Its defaults stay in them, as constants."""
_AGAIN = "Send the whole JSON object again, and nothing else. Keep every text short."


@dataclass
class FormQuestion(Generic[ReplyT]):
    """One whose reply is JSON of a known form."""

    request: Request[ReplyT]
    prompt: Prompt
    form: Form
    options: Mapping[str, Any]
    """The temperature, the seed and the effort of thinking."""
    reply_tokens: int
    """What the reply needs, thinking aside."""
    call: Call
    _last_read: tuple[str, ReplyT] | None = None

    @property
    def unseen_size(self) -> int:
        """The bytes that are billed as prompt, and are in no message."""
        return self.form.size

    def outgoing(
        self, capabilities: Capabilities, text_limit: int | None, repairing: Completion | None
    ) -> Outgoing:
        """The request, but for its limit."""
        most = capabilities.most_properties
        if capabilities.output == "schema" and most and self.form.properties > most:
            capabilities = replace(capabilities, output="json")
        shape, (fixed, particular) = shape_of(self.form, text_limit), self.prompt
        if capabilities.output != "schema" or (repairing and repairing.fault != CUT_OFF):
            fixed += f"\nIt must follow this JSON Schema:\n{shape.text}"
        messages = [
            ChatMessage(role="system", text=fixed),
            ChatMessage(role="user", text=particular),
        ]
        if repairing:
            messages += sent_back(repairing, _AGAIN)
        schema = shape.unbounded if "bounds" in capabilities.refused else shape.schema
        return Outgoing(messages, capabilities, 0, dict(self.options), schema=schema)

    def read(self, text: str) -> ReplyT:
        """The reply in a model's text. Raises `ValueError` if there is none that fits."""
        if self._last_read is None or self._last_read[0] != text:
            reply = cast(ReplyT, self.form.read(text))
            self.request.check(reply)
            self._last_read = text, reply
        return self._last_read[1]


Question = FormQuestion[ReplyT] | ChatQuestion[ReplyT]


class _Shared(NamedTuple):
    """What the calls of an operation have in common."""

    model: str
    options: dict[str, Any]
    before: bytes
    after: list[bytes]
    """A key is the hash of one JSON list: `before`, the prompt, and one of these."""


class Questions:
    """Prepares requests. It sends nothing, so an estimate can use it too."""

    def __init__(self, model: str, url: str, settings: ChatSettings, replicate: int) -> None:
        self.routes = routes(model, url, settings)
        self.settings = settings
        self._model, self._url = model, url
        self._replicate = replicate
        self._prompts = Prompts(settings.prompts)
        self._shared = lru_cache(256, typed=True)(self._share)  # 0 and 0.0 differ in a key

    def prepare(
        self, request: Request[ReplyT], keyed_limits: Sequence[int] = ()
    ) -> Question[ReplyT]:
        """Only a store that was migrated with calls in it has `keyed_limits`."""
        if isinstance(request, ChatRequest):
            return self._prepare_chat(request)
        operation, form = request.operation, form_of(request)
        model, options, before, after = self._shared(
            operation, form, request.temperature, request.max_tokens, tuple(keyed_limits)
        )
        prompt = self._prompts.render(request, form.instruction)
        start = before + json.dumps(prompt).encode()
        key, *former = (_digest(start + end) for end in after)
        call = Call(
            key=key, former_keys=tuple(former), operation=operation, model=model, prompt=prompt.text
        )
        stated = request.max_tokens if request.max_tokens != Request.max_tokens else 0
        return FormQuestion(request, prompt, form, options, max(form.reply_tokens, stated), call)

    def _prepare_chat(self, request: ChatRequest) -> ChatQuestion[Any]:
        operation = request.operation
        model = self.settings.models.get(operation, self._model)
        options = self._options(operation, request.temperature)
        if request.own_temperature is not None:
            options["temperature"] = request.own_temperature
        if options["temperature"]:
            options["seed"] += request.sample * _SEEDS_APART
        asked = request.model_dump(mode="json", exclude={"reply_tokens", "sample"})
        deciding = [self._server(model), asked, options, self.settings.extra_without_limit]
        key = _digest(json.dumps(deciding).encode())
        call = Call(key=key, operation=operation, model=model, prompt=transcript(request))
        return ChatQuestion(request, options, call)

    def _share(
        self,
        operation: str,
        form: Form,
        temperature: float,
        max_tokens: int,
        keyed_limits: tuple[int, ...],
    ) -> _Shared:
        settings = self.settings
        model = settings.models.get(operation, self._model)
        options = self._options(operation, temperature)

        # What a server turns out to need is left out: it is the same question.
        def after(limit: int, extra: object) -> bytes:
            rest = [form.schema, options | {"max_tokens": limit}, extra, settings.text_limit]
            return f", {json.dumps(rest, sort_keys=True)[1:]}".encode()

        usual = _KEYED_LIMITS.get(operation, _KEYED_LIMIT)
        keyed = [(usual, settings.extra_without_limit)]
        if keyed_limits:
            own = {max_tokens, settings.max_tokens.get(operation, usual)}
            keyed += former_limits(settings, usual, own, keyed_limits)
        server = json.dumps(self._server(model))
        return _Shared(model, options, f"{server[:-1]}, ".encode(), [after(*k) for k in keyed])

    def _options(self, operation: str, temperature: float) -> dict[str, Any]:
        settings = self.settings
        options: dict[str, Any] = {
            "temperature": settings.temperature.get(operation, temperature),
            "seed": self._replicate,
        }
        if settings.thinking:
            options["thinking"] = settings.thinking
        return options

    def _server(self, model: str) -> list[str]:
        """What stands for a model in a key."""
        route = self.routes[model]
        from_environment = "" if route.url else url_in_environment(route.provider)
        server = [self.settings.identity or from_environment or self._url]
        server.append(model.removeprefix("openai:"))
        if was_not_asked_for(model, self.settings.thinking):
            server.append("thinking")
        return server


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:32]
