"""Models that are given as LangChain objects, or as PROVIDER:NAME."""

import itertools
import sys
import threading

import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from harp.agents.minds.chat.names import parse_model
from harp.experiments import resume, run
from harp.experiments.api.settings import resolve
from harp.protocols import InputError, Stopped
from tests.support.command import harp, harp_json
from tests.support.providers import Anthropic, Plain
from tests.support.server import StandIn, reply_to

KEY = "sk-ant-0123456789abcdef"


def claude(server):
    from langchain_anthropic import ChatAnthropic

    return ChatAnthropic(model="claude-sonnet-4-6", base_url=server.url, api_key=KEY)


def gpt(server):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model="gpt-4o-mini", base_url=server.url, api_key=KEY)


@pytest.mark.parametrize(("make", "provider"), [(claude, Anthropic), (gpt, Plain)])
def test_an_object_has_the_one_cache_budget_retries_and_trace(movies, tmp_path, make, provider):
    with StandIn(fault=lambda _, n: None if n else "500", provider=provider()) as server:
        settings = {"users": ["u1", "u2"], "chat.backoff": 0.001}
        with pytest.raises(Stopped, match="budget"):
            run(movies, settings, model=make(server), budget="14k", name="own")
        assert 0 < server.bill <= 14_000
        calls = resume("own", model=make(server), budget="none").summary.calls
        again = run(movies, settings, model=make(server)).summary.calls
    assert (calls.made, calls.tokens, again.made, again.cached) == (12, server.bill, 0, 12)
    traced = [call for message in harp_json("trace", "own", "u1") for call in message["calls"]]
    # The budget may stop the run between one call's failed attempt and its retry.
    assert sorted(call["retries"] for call in traced) in ([1] * 6, [0, *[1] * 5])
    assert not any(KEY.encode() in f.read_bytes() for f in tmp_path.glob("*.db*") if f.is_file())


class Homemade(BaseChatModel):
    asked: int = 0
    _llm_type = "homemade"

    def _generate(self, messages, *_, **__):
        self.asked += 1
        roles = {"human": "user"}
        said = [{"role": roles.get(each.type), "content": each.text} for each in messages]
        usage = {"input_tokens": 900, "output_tokens": 100, "total_tokens": 1000}
        message = AIMessage(reply_to({"messages": said}), usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=message)])


@pytest.mark.filterwarnings("ignore:.*cutting prompts")
def test_a_model_with_no_structured_output_is_told_the_schema(movies):
    summary = run(movies, model=(model := Homemade()), users=1).summary
    assert (summary.failures, summary.calls.tokens, model.asked) == ({}, 6000, 6)


@pytest.mark.filterwarnings("ignore:.*cutting prompts")
def test_a_model_that_blocks_reaches_the_concurrency(movies):
    together = threading.Barrier(36)

    class Blocking(Homemade):
        def _generate(self, messages, *_, **__):
            if 1 < next(numbers) <= 37:  # the first goes alone
                together.wait(30)
            return super()._generate(messages)

    numbers = itertools.count(1)
    settings = {"preset": "memory", "users": 36, "concurrency": 36, "warmup_rounds": 0}
    run(movies, settings, model=Blocking())
    assert not together.broken


@pytest.mark.parametrize(
    ("name", "has_url", "meaning"),
    [
        ("qwen3:8b", True, ("", "qwen3:8b")),
        ("deepseek:7b", True, ("", "deepseek:7b")),
        ("meta-llama/llama-4:free", True, ("", "meta-llama/llama-4:free")),
        ("ft:gpt-4o-mini:org::id", False, ("", "ft:gpt-4o-mini:org::id")),
        ("openai:gpt-5", False, ("", "gpt-5")),
        ("ollama:qwen3:8b", False, ("ollama", "qwen3:8b")),
    ],
)
def test_what_a_colon_means(name, has_url, meaning):
    assert parse_model(name, has_url) == meaning


def test_a_missing_package_and_a_misspelt_provider_are_named(movies, server, monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_groq", None)
    result = harp("run", movies, "--model", "groq:llama", "--base-url", server.url)
    assert (result.exit_code, "pip install langchain-groq" in result.stderr) == (2, True)
    with pytest.raises(InputError, match="anthropic"):
        parse_model("antropic:claude", has_url=False)


def test_openais_address_in_the_environment_is_not_another_providers(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    urls = [resolve({"model": name}).base_url for name in ("anthropic:claude", "qwen3:8b")]
    assert urls == ["", server.url]
