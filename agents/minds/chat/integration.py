"""One model, reached through its own LangChain integration."""

import json
from functools import lru_cache
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableSequence
from langchain_core.runnables.config import ensure_config, merge_configs

from harp.agents.blocking import on_lasting_loop
from harp.agents.minds.chat import creation
from harp.agents.minds.chat.capabilities import Capabilities
from harp.agents.minds.chat.messages import to_langchain
from harp.agents.minds.chat.names import OBJECT
from harp.agents.minds.chat.objects import keep_name
from harp.agents.minds.chat.routes import Route
from harp.agents.minds.chat.settings import LIMIT_FIELDS, ChatSettings
from harp.agents.minds.chat.thinking import thinking_budget, thinking_changes
from harp.agents.minds.chat.transport import UNSTREAMED, Incoming, NotSent, Outgoing, counted
from harp.protocols import ChatMessage

_CACHE_WRITES = ("cache_creation", "ephemeral_")
_FINISHES = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")


class Integration:
    def __init__(self, route: Route, settings: ChatSettings) -> None:
        model, self._arguments, self._config = creation.create(route, settings)
        self._route, self._limiter = route, model.rate_limiter
        self._model = creation.one_request_a_call(model)
        self._bound = lru_cache(64)(self._bind)
        self.where = route.url or type(model).__name__
        self.key_place = route.key_variable or "the variable that the provider's package reads"
        if creation.sends_no_key(route):
            self.key_place = ""
        self.secrets = creation.secrets_of(model)
        self.thinking_budget = thinking_budget(vars(model), self._arguments)
        # A model with no way to be held to a schema is told it in the prompt.
        is_plain = all(
            getattr(type(model), name) is getattr(BaseChatModel, name)
            for name in ("with_structured_output", "bind_tools")
        )
        self.capabilities = Capabilities("prompt" if is_plain else settings.output)

    async def wait_for_turn(self) -> None:
        if self._limiter:
            await self._limiter.aacquire()

    async def send(self, request: Outgoing) -> Incoming:
        options, output, schema = dict(request.options), request.capabilities.output, None
        if request.schema and output != "prompt":
            schema = {"title": request.name, **request.schema}
        tools = request.chat.tools if request.chat else ()
        stop = {"stop": options.pop("stop")} if "stop" in options else {}
        if request.chat and request.chat.own_temperature is not None and "temperature" in options:
            options["own_temperature"] = options["temperature"]
        model = self._bound(json.dumps([request.limit, options, schema, tools]), output)
        config = merge_configs(ensure_config(), self._config, {"tags": [UNSTREAMED]})
        messages = list(map(_as_first_sent, request.messages))
        work = model.ainvoke(messages, config, **self._arguments | stop)
        # Integrations keep their connections for good, and those die with their event loop.
        reply = await on_lasting_loop(work)
        return _read(reply, has_schema=schema is not None)

    async def aclose(self) -> None:
        """The connections belong to the integration."""
        if self._route.provider == OBJECT:
            keep_name(self._route.name)

    def _bind(self, wanted: str, output: str) -> Runnable[Any, Any]:
        limit, options, schema, tools = json.loads(wanted)
        model = creation.changed(self._model, self._changes(limit, options))
        try:
            if tools:
                choice = options.get("tool_choice")
                choice = "any" if choice == "required" else choice  # as all integrations spell it
                return model.bind_tools(tools, tool_choice=choice)
            return model if schema is None else _held_to(schema, model, output)
        except (NotImplementedError, TypeError, ValueError) as error:
            raise NotSent(f"it takes no {'tools' if tools else 'schema'}: {error}") from None

    def _changes(self, limit: int, options: dict[str, Any]) -> dict[str, Any]:
        """To the model's fields. A temperature or a seed that it was made with is kept."""
        model = self._model
        changes: dict[str, Any] = dict.fromkeys((*LIMIT_FIELDS, "max_new_tokens"), limit)
        for name in options.keys() & {"temperature", "seed"}:
            if name not in model.model_fields_set or getattr(model, name) is None:
                changes[name] = options[name]
        if "own_temperature" in options:
            changes["temperature"] = options["own_temperature"]
        if effort := options.get("thinking"):
            changes |= thinking_changes(model, effort)
        if _uses_responses_api(model):
            changes.pop("seed", None)
        return {name: each for name, each in changes.items() if name in type(model).model_fields}


def _uses_responses_api(model: Any) -> bool:
    """It takes no seed. Where only the model's name decides, the first refusal tells."""
    if isinstance(chosen := getattr(model, "use_responses_api", False), bool):
        return chosen
    return any(getattr(model, name, None) for name in ("reasoning", "include", "truncation"))


def _held_to(schema: dict[str, Any], model: BaseChatModel, output: str) -> Runnable[Any, Any]:
    how: dict[str, Any] = {"method": "json_schema"} if output == "schema" else {}
    if how and "use_responses_api" in type(model).model_fields:  # OpenAI's are lax unless told
        how["strict"] = True
    structured = model.with_structured_output(schema, **how)
    if not isinstance(structured, RunnableSequence):
        raise ValueError("its structured output would hide the tokens that were used")
    return structured.first  # the model, less the parser


def _as_first_sent(message: ChatMessage) -> BaseMessage:
    sent = to_langchain(message)
    return sent.model_copy(update=message.original) if message.original else sent


def _read(reply: AIMessage, has_schema: bool) -> Incoming:
    usage: dict[str, Any] = dict(reply.usage_metadata or {})
    details, about = usage.get("input_token_details", {}), reply.response_metadata
    tokens = counted(
        *map(usage.get, ("input_tokens", "output_tokens", "total_tokens")),
        sum(count or 0 for name, count in details.items() if name.endswith("cache_read")),
        sum(count or 0 for name, count in details.items() if name.startswith(_CACHE_WRITES)),
        usage.get("output_token_details", {}).get("reasoning"),
    )
    unfinished = (about.get("incomplete_details") or {}).get("reason")  # the Responses API's
    finish = str(unfinished or next(filter(None, map(about.get, _FINISHES)), ""))
    if has_schema and reply.tool_calls:  # some hold a model to a schema by a tool
        return Incoming(json.dumps(reply.tool_calls[0]["args"]), finish, tokens)
    made: list[Any] = [*reply.tool_calls, *reply.invalid_tool_calls]
    calls = [{"id": each["id"], "name": each["name"], "arguments": each["args"]} for each in made]
    original = {"content": reply.content, "additional_kwargs": reply.additional_kwargs}
    return Incoming(str(reply.text), finish, tokens, calls, original if calls else None)
