"""A request, made ready for a model: its prompt, its form, and the key it is cached under."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, NamedTuple, cast

from harp.agents.minds.chat.forms import Form, form_of
from harp.agents.minds.chat.prompt import Prompt, Prompts
from harp.agents.minds.chat.settings import LIMIT_FIELDS, ChatSettings
from harp.protocols import ReplyT, Request
from harp.protocols.gateway import Call

_KEYED_LIMITS = {"reflect": 600, "portray": 400}
_KEYED_LIMIT = 4000
"""Keys of store format 1 held the limit on a reply. Its defaults stay in them, as constants."""


@dataclass
class Question(Generic[ReplyT]):
    request: Request[ReplyT]
    prompt: Prompt
    form: Form
    options: Mapping[str, Any]
    """The temperature, the seed and the effort of thinking."""
    reply_tokens: int
    """What the reply needs, thinking aside."""
    call: Call
    _last_read: tuple[str, ReplyT] | None = None

    def read(self, text: str) -> ReplyT:
        """The reply in a model's text. Raises `ValueError` if there is none that fits."""
        if self._last_read is None or self._last_read[0] != text:
            reply = cast(ReplyT, self.form.read(text))
            self.request.check(reply)
            self._last_read = text, reply
        return self._last_read[1]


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
        self.url = url
        self.settings = settings
        self._model = model
        self._replicate = replicate
        self._prompts = Prompts(settings.prompts)
        self._shared = lru_cache(256, typed=True)(self._share)  # 0 and 0.0 differ in a key

    def prepare(
        self, request: Request[ReplyT], keyed_limits: Sequence[int] = ()
    ) -> Question[ReplyT]:
        """`keyed_limits` are the other limits under which the store may hold this call."""
        operation, form = request.operation, form_of(request)
        model, options, before, after = self._shared(
            operation, form, request.temperature, request.max_tokens, tuple(keyed_limits)
        )
        prompt = self._prompts.render(request, form.instruction)
        start = before + json.dumps(prompt).encode()
        key, *former = (hashlib.sha256(start + end).hexdigest()[:32] for end in after)
        call = Call(
            key=key, former_keys=tuple(former), operation=operation, model=model, prompt=prompt.text
        )
        stated = request.max_tokens if request.max_tokens != Request.max_tokens else 0
        return Question(request, prompt, form, options, max(form.reply_tokens, stated), call)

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
        options: dict[str, Any] = {
            "temperature": settings.temperature.get(operation, temperature),
            "seed": self._replicate,
        }
        options |= {"thinking": settings.thinking} if settings.thinking else {}

        # What a server turns out to need is left out: it is the same question.
        def after(limit: int, extra: object) -> bytes:
            rest = [form.schema, options | {"max_tokens": limit}, extra, settings.text_limit]
            return f", {json.dumps(rest, sort_keys=True)[1:]}".encode()

        usual, extra = _KEYED_LIMITS.get(operation, _KEYED_LIMIT), settings.extra_without_limit
        own = {max_tokens, settings.max_tokens.get(operation, usual)}
        keyed = [(limit, extra) for limit in (usual, *sorted({*own, *keyed_limits} - {usual}))]
        keyed += [(usual, extra | {name: n}) for n in keyed_limits for name in LIMIT_FIELDS[:2]]
        if extra != settings.extra_body:
            keyed += [(limit, settings.extra_body) for limit in sorted({usual, *own})]
        server = json.dumps([settings.identity or self.url, model.removeprefix("openai:")])
        return _Shared(model, options, f"{server[:-1]}, ".encode(), [after(*k) for k in keyed])
