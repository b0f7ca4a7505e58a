"""Whatever can change a model's reply is in its name, and so in the cache's keys."""

import asyncio
import threading
import typing
import warnings
from contextlib import suppress

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_aws import ChatBedrockConverse
from langchain_core.language_models import BaseChatModel
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_ollama import ChatOllama
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from pydantic import PrivateAttr, TypeAdapter

from harp.agents.minds.chat.capabilities import Capabilities
from harp.agents.minds.chat.fingerprint import CHANGES_NO_REPLY
from harp.agents.minds.chat.integration import Integration
from harp.agents.minds.chat.objects import name_object
from harp.agents.minds.chat.question import Questions
from harp.agents.minds.chat.settings import OPENAI_URL, ChatSettings
from harp.agents.minds.chat.transport import Outgoing
from harp.experiments import resume, run
from harp.protocols import ChatMessage, Stopped
from tests.agents.minds.chat.test_integration import Homemade
from tests.support import providers as p
from tests.support.minds import Ask
from tests.support.server import StandIn

KEY = {"api_key": "made-up-0123456789"}
CLASSES = {
    ChatOpenAI: (p.Plain, "base_url", {"model": "gpt-4o-mini", **KEY}),
    AzureChatOpenAI: (p.Plain, "azure_endpoint", {"model": "gpt-4o", "api_version": "1", **KEY}),
    ChatAnthropic: (p.Anthropic, "base_url", {"model": "claude-sonnet-4-6", **KEY}),
    ChatOllama: (p.NativeOllama, "base_url", {"model": "qwen3:8b"}),
    ChatGoogleGenerativeAI: (p.NativeGemini, "base_url", {"model": "gemini-2.5-flash", **KEY}),
    ChatBedrockConverse: (p.Bedrock, "base_url", {"model": "us.anthropic.claude-sonnet-4-6"}),
}
SAMPLES = (True, False, 7, 0.25, "other", ["other"], {"other": "x"}, {7: 7}, [{"other": "x"}])

pytestmark = [pytest.mark.usefixtures("made_up_keys"), pytest.mark.filterwarnings("ignore")]


def key_of(model, **chat):
    name = model if isinstance(model, str) else name_object(model)
    return Questions(name, OPENAI_URL, ChatSettings(**chat), 0).prepare(Ask(topic="x")).call.key


def made(kind, url, **fields):
    _, address, usual = CLASSES[kind]
    return kind(**{address: url, **usual, **fields})


def other_value(model, name):
    """One of the field's own type."""
    annotation = type(model).model_fields[name].annotation
    literals = [each for part in typing.get_args(annotation) for each in typing.get_args(part)]
    for sample in (*SAMPLES, *(each for each in literals if isinstance(each, str))):
        with suppress(Exception):
            if TypeAdapter(annotation).validate_python(sample, strict=True) != getattr(model, name):
                return sample
    return object()


@pytest.mark.parametrize("kind", CLASSES)
def test_every_field_is_in_the_key_or_else_leaves_the_request_as_it_is(kind):
    """No value that is tried here is an address, so every request goes to the stand-in."""

    def request_of(model):
        name = name_object(model)
        [route] = Questions(name, OPENAI_URL, ChatSettings(), 0).routes.values()
        asked = Outgoing([ChatMessage(role="user", text="Hi")], Capabilities("prompt"), 50, {})
        asyncio.run(Integration(route, ChatSettings()).send(asked))
        return server.paths[-1], server.sent[-1]

    with StandIn(provider=CLASSES[kind][0]()) as server:
        plain = made(kind, server.url)
        usual, compared = request_of(plain), []
        for name in kind.model_fields:
            value = other_value(plain, name)
            if not CHANGES_NO_REPLY.fullmatch(name):
                assert key_of(plain.model_copy(update={name: value})) != key_of(plain), name
            elif isinstance(value, bool | int | float | list | dict) and "client" not in name:
                changed = plain.model_copy(update={name: value})
                assert key_of(changed) == key_of(plain), name
                if name not in ("callbacks", "credentials"):
                    assert request_of(changed) == usual, name
                    compared.append(name)
    assert len(compared) >= 6


def test_the_short_list_holds_only_these_fields_of_the_tested_classes():
    left_out = {n for kind in CLASSES for n in kind.model_fields if CHANGES_NO_REPLY.fullmatch(n)}
    words = "key|token|credentials|client|proxy|timeout|socket|retries|stream|num_predict|supports"
    rest = {name for name in left_out if not any(word in name for word in words.split("|"))}
    assert rest == {"cache", "callbacks", "metadata", "profile", "rate_limiter", "tags", "verbose"}


