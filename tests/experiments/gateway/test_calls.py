"""What is sent, what it costs, and that nothing is paid for twice."""

import json
import re
import time
from pathlib import Path

import pytest

from harp.experiments import estimate, resume, run
from harp.experiments.leaks import assert_blind_to_targets
from harp.protocols import InputError, Stopped
from tests.support.builders import dataset
from tests.support.command import harp, harp_json
from tests.support.server import StandIn, operation, question

PRICE = {"input": 0.15, "output": 0.6}


@pytest.mark.parametrize(("preset", "each"), [("harp", 6), ("memory", 5)])
def test_calls_for_each_user_and_none_the_second_time(movies, server, preset, each):
    first, second = (run(movies, server.settings, preset=preset, users=8) for _ in range(2))
    assert len(server.requests) == first.summary.calls.made == 8 * each
    assert (second.summary.calls.made, second.summary.calls.cached) == (0, 8 * each)
    assert list(first.export()) == list(second.export())
    assert first.summary.calls.prompt_tokens == server.prompt_tokens


def test_a_replicate_or_another_model_pays_afresh(movies, server):
    for changes in ({}, {"replicate": 1}, {"model": "other"}, {"chat.extra_body": {"top_k": 1}}):
        assert run(movies, server.settings | changes, users=1).summary.calls.made == 6


def test_the_limit_on_a_reply_is_no_part_of_a_call(movies, server):
    for changes in ({}, {"chat.max_tokens.rank": 9000}, {"chat.extra_body": {"max_tokens": 5000}}):
        run(movies, server.settings | changes, users=1)
    assert len(server.requests) == 6


def test_equal_calls_in_flight_are_merged():
    twins = dataset({f"u{n}": "abcd" for n in range(6)} | {"rest": "efghijklmnop"})
    with StandIn(latency=0.05) as server:
        settings = server.settings | {"transmit.neighbours": "off"}
        run(twins, settings, preset="memory", users=[f"u{n}" for n in range(6)])
    asked = [json.dumps(body) for body in server.requests]
    assert len(asked) == len(set(asked)) < 30


def test_the_estimate_bounds_the_calls_and_is_near_the_tokens(movies, server):
    settings = server.settings | {"chat.prices.all": PRICE, "users": 20}
    guess = estimate(movies, settings)
    assert not server.requests
    assert not Path("harp.db").exists()
    calls = run(movies, settings).summary.calls
    assert calls.made <= guess.calls <= 1.05 * calls.made
    assert guess.prompt_tokens == pytest.approx(server.prompt_tokens, rel=0.25)
    paid = (0.15 * server.prompt_tokens + 0.6 * server.completion_tokens) / 1e6
    assert calls.cost == pytest.approx(paid)
    assert estimate(movies, settings).calls == 0


@pytest.mark.parametrize("budget", ["30k", "0.006usd"])
def test_a_budget_is_never_overrun_and_can_be_raised(movies, server, budget):
    settings = server.settings | {"chat.prices.all": PRICE, "users": 10}
    with pytest.raises(Stopped, match=r"budget.*harp resume tight"):
        run(movies, settings, budget=budget, name="tight")
    microdollars = 0.15 * server.prompt_tokens + 0.6 * server.completion_tokens
    assert 1 / 3 < (server.bill / 30_000 if budget == "30k" else microdollars / 6000) <= 1
    assert harp("resume", "tight").exit_code == 3
    assert harp_json("resume", "tight", "--budget", "1usd")["calls"]["made"] == 60
    assert len(server.requests) == 60


def test_a_budget_in_dollars_needs_a_price(movies, server):
    with pytest.raises(InputError, match=r"chat\.prices"):
        run(movies, server.settings, budget="1usd")


def test_a_run_moves_to_another_server_without_paying_again(movies, server):
    with pytest.raises(Stopped):
        run(movies, server.settings, users=10, budget="20k", name="moved")
    with StandIn() as other:
        resume("moved", base_url=other.url, budget="none")
    assert len(server.requests) + len(other.requests) == 60


def test_concurrency_is_reached_and_not_passed(movies):
    with StandIn(latency=0.15) as server:
        run(movies, server.settings, preset="memory", users=5, concurrency=3)
    assert server.most_in_flight == 3


