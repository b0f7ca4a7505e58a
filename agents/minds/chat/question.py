"""A request, made ready for a model: its prompt, its form, and the key it is cached under."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Generic, cast

from harp.agents.minds.chat.forms import Form, form_of
from harp.agents.minds.chat.prompt import Prompt, Prompts
from harp.agents.minds.chat.settings import ChatSettings
from harp.protocols import ReplyT, Request
from harp.protocols.gateway import Call


@dataclass(frozen=True)
class Question(Generic[ReplyT]):
    request: Request[ReplyT]
    prompt: Prompt
    form: Form
    sampling: dict[str, Any]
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

    def prepare(self, request: Request[ReplyT]) -> Question[ReplyT]:
        settings, operation, form = self.settings, request.operation, form_of(request)
        model = settings.models.get(operation, self._model)
        prompt = self._prompts.render(request, form.instruction)
        sampling = {
            "temperature": settings.temperature.get(operation, request.temperature),
            "max_tokens": settings.max_tokens.get(operation, request.max_tokens),
            "seed": self._replicate,
        }
        # The capabilities that a server turns out to need is left out: it is the same question.
        deciding: list[object] = [
            settings.identity or self.url,
            model,
            prompt,
            form.schema,
            sampling,
        ]
        deciding += [settings.extra_body, settings.text_limit]
        call = Call(
            key=hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()[:32],
            operation=operation,
            model=model,
            prompt=prompt.text,
            max_tokens=sampling["max_tokens"],
        )
        return Question(request, prompt, form, sampling, call)
