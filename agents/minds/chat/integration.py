"""One model, reached through its own LangChain integration."""

import asyncio
import json
import os
from functools import cached_property, lru_cache
from math import ceil
from typing import Any

from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableSequence
from pydantic import SecretStr, ValidationError

from harp.agents.blocking import lasting_loop
from harp.agents.minds.chat.capabilities import Capabilities
from harp.agents.minds.chat.names import OBJECT, ModelName, object_named
from harp.agents.minds.chat.settings import ChatSettings
from harp.agents.minds.chat.transport import Incoming, Outgoing, counted
from harp.protocols import InputError
from harp.protocols.errors import Unavailable

_LIMITS = (
    "max_tokens",
    "max_output_tokens",
    "max_completion_tokens",
    "num_predict",
    "max_new_tokens",
)
_CACHE_WRITES = ("cache_creation", "ephemeral_")
_FINISHES = ("finish_reason", "stop_reason", "stopReason", "done_reason")


def create(model: ModelName, url: str, settings: ChatSettings) -> BaseChatModel:
    """The LangChain model. Nothing is sent."""
    given: dict[str, Any] = settings.extra_without_limit
    if model.provider == OBJECT:
        return _changed(object_named(model.name), given)
    from langchain.chat_models import init_chat_model

    given |= {"base_url": url} if url else {}
    if variable := settings.key_variable:
        if not os.environ.get(variable):
            raise InputError(f"{model.provider} needs a key. Put it in {variable}.")
        given["api_key"] = os.environ[variable].strip()
    if "bedrock" in model.provider:  # it fixes these when it is made
        given |= {"max_retries": 0, "timeout": ceil(settings.timeout)}
    try:
        made: BaseChatModel = init_chat_model(model.name, model_provider=model.provider, **given)
    except ImportError as error:
        raise Unavailable(f"{error}.") from None
    except Exception as error:
        # A validation error's own text would show the values that were given, such as a key.
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise InputError(f"{model.provider}:{model.name} cannot be set up: {cause}") from None
    return made


class Integration:
    def __init__(self, model: ModelName, url: str, settings: ChatSettings) -> None:
        self._model = _without_retries(create(model, url, settings))
        self._fields = type(self._model).model_fields
        self._bound = lru_cache(64)(self._bind)
        self.where = url or type(self._model).__name__
        self.key_place = settings.key_variable or "the variable that the provider's package reads"
        hidden = (each for _, each in self._model if isinstance(each, SecretStr))
        self.secrets = tuple(filter(None, (each.get_secret_value() for each in hidden)))
        thinking = getattr(self._model, "thinking", None)
        budget = thinking.get("budget_tokens") if isinstance(thinking, dict) else None
        self.thinking_budget = max(0, budget or getattr(self._model, "thinking_budget", 0) or 0)
        # A model with no way to be held to a schema is told it in the prompt.
        kind = type(self._model)
        is_plain = all(
            getattr(kind, name) is getattr(BaseChatModel, name)
            for name in ("with_structured_output", "bind_tools")
        )
        self.capabilities = Capabilities("prompt" if is_plain else settings.output)

    async def send(self, request: Outgoing) -> Incoming:
        output = request.capabilities.output
        schema = request.schema and {"title": request.name, **request.schema}
        wanted = json.dumps([self._changes(request), schema if output != "prompt" else None])
        # Integrations keep their connections for good, and those die with their event loop.
        work = self._bound(wanted, output).ainvoke(request.messages)
        return _read(
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, lasting_loop()))
        )

    async def aclose(self) -> None:
        """The connections belong to the integration."""

    def _changes(self, request: Outgoing) -> dict[str, Any]:
        """To the model's fields. A temperature or a seed that it was made with is kept."""
        changes: dict[str, Any] = dict.fromkeys(_LIMITS, request.limit)
        for name, value in request.options.items():
            if name == "thinking":
                changes |= self._thinking(value)
            elif name not in self._model.model_fields_set or getattr(self._model, name) is None:
                changes[name] = value
        return {name: value for name, value in changes.items() if name in self._fields}

    def _thinking(self, effort: str) -> dict[str, Any]:
        fields = self._fields
        if "num_predict" in fields:  # Ollama
            return {"reasoning": effort != "off" and effort}
        if effort == "off" and "thinking_budget" in fields:  # Gemini
            # The models that have levels cannot stop thinking.
            levels: Any = dict(self._model.profile or {}).get("reasoning_effort_levels")
            return {"reasoning_effort": levels[0]} if levels else {"thinking_budget": 0}
        if effort == "off" and "thinking" in fields:  # Anthropic
            return {"thinking": {"type": "disabled"}}
        if "reasoning_effort" not in fields:
            raise ValueError("it has no setting for thinking")
        return {"reasoning_effort": "none" if effort == "off" else effort}

    def _bind(self, wanted: str, output: str) -> Runnable[Any, Any]:
        changes, schema = json.loads(wanted)
        model = _changed(self._model, changes)
        if schema is None:
            return model
        method = {"method": "json_schema"} if output == "schema" else {}
        try:
            structured = model.with_structured_output(schema, **method)  # type: ignore[arg-type]
        except (NotImplementedError, TypeError, ValueError) as error:
            raise ValueError(f"it takes no schema: {error}") from None
        if not isinstance(structured, RunnableSequence):
            raise ValueError("its structured output would hide the tokens that were used")
        return structured.first  # the model, less the parser


def _changed(model: BaseChatModel, changes: dict[str, Any]) -> BaseChatModel:
    """A copy, without the clients that were made from the old values."""
    if not changes:
        return model
    copy = model.model_copy(update=changes)
    for name in list(vars(copy)):
        if isinstance(getattr(type(copy), name, None), cached_property):
            del copy.__dict__[name]
    return copy


def _without_retries(model: BaseChatModel) -> BaseChatModel:
    """A retry inside the library would be billed and not counted."""
    # To Google's library, 0 means its default.
    tries = int(type(model).__module__.startswith("langchain_google_genai"))
    changes: dict[str, Any] = {"cache": False} if model.cache or get_llm_cache() else {}
    if "max_retries" in type(model).model_fields:
        changes["max_retries"] = tries
    if client := getattr(model, "root_async_client", None):
        client = changes["root_async_client"] = client.with_options(max_retries=0)
        changes["async_client"] = client.chat.completions
    return _changed(model, changes)


def _read(reply: AIMessage) -> Incoming:
    calls = [json.dumps(call["args"]) for call in reply.tool_calls]
    usage: dict[str, Any] = dict(reply.usage_metadata or {})
    details = usage.get("input_token_details", {})
    tokens = counted(
        *map(usage.get, ("input_tokens", "output_tokens", "total_tokens")),
        details.get("cache_read"),
        sum(count for name, count in details.items() if name.startswith(_CACHE_WRITES)),
        usage.get("output_token_details", {}).get("reasoning"),
    )
    finish = next(filter(None, map(reply.response_metadata.get, _FINISHES)), "")
    return Incoming(calls[0] if calls else str(reply.text), str(finish), tokens)
