"""One model on a server that speaks OpenAI's protocol, reached through langchain-openai."""

import json
import os
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import openai
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables.config import ensure_config, get_async_callback_manager_for_config
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from openai.resources.chat import AsyncCompletions
from pydantic_core import to_json

from harp.agents.minds.chat.capabilities import Capabilities
from harp.agents.minds.chat.refusals import ErrorInReply
from harp.agents.minds.chat.settings import LIMIT_FIELDS, OPENAI_URL, ChatSettings
from harp.agents.minds.chat.transport import Incoming, Outgoing, counted
from harp.protocols import InputError

CONNECT_SECONDS = 5
AZURE_PROPERTIES = 100


def read_key(url: str, settings: ChatSettings) -> tuple[str, str]:
    """The key, which may be empty for a server that needs none, and the variable it is in."""
    azure = bool(settings.azure_version)
    variable = settings.key_variable or ("AZURE_OPENAI_API_KEY" if azure else "OPENAI_API_KEY")
    key = os.environ.get(variable, "").strip()
    if not key and (azure or settings.key_variable or url == OPENAI_URL):
        raise InputError(
            f"{url} needs a key. Put it in {variable}, or name a server by --base-url."
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has. Copy the key again.")
    return key, variable


class _PlainCompletions(AsyncCompletions):
    """JSON in and out. The library would walk each request and reply along its typed classes."""

    async def create(self, *, extra_body: Any, extra_headers: Any, **fields: Any) -> Any:  # type: ignore[override]
        body, client = fields | extra_body, self._client
        # As in the library's own `create`, an administrator's key is ruled out.
        options: Any = {"headers": extra_headers, "security": {"bearer_auth": True}}
        if isinstance(client, openai.AsyncAzureOpenAI):  # it finds the deployment in the body
            return await client.post(
                "/chat/completions", cast_to=object, body=body, options=options
            )
        return await client.post(self._url, cast_to=object, content=to_json(body), options=options)

    @cached_property
    def _url(self) -> str:
        return f"{self._client.base_url}chat/completions"


class _WholeBody:
    """langchain raises on a reply with no message or with odd counts, and loses what was billed."""

    def _create_chat_result(self, response: Any, generation_info: Any = None) -> ChatResult:
        message = AIMessage("", additional_kwargs={"body": response})
        return ChatResult(generations=[ChatGeneration(message=message)])


class _Chat(_WholeBody, ChatOpenAI):
    pass


class _AzureChat(_WholeBody, AzureChatOpenAI):
    pass


class OpenAIProtocol:
    thinking_budget = 0

    def __init__(self, url: str, model: str, settings: ChatSettings) -> None:
        key, self.key_place = read_key(url, settings)
        self.where, self.secrets = url, (key,) * bool(key)
        self._host = urlsplit(url).hostname or ""
        self._extra = settings.extra_without_limit
        proxy = os.environ.get("OPENAI_PROXY") or None
        options: dict[str, Any] = {
            "model": model,
            "api_key": key or "none",
            "max_retries": 0,
            "timeout": openai.Timeout(settings.timeout, connect=CONNECT_SECONDS),
            "use_responses_api": False,
            "cache": False,
            "openai_proxy": None,
            "client": object(),  # or a blocking one would be set up too, and never used
            # langchain's default client is shared by all runs, and dies with the first event loop.
            # With many calls in flight, aiohttp takes far less CPU than httpx's own pool.
            "http_async_client": openai.DefaultAioHttpClient(proxy=proxy),
        }
        self._client = (
            _AzureChat(azure_endpoint=url, api_version=settings.azure_version, **options)
            if settings.azure_version
            else _Chat(base_url=url, **options)
        )
        self._client.async_client = _PlainCompletions(self._client.root_async_client)
        is_azure = bool(settings.azure_version) or self._host.endswith(".azure.com")
        by_openai = is_azure or self._host == "api.openai.com"
        # Other servers tend to ignore the newer name without a word, so it is not their first try.
        fields = LIMIT_FIELDS[1::-1] if by_openai else LIMIT_FIELDS[:2]
        self.capabilities = Capabilities(
            settings.output,
            tuple(name for name in LIMIT_FIELDS if name in settings.extra_body) or fields,
            frozenset(["bounds"] * is_azure),
            AZURE_PROPERTIES if is_azure else None,
        )

    async def send(self, request: Outgoing) -> Incoming:
        # In `extra_body`, fields go out as written: langchain would rename `max_tokens`, and
        # would raise on a cut-off reply to a `response_format`.
        fields = self._fields(request)
        if self._has_callbacks:
            reply: BaseMessage = await self._client.ainvoke(request.messages, extra_body=fields)
        else:
            # All that `ainvoke` would add is a dozen turns of the event loop, with a slot held.
            result = await self._client._agenerate(request.messages, extra_body=fields)
            reply = result.generations[0].message
        return _read(reply.additional_kwargs["body"])

    async def aclose(self) -> None:
        await self._client.root_async_client.close()

    @cached_property
    def _has_callbacks(self) -> bool:
        """Whether LangSmith, or a handler of the user's, listens to this run's calls."""
        return bool(get_async_callback_manager_for_config(ensure_config()).handlers)

    def _fields(self, request: Outgoing) -> dict[str, Any]:
        capabilities, fields = request.capabilities, dict(request.options)
        if effort := fields.pop("thinking", None):
            fields |= thinking_fields(self._host, effort)
        fields = {name: each for name, each in fields.items() if name not in capabilities.refused}
        fields[capabilities.limit_fields[0]] = request.limit
        if request.schema and capabilities.output == "schema":
            described = {"name": request.name, "strict": True, "schema": request.schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": described}
        elif request.schema and capabilities.output == "json":
            fields["response_format"] = {"type": "json_object"}
        return fields | self._extra


def thinking_fields(host: str, effort: str) -> dict[str, Any]:
    """`chat.thinking`, in the words of a host's provider."""
    is_on, level = effort != "off", "none" if effort == "off" else effort
    if host.endswith("openrouter.ai"):
        return {"reasoning": {"effort": level}}
    if host.endswith("deepseek.com"):
        return {"reasoning_effort": level} if is_on else {"thinking": {"type": "disabled"}}
    if host.endswith(("openai.com", "azure.com", "googleapis.com")):
        return {"reasoning_effort": level}
    # On vLLM and llama.cpp, it is the model's chat template that decides.
    return {"reasoning_effort": level, "chat_template_kwargs": {"enable_thinking": is_on}}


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
    return Incoming(content if isinstance(content, str) else "", finish, tokens)


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
