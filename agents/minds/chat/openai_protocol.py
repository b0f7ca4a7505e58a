"""One model on a server that speaks OpenAI's protocol, reached through the openai package."""

import json
import os
from contextlib import suppress
from typing import Any

import openai
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables.config import ensure_config, get_async_callback_manager_for_config
from pydantic_core import to_json

from harp.agents.minds.chat.capabilities import Capabilities
from harp.agents.minds.chat.hosts import Host
from harp.agents.minds.chat.messages import to_langchain
from harp.agents.minds.chat.refusals import ErrorInReply
from harp.agents.minds.chat.routes import NO_KEY, Route, origin, read_key
from harp.agents.minds.chat.settings import LIMIT_FIELDS, OPENAI_URL, ChatSettings
from harp.agents.minds.chat.thinking import thinking_budget, thinking_fields
from harp.agents.minds.chat.transport import UNSTREAMED, Incoming, Outgoing, counted
from harp.protocols import ChatMessage

CONNECT_SECONDS = 5
AZURE_PROPERTIES = 100

# Some servers want a model's thinking back with the results of the tools that it called.
_THOUGHTS = ("reasoning_content", "reasoning_details")


def key_for(route: Route) -> tuple[str, str]:
    """The key and its variable. Both are empty for a host that is paired with none."""
    is_openai = origin(route.url) == origin(OPENAI_URL)
    variable = route.key_variable or ("OPENAI_API_KEY" if is_openai else "")
    return (read_key(variable, route.url) if variable else ""), variable


