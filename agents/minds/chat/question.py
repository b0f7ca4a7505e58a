"""A request, made ready for a model: its prompt, its form, and the key it is cached under."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, cast

from harp.agents.minds.chat.forms import Form, form_of
from harp.agents.minds.chat.prompt import Prompt, Prompts
from harp.agents.minds.chat.settings import LIMIT_FIELDS, ChatSettings
from harp.protocols import ReplyT, Request
from harp.protocols.gateway import Call

_KEYED_LIMITS = {"reflect": 600, "portray": 400}
_KEYED_LIMIT = 4000
"""Keys of store format 1 held the limit on a reply. Its defaults stay in them, as constants."""


@dataclass(frozen=True)
class Question(Generic[ReplyT]):
    request: Request[ReplyT]
    prompt: Prompt
    form: Form
    options: dict[str, Any]
    """The temperature, the seed and the effort of thinking."""
    reply_tokens: int
    """What the reply needs, thinking aside."""
    call: Call

    def read(self, text: str) -> ReplyT:
        """The reply in a model's text. Raises `ValueError` if there is none that fits."""
        reply = cast(ReplyT, self.form.read(text))
        self.request.check(reply)
        return reply


class Questions:
    """Prepares requests. It sends nothing, so an estimate can use it too."""

    def __init__(self, model: str, url: str, settings: ChatSettings, replicate: int) -> None:
        self.url = url
        self.settings = settings
        self._model = model
        self._replicate = replicate
        self._prompts = Prompts(settings.prompts)

    def prepare(
        self, request: Request[ReplyT], keyed_limits: Sequence[int] = ()
    ) -> Question[ReplyT]:
        """`keyed_limits` are the other limits under which the store may hold this call."""
        settings, operation, form = self.settings, request.operation, form_of(request)
        model = settings.models.get(operation, self._model)
        prompt = self._prompts.render(request, form.instruction)
        options: dict[str, Any] = {
            "temperature": settings.temperature.get(operation, request.temperature),
            "seed": self._replicate,
        }
        options |= {"thinking": settings.thinking} if settings.thinking else {}

        # What a server turns out to need is left out: it is the same question.
        def key(limit: int, extra: object) -> str:
            deciding = [settings.identity or self.url, model.removeprefix("openai:"), prompt]
            rest = [form.schema, options | {"max_tokens": limit}, extra, settings.text_limit]
            text = json.dumps([*deciding, *rest], sort_keys=True)
            return hashlib.sha256(text.encode()).hexdigest()[:32]

        usual, extra = _KEYED_LIMITS.get(operation, _KEYED_LIMIT), settings.extra_without_limit
        own = {request.max_tokens, settings.max_tokens.get(operation, usual)}
        former = [(limit, extra) for limit in sorted({*own, *keyed_limits} - {usual})]
        former += [(usual, extra | {name: n}) for n in keyed_limits for name in LIMIT_FIELDS[:2]]
        if extra != settings.extra_body:
            former += [(limit, settings.extra_body) for limit in sorted({usual, *own})]
        call = Call(
            key=key(usual, extra),
            former_keys=tuple(key(*each) for each in former),
            operation=operation,
            model=model,
            prompt=prompt.text,
        )
        stated = request.max_tokens if request.max_tokens != Request.max_tokens else 0
        return Question(request, prompt, form, options, max(form.reply_tokens, stated), call)