def test_a_secret_is_no_part_of_a_key_and_a_host_is(monkeypatch):
    def gpt(key, **fields):
        headers = {"Authorization": key, "X-Portkey-Api-Key": key, "X-Route": "a"}
        return ChatOpenAI(model="m", api_key=key, default_headers=headers, **fields)

    assert key_of(gpt("one", timeout=5, max_retries=9)) == key_of(gpt("two"))
    here = [key_of(gpt("one")), key_of(ChatOllama(model="m")), key_of("ollama:m")]
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    monkeypatch.setenv("OLLAMA_HOST", "http://127.0.0.1:1")
    there = [key_of(gpt("one")), key_of(ChatOllama(model="m")), key_of("ollama:m")]
    assert len({*here, *there}) == 6


class Wrapper(Homemade):
    inner: typing.Any = None
    client: typing.Any = None
    _hidden: typing.Any = PrivateAttr(None)


class Connection:
    def __init__(self, model):
        self.model, self.lock = model, threading.Lock()


def test_what_a_wrapper_holds_is_in_the_key():
    def hiding(model):
        wrapper = Wrapper()
        wrapper._hidden = model
        return wrapper

    def replying(text):
        class Fixed(BaseChatModel):
            _llm_type = "fixed"

            def _generate(self, *_, **__):
                return text

        return Fixed()

    ways = [
        lambda name: Wrapper(inner=ChatOllama(model=name)),
        lambda name: Wrapper(inner=[{"first": ChatOllama(model="m", stop=[name])}]),
        lambda name: Wrapper(inner=ChatOllama(model="m").bind(stop=[name])),
        lambda name: Wrapper(client=Connection(name)),
        lambda name: hiding(ChatOllama(model=name)),
        lambda name: ChatOllama(model="m").bind(stop=[name]),
        replying,
    ]
    keys = [[key_of(way(name)) for name in "aab"] for way in ways]
    assert [(first == same, first == other) for first, same, other in keys] == [(True, False)] * 7


def test_a_model_that_counts_its_calls_stays_the_same_model(movies):
    model = Homemade()
    with pytest.raises(Stopped, match="budget"):
        run(movies, model=model, users=2, budget="9k", name="r")
    assert model.asked
    resume("r", model=model, budget="none")
    assert run(movies, model=Homemade(), users=2).summary.calls.made == 0


# The keys that release 0.1.0 gave.
RELEASED = {
    "plain": {
        "gpt": "62e5110b133ac3c069bbc2fd797db8a4",
        "gpt, tuned": "41a9fdec25279da28c7f232da95240c6",
        "claude": "ce513daaf9e783f806e1666b9527c29c",
        "ollama": "7af39b83576f46b41e7ca94128a9a004",
        "gemini": "03c6bdfbc427166d2aa6387c0f9f971a",
        "bedrock": "54d30711d48d381e723db8e1c10de88a",
        "by name": "e7ebf5041532f4bea607df376d4c7cc8",
    },
    "thinking": {
        "gpt-5": "398de53cdaa763739a9be90e09b44435",
        "anthropic:claude-opus-4-7": "520a5a778e8da562788304abefa7d29f",
        "anthropic:claude-sonnet-4-6": "990cf7f737ff4becbddf9066f561740d",
        "anthropic:claude-haiku-4-5": "9cd614d0c1ff9a71fc77aee2eff8f371",
        "bedrock_converse:us.anthropic.claude-opus-4-7": "205aca88b0282f8c5ec1e764e20f60af",
    },
}


def released_models():
    url = "http://127.0.0.1:1"
    with warnings.catch_warnings(action="ignore"):
        return {
            "gpt": ChatOpenAI(model="gpt-5", **KEY),
            "gpt, tuned": made(ChatOpenAI, url, temperature=0.3, seed=1, stop=["x"], n=1),
            "claude": made(ChatAnthropic, url, top_k=4, thinking={"type": "adaptive"}),
            "ollama": made(ChatOllama, url, num_ctx=4096, temperature=0),
            "gemini": made(ChatGoogleGenerativeAI, url, thinking_budget=100),
            "bedrock": made(ChatBedrockConverse, url, temperature=0.5),
            "by name": "anthropic:claude-sonnet-4-6",
        }


def test_a_key_that_stood_for_one_model_is_as_it_was():
    assert {name: key_of(model) for name, model in released_models().items()} == RELEASED["plain"]


def test_a_reply_that_was_cached_as_thought_and_was_not_is_not_served():
    now = {name: key_of(name, thinking="high") for name in RELEASED["thinking"]}
    same = [name for name in now if now[name] == RELEASED["thinking"][name]]
    assert same == ["gpt-5", "anthropic:claude-opus-4-7"]