def test_a_rate_limit_spaces_the_requests(movies):
    times = []
    with StandIn(fault=lambda *_: times.append(time.monotonic())) as server:
        run(movies, server.settings | {"chat.requests_per_minute": 600}, users=3)
    assert times[-1] - times[2] >= 1.2


def test_models_and_fields_by_operation(movies, server):
    extra = {"chat_template_kwargs": {"enable_thinking": False}}
    run(movies, server.settings | {"chat.models.rank": "big", "chat.extra_body": extra}, users=1)
    sent = {operation(b): (b["model"], b["temperature"]) for b in server.requests}
    assert (sent["rank"], sent["reflect"]) == (("big", 0), ("stand-in", 0.3))
    assert all(body.items() >= extra.items() for body in server.requests)


def test_azure(movies, server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-secret")
    azure = {"base_url": server.url.removesuffix("/v1"), "chat.azure_version": "2024-10-21"}
    run(movies, server.settings | azure, users=1)
    assert server.paths[0] == "/openai/deployments/stand-in/chat/completions?api-version=2024-10-21"
    assert server.headers[0]["api-key"] == "azure-secret"


def assert_strict(node):
    allowed = {"type", "enum", "anyOf", "properties", "required", "additionalProperties", "items"}
    assert set(node) <= allowed | {"minimum", "maximum", "minItems", "maxItems"}
    if node.get("type") == "object":
        assert node["required"] == list(node["properties"])
        assert node["additionalProperties"] is False
    inner = [*node.get("properties", {}).values(), *node.get("anyOf", ()), node.get("items")]
    for each in filter(None, inner):
        assert_strict(each)


def test_each_operation_has_one_strict_schema_and_one_opening_and_shows_no_id(movies, server):
    run(movies, server.settings, users=10)
    fixed = {json.dumps([b["response_format"], b["messages"][0]]) for b in server.requests}
    assert len(fixed) == 4
    for body in server.requests:
        assert_strict(body["response_format"]["json_schema"]["schema"])
        assert not re.search(r"\bu\d+\b|(user|item):\w", question(body))


def test_no_prompt_depends_on_the_target(movies, server):
    assert_blind_to_targets(movies, server.settings, users=5)


def test_a_prompt_is_overridden_by_a_file_that_may_not_change_before_a_resume(movies, server):
    Path("prompts").mkdir()
    Path("prompts/facets.jinja").write_text("Be brief.\n---\nMy own {{ neighbours | quote }}")
    with pytest.raises(Stopped):
        run(movies, server.settings | {"chat.prompts": "prompts"}, budget="9k", name="own")
    assert question(server.requests[0]).startswith("My own [")
    Path("prompts/facets.jinja").write_text("{{ neighbors }}")
    with pytest.raises(InputError, match=r"facets\.jinja has changed"):
        resume("own")
    with pytest.raises(InputError, match=r"facets\.jinja.*neighbors.*neighbours"):
        run(movies, server.settings | {"chat.prompts": "prompts"})


def test_progress_counts_calls_retries_and_tokens(movies):
    seen = []
    with StandIn(fault=lambda body, attempt: "500" if attempt < 2 else None) as server:
        run(movies, server.settings, preset="vanilla", users=3, watch=seen.append)
    assert str(seen[-1].usage).startswith(f"3 calls, 0 cached, 6 retries, {server.bill:,} tokens")


def test_the_trace_shows_each_call(movies):
    with StandIn(fault=lambda body, attempt: "500" if attempt == 0 else None) as server:
        for name in ("paid", "free"):
            run(movies, server.settings, users=["u1"], name=name)
    for name, cached in [("paid", False), ("free", True)]:
        calls = [call for message in harp_json("trace", name, "u1") for call in message["calls"]]
        assert [(call["cached"], call["retries"]) for call in calls] == [(cached, 1)] * 6
    assert question(server.requests[0]) in calls[0]["prompt"]
    assert "facets" in json.loads(calls[0]["reply"])
    assert "Candidates:" in harp("trace", "paid", "u1", "--full").stdout