class OpenAIProtocol:
    def __init__(self, route: Route, settings: ChatSettings) -> None:
        key, self.key_place = key_for(route)
        self.where = route.url
        self.secrets: tuple[str, ...] = (key,) if key else ()
        self.thinking_budget = thinking_budget(settings.extra_body)
        self._model, self._extra = route.name, settings.extra_without_limit
        self._host = host = Host("azure_openai" if settings.azure_version else "", route.url)
        options: dict[str, Any] = {
            "api_key": key or NO_KEY,
            "default_headers": route.custom_headers(key or NO_KEY),
            "max_retries": 0,
            "timeout": openai.Timeout(settings.timeout, connect=CONNECT_SECONDS),
            # With many calls in flight, aiohttp takes far less CPU than httpx's own pool.
            "http_client": openai.DefaultAioHttpClient(proxy=os.getenv("OPENAI_PROXY") or None),
        }
        self._client: openai.AsyncOpenAI
        if version := settings.azure_version:
            self._client = openai.AsyncAzureOpenAI(
                azure_endpoint=route.url, api_version=version, **options
            )
        else:
            self._client = openai.AsyncOpenAI(base_url=route.url, **options)
        by_openai = host.is_azure or host.name == "api.openai.com"
        # Other servers tend to ignore the newer name without a word, so it is not their first try.
        fields = LIMIT_FIELDS[1::-1] if by_openai else LIMIT_FIELDS[:2]
        self.capabilities = Capabilities(
            settings.output,
            tuple(name for name in LIMIT_FIELDS if name in settings.extra_body) or fields,
            frozenset(["bounds"] if host.is_azure else []),
            AZURE_PROPERTIES if host.is_azure else None,
        )
        self._has_callbacks = bool(get_async_callback_manager_for_config(ensure_config()).handlers)

    async def wait_for_turn(self) -> None:
        """It has no rate limiter of its own."""

    async def send(self, request: Outgoing) -> Incoming:
        if not self._has_callbacks:
            return await self._post(request)
        # LangSmith, or a handler of the user's, hears of the call as of any chat model's.
        callbacks = get_async_callback_manager_for_config(ensure_config())
        callbacks.add_tags([UNSTREAMED], inherit=False)
        callbacks.add_metadata({"ls_model_name": self._model}, inherit=False)
        messages = [list(map(to_langchain, request.messages))]
        [run] = await callbacks.on_chat_model_start({"name": self._model}, messages)
        try:
            reply = await self._post(request)
        except BaseException as error:
            # Its type alone, since the error holds the request, and with it the key.
            await run.on_llm_error(RuntimeError(type(error).__name__))
            raise
        await run.on_llm_end(_as_result(reply, self._model))
        return reply

    async def aclose(self) -> None:
        await self._client.close()

    async def _post(self, request: Outgoing) -> Incoming:
        """JSON in and out. The typed classes cost more, and refuse odd replies that were billed."""
        body, client = self._body(request), self._client
        # As in the library's own `create`, an administrator's key is ruled out.
        options: Any = {"security": {"bearer_auth": True}}
        if isinstance(client, openai.AsyncAzureOpenAI):  # it finds the deployment in the body
            sent = client.post("/chat/completions", cast_to=object, body=body, options=options)
        else:
            url = f"{self.where}/chat/completions"
            sent = client.post(url, cast_to=object, content=to_json(body), options=options)
        return _read(await sent)

    def _body(self, request: Outgoing) -> dict[str, Any]:
        capabilities, fields = request.capabilities, dict(request.options)
        if effort := fields.pop("thinking", None):
            fields |= thinking_fields(self._host.name, effort)
        fields = {name: each for name, each in fields.items() if name not in capabilities.refused}
        fields[capabilities.limit_fields[0]] = request.limit
        if request.schema and capabilities.output == "schema":
            described = {"name": request.name, "strict": True, "schema": request.schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": described}
        elif request.schema and capabilities.output == "json":
            fields["response_format"] = {"type": "json_object"}
        if request.chat and request.chat.tools:
            fields["tools"] = request.chat.tools
        if (choice := fields.get("tool_choice", "auto")) not in ("auto", "none", "required"):
            fields["tool_choice"] = {"type": "function", "function": {"name": choice}}
        messages = list(map(_written, request.messages))
        return {"model": self._model, "messages": messages, "stream": False} | fields | self._extra


def _written(message: ChatMessage) -> dict[str, Any]:
    written: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.name:
        written["name"] = message.name
    if message.tool_call_id:
        written["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        extras = _mapping(message.original.get("extra_content"))
        written |= {name: each for name, each in message.original.items() if name in _THOUGHTS}
        written["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
                **({"extra_content": extras[call.id]} if call.id in extras else {}),
            }
            for call in message.tool_calls
        ]
    return written


def _read(body: Any) -> Incoming:
    if isinstance(body, str):  # some servers do not say that they send JSON
        with suppress(ValueError):
            body = json.loads(body)
    if not isinstance(body, dict):
        raise ValueError(f"not a chat completion: {str(body)[:200]}")
    choices = body.get("choices")
    choice = _mapping(choices[0] if isinstance(choices, list) and choices else None)
    if error := body.get("error") or choice.get("error"):
        raise ErrorInReply(error)
    message, usage = _mapping(choice.get("message")), _mapping(body.get("usage"))
    if not (choice or usage or isinstance(choices, list)):
        raise ValueError("not a chat completion: it has no choices")
    content, details = message.get("content"), _mapping(usage.get("prompt_tokens_details"))
    if isinstance(content, list):
        content = "".join(str(_mapping(part).get("text", "")) for part in content)
    tokens = counted(
        *map(usage.get, ("prompt_tokens", "completion_tokens", "total_tokens")),
        details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens"),
        details.get("cache_write_tokens"),
        _mapping(usage.get("completion_tokens_details")).get("reasoning_tokens"),
    )
    finish = "refusal" if message.get("refusal") else str(choice.get("finish_reason") or "")
    return Incoming(content if isinstance(content, str) else "", finish, tokens, *_calls(message))


def _calls(message: dict[str, Any]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The tools that a reply calls, and what must go back to the server with them."""
    if not isinstance(listed := message.get("tool_calls"), list):
        return [], {}
    calls, original = [], {name: message[name] for name in _THOUGHTS if message.get(name)}
    for call in map(_mapping, listed):
        function = _mapping(call.get("function"))
        arguments = function.get("arguments") or {}
        with suppress(TypeError, ValueError):
            arguments = json.loads(arguments)  # type: ignore[arg-type]
        calls.append({"id": call.get("id"), "name": function.get("name"), "arguments": arguments})
        if signature := call.get("extra_content"):  # Gemini's
            original.setdefault("extra_content", {})[call.get("id")] = signature
    return calls, original


def _as_result(reply: Incoming, model: str) -> LLMResult:
    about = {"model_name": model, "finish_reason": reply.finish}
    calls = [
        {"id": str(call["id"]), "name": str(call["name"]), "args": _mapping(call["arguments"])}
        for call in reply.tool_calls
    ]
    message = AIMessage(reply.text, tool_calls=calls, response_metadata=about)
    if tokens := reply.tokens:
        message.usage_metadata = {
            "input_tokens": tokens.prompt,
            "output_tokens": tokens.completion,
            "total_tokens": tokens.total,
            "input_token_details": {"cache_read": tokens.cached},
            "output_token_details": {"reasoning": tokens.thinking},
        }
    return LLMResult(generations=[[ChatGeneration(message=message)]])


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
