"""One model on one server, reached through langchain-openai."""

import asyncio
import os
import time
import warnings
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import openai
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_openai import AzureChatOpenAI, ChatOpenAI

from harp.agents.minds.chat.capabilities import Capabilities
from harp.agents.minds.chat.refusals import explain, redact
from harp.agents.minds.chat.settings import OPENAI_URL, ChatSettings
from harp.protocols import InputError
from harp.protocols.base import tokens
from harp.protocols.gateway import Completion, NoReply

CUT_OFF = "it was cut off at the token limit"
CONNECT_SECONDS = 5
PROBE_SECONDS = 20
SUSPICIOUS_SHARE = 0.6
"""A server that counts less than this share of our prompt tokens has probably cut the prompt."""

Wording = Callable[[Capabilities], tuple[list[BaseMessage], dict[str, Any]]]
"""A request's messages and other fields, as the server accepts them."""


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


class Provider:
    def __init__(self, url: str, model: str, settings: ChatSettings) -> None:
        self._url, self._model, self._settings = url, model, settings
        self._key, self._variable = read_key(url, settings)
        options: dict[str, Any] = {
            "model": model,
            "api_key": self._key or "none",
            "max_retries": 0,
            "timeout": openai.Timeout(settings.timeout, connect=CONNECT_SECONDS),
            "use_responses_api": False,
            "cache": False,
            # langchain's default client is shared by all runs, and dies with the first event loop.
            # With many calls in flight, aiohttp takes far less CPU than httpx's own pool.
            "http_async_client": openai.DefaultAioHttpClient(),
        }
        self._client = (
            AzureChatOpenAI(azure_endpoint=url, api_version=settings.azure_version, **options)
            if settings.azure_version
            else ChatOpenAI(base_url=url, **options)
        )
        # Other servers tend to ignore the newer name without a word, so it is not their first try.
        fields = ("max_tokens", "max_completion_tokens")
        by_openai = settings.azure_version or urlsplit(url).hostname == "api.openai.com"
        self._capabilities = Capabilities(settings.output, fields[::-1] if by_openai else fields)
        self._first_request: asyncio.Event | None = None
        self._has_answered = False
        self._has_warned = False

    async def complete(self, wording: Wording) -> Completion:
        """One reply. The first request goes alone, so that capabilities are learned once."""
        if self._first_request is None:
            self._first_request = asyncio.Event()
        else:
            await self._first_request.wait()
        try:
            return await self._negotiate(wording)
        finally:
            self._first_request.set()

    async def probe(self) -> None:
        body = self._capabilities.body({"max_tokens": 16}, "probe", None)
        await self._request([HumanMessage("Say OK.")], body, PROBE_SECONDS)

    async def aclose(self) -> None:
        await self._client.root_async_client.close()

    async def _negotiate(self, wording: Wording) -> Completion:
        capabilities = began_with = self._capabilities
        while True:
            try:
                completion = await self._request(*wording(capabilities), self._settings.timeout)
                break
            except NoReply as error:
                simpler = (
                    capabilities.after(str(error)) if error.kind in ("refused", "broken") else None
                )
                if simpler is None and error.kind == "refused" and not self._has_answered:
                    simpler = capabilities.plainer()
                if simpler is None:
                    raise
                capabilities = simpler
        self._has_answered = True
        if capabilities != began_with:
            if changes := capabilities.changes_from(self._capabilities):
                self._warn(f"{self._model} refused a request; going on with {', '.join(changes)}.")
            self._capabilities = capabilities
        return completion

    async def _request(
        self, messages: list[BaseMessage], body: dict[str, Any], seconds: float
    ) -> Completion:
        # In `extra_body`, fields go out as written: langchain would rename `max_tokens`, and
        # would raise on a cut-off reply to a `response_format`, losing the usage that was paid for.
        fields = {**body, **self._settings.extra_body}
        started = time.perf_counter()
        try:
            async with asyncio.timeout(seconds):
                reply = await self._client.ainvoke(messages, extra_body=fields)
        except (openai.OpenAIError, TimeoutError, ValueError, LookupError, TypeError) as error:
            about = {"url": self._url, "model": self._model, "variable": self._variable}
            # Not chained: the original holds the request, and with it the key.
            raise explain(error, key=self._key, **about) from None
        sent = "\n\n".join(message.text for message in messages)
        return self._completion(reply, sent, time.perf_counter() - started)

    def _completion(self, reply: AIMessage, sent: str, seconds: float) -> Completion:
        text, usage = redact(reply.text, self._key), reply.usage_metadata
        counted = usage["input_tokens"] if usage else 0
        if (
            not self._has_warned
            and tokens(sent) > 400
            and 0 < counted < SUSPICIOUS_SHARE * tokens(sent)
        ):
            self._has_warned = True
            self._warn(
                f"{self._url} counted {counted} tokens in a prompt of about {tokens(sent)}, so it "
                "is probably cutting prompts short. Raise its context length."
            )
        return Completion(
            text=text.encode(errors="replace").decode(),
            fault=CUT_OFF if reply.response_metadata.get("finish_reason") == "length" else "",
            prompt=sent,
            prompt_tokens=counted or tokens(sent),
            completion_tokens=(usage["output_tokens"] if usage else 0) or tokens(text),
            seconds=seconds,
        )

    @staticmethod
    def _warn(message: str) -> None:
        warnings.warn(message, stacklevel=2)
