"""A price is the host's own, or else unknown. Nothing is sent: the hosts are only named."""

import pytest
from langchain_openai import ChatOpenAI

from harp.experiments.api.settings import resolve
from harp.experiments.gateway.prices import cost_of
from harp.protocols.gateway import Tokens

LOCAL = "http://127.0.0.1:11434/v1"


def price(model, base_url="", **extra):
    """Of a thousand tokens in and a thousand out, in tenths of a cent."""
    settings = resolve({"model": model, "base_url": base_url, "chat.extra_body": extra})
    cost = cost_of(settings, settings.model, Tokens(1000, 1000))
    return cost and round(cost * 1000, 6)


def gpt(**fields):
    return ChatOpenAI(model="gpt-5", api_key="made-up", **fields)


def test_a_tier_has_its_own_price():
    """OpenAI's page on pricing: gpt-5 is $1.25 and $10, twice that at priority and half at flex."""
    assert [price("gpt-5"), price("gpt-5", service_tier="auto"), price(gpt())] == [11.25] * 3
    assert price("gpt-5", service_tier="priority") == price(gpt(service_tier="priority")) == 22.5
    assert price(gpt().bind(service_tier="priority")) == 22.5
    assert price(gpt(extra_body={"service_tier": "flex"})) == 5.625


def test_other_providers_own_hosts_have_their_prices():
    assert price("anthropic:claude-sonnet-4-6") == 18
    assert price("bedrock_converse:global.anthropic.claude-sonnet-4-6") == 18
    assert price("google_genai:gemini-2.5-flash") == 2.8
    assert price("openai/gpt-5", "https://openrouter.ai/api/v1") == 11.25


@pytest.mark.parametrize(
    ("model", "url", "extra"),
    [
        ("deepseek-r1:8b", LOCAL, {}),
        ("gpt-5", LOCAL, {}),
        ("anthropic:claude-sonnet-4-6", LOCAL, {}),
        ("ollama:deepseek-r1:8b", "", {}),
        ("claude-sonnet-4-6", "https://api.deepseek.com", {}),
        ("qwen-3-coder-480b", "https://api.cerebras.ai/v1", {}),  # listed, with no price
        ("gpt-5", "", {"service_tier": "scale"}),
        ("anthropic:claude-sonnet-4-6", "", {"inference_geo": "us"}),
    ],
)
def test_what_the_hosts_list_does_not_say_is_unknown(model, url, extra):
    assert price(model, url, **extra) is None


def test_an_objects_or_the_environments_host_decides_too(monkeypatch):
    assert price(gpt(base_url=LOCAL)) is None
    monkeypatch.setenv("ANTHROPIC_BASE_URL", LOCAL)
    assert price("anthropic:claude-sonnet-4-6") is None
