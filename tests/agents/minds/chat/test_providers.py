"""Whole runs against each provider's profile: thinking, limits, and errors."""

import json
from pathlib import Path

import pytest
from langchain_core.tracers.context import collect_runs

from harp.agents.minds.chat.thinking import thinking_fields
from harp.experiments import open_run, resume, run
from harp.protocols import InputError, Stopped
from tests.support import providers as p
from tests.support.command import harp, harp_json
from tests.support.data import write_movielens
from tests.support.server import StandIn, limit, operation, question

pytestmark = [
    pytest.mark.usefixtures("made_up_keys"),
    pytest.mark.filterwarnings("ignore:.* refused a request"),
    pytest.mark.filterwarnings("ignore:Inheritance class", "ignore:.*fixed sampling"),
]


def on_rank(fault):
    return lambda body, _: fault if operation(body) == "rank" else None


@pytest.mark.parametrize("provider", [*p.COMPATIBLE, *p.NATIVE])
def test_default_settings_give_no_failed_call_and_an_exact_count(movies, provider):
    with StandIn(provider=provider(thinks=700)) as server:
        summary = run(movies, server.settings, users=2).summary
    assert (summary.failures, summary.calls.made, summary.calls.repaired) == ({}, 12, 0)
    assert summary.calls.tokens == server.bill
    assert sum(reply.thinking for reply in server.billed) == 12 * 700


@pytest.mark.parametrize(
    "provider", [p.OpenAI, p.VLLM, p.Gemini, p.Anthropic, p.NativeOllama, p.NativeGemini]
)
def test_one_setting_turns_thinking_off(movies, provider):
    with StandIn(provider=provider(thinks=700)) as server:
        run(movies, server.settings | {"chat.thinking": "off"}, users=1)
    assert [reply.thinking for reply in server.billed] == [0] * 6


def test_hosts_have_their_own_words_for_thinking():
    assert thinking_fields("openrouter.ai", "low") == {"reasoning": {"effort": "low"}}
    assert thinking_fields("api.deepseek.com", "off") == {"thinking": {"type": "disabled"}}
    assert thinking_fields("api.openai.com", "off") == {"reasoning_effort": "none"}


def test_a_cut_reply_gets_a_higher_limit_and_later_calls_start_from_it(movies):
    with StandIn(provider=p.Plain(thinks=9000)) as server:
        summary = run(movies, server.settings, users=1).summary
    first = [limit(b) for b in server.requests if question(b) == question(server.requests[0])]
    assert first == sorted(set(first))
    assert (summary.failures, summary.calls.repaired) == ({}, len(first) - 1)


def test_a_reply_cut_at_a_fixed_limit_is_not_asked_for_again(movies):
    with StandIn(provider=p.Plain(thinks=700)) as server:
        summary = run(movies, server.settings | {"chat.max_tokens.reflect": 600}, users=1).summary
    assert server.operations()["reflect"] == 1
    assert summary.causes == {"The reply stayed unusable: it was cut off at the token limit.": 1}


@pytest.mark.parametrize("provider", [p.VLLM, p.LlamaCpp])
def test_a_prompt_that_cannot_fit_stops_the_run_with_no_miss(movies, provider):
    with StandIn(provider=provider(context=300)) as server:
        stopped = harp("run", movies, *server.flags, "--users", 3, "--name", "small")
    assert stopped.exit_code == 3
    assert "300 tokens" in stopped.stderr
    assert "longer context" in stopped.stderr
    assert open_run("small").summary.failures == {}


@pytest.mark.parametrize(("provider", "candidates"), [(p.OpenAI, 400), (p.Azure, 33)])
def test_the_limit_and_the_schema_fit_many_candidates(provider, candidates):
    films = write_movielens("films", users=60, items=900)
    with StandIn(provider=provider()) as server:
        summary = run(films, server.settings, users=1, candidates=candidates).summary
    assert (summary.failures, summary.calls.repaired) == ({}, 0)
    assert all(limit(body) <= 16384 for body in server.answered)


@pytest.mark.parametrize("fault", ["filtered", "null message", "no choices"])
def test_one_reply_with_no_message_fails_its_call_alone(movies, fault):
    with StandIn(provider=p.Gemini()) as server:

        def once(body, _):
            ranks = [question(each) for each in server.requests if operation(each) == "rank"]
            return fault if question(body) in ranks[:1] else None

        server.fault = once
        result = harp("run", movies, *server.flags, "--users", 3, "--name", "r")
    summary = open_run("r").summary
    assert (result.exit_code, summary.failures) == (0, {"understand.rank": 1})
    assert "1 × The reply stayed unusable" in result.stdout
    assert summary.calls.tokens == server.bill


def test_one_cause_that_fails_most_calls_stops_the_run_resumably(movies, server):
    server.fault = on_rank((400, "Blocked by policy 7"))
    with pytest.raises(Stopped, match=r"`rank`.*Blocked by policy 7.*harp resume early"):
        run(movies, server.settings, users=20, concurrency=4, name="early")
    assert len({question(body) for body in server.requests if operation(body) == "rank"}) < 20
    server.fault = None
    assert resume("early").summary.failures == {}


def test_a_result_lists_the_causes_of_its_failures(movies, server):
    server.fault = lambda body, _: on_rank((400, f"Blocked, id {len(server.requests)}"))(body, _)
    words = ["--users", 6, "--set", "chat.stop_early=false"]
    [(cause, count)] = harp_json("run", movies, *server.flags, *words)["causes"].items()
    assert (count, "answered 400: Blocked" in cause) == (12, True)


@pytest.mark.parametrize(("provider", "status"), [(p.OpenRouter, 429), (p.Plain, 503)])
def test_a_busy_server_is_waited_for_and_its_words_change_nothing(movies, provider, status):
    busy = status, "seed-oss-36b is overloaded: lower the temperature or max_tokens of its schema"
    with StandIn(provider=provider()) as server:
        server.fault = lambda *_: busy if len(server.requests) <= 9 else None
        settings = server.settings | {"chat.backoff": 0.0002, "model": "seed-oss-36b"}
        summary = run(movies, settings, users=1).summary
    assert server.sent[:10] == [server.sent[0]] * 10
    assert (summary.failures, summary.calls.tokens) == ({}, server.bill)


def test_parameters_that_no_host_takes_are_not_a_missing_model(movies, server):
    server.fault = lambda *_: (404, "No endpoints found that can handle the requested parameters")
    with pytest.raises(Stopped, match=r"No endpoints.*chat\.output"):
        run(movies, server.settings, users=1)


def test_a_dummy_key_changes_no_reply(movies, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "confidence")  # a word of every `facets` reply
    settings = server.settings | {"chat.key_variable": "OPENAI_API_KEY"}
    summary = run(movies, settings, users=["u1"], name="r").summary
    traced = json.dumps(harp_json("trace", "r", "u1"))
    assert (summary.calls.repaired, "[key]" in traced) == (0, False)


@pytest.mark.parametrize(
    "extra", [{"api_key": "abcdef123456"}, {"headers": {"x": "Bearer abcdef123456"}}]
)
def test_a_key_in_extra_body_is_refused_unprinted(movies, server, extra):
    with pytest.raises(InputError, match=r"chat\.key_variable") as refusal:
        run(movies, server.settings | {"chat.extra_body": extra})
    assert "abcdef" not in str(refusal.value)
    assert not Path("harp.db").exists()


def test_openai_proxy_is_used(movies, server, monkeypatch):
    with StandIn() as proxy:
        monkeypatch.setenv("OPENAI_PROXY", proxy.url.removesuffix("/v1"))
        run(movies, server.settings, users=1)
    assert (proxy.paths, server.paths) == ([f"{server.url}/chat/completions"] * 6, [])


def test_a_reply_is_read_though_the_server_calls_it_plain_text(movies, server):
    server.reply_headers = {"Content-Type": "text/plain"}
    summary = run(movies, server.settings, users=1).summary
    assert (summary.failures, summary.calls.made, summary.calls.tokens) == ({}, 6, server.bill)


def test_a_request_has_its_key_and_no_other(movies, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-calls")
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "sk-for-admin")
    run(movies, server.settings | {"chat.key_variable": "OPENAI_API_KEY"}, users=1)
    assert {each["Authorization"] for each in server.headers} == {"Bearer sk-for-calls"}
    assert {each["Content-Type"] for each in server.headers} == {"application/json"}


def test_langchains_callbacks_hear_of_every_call(movies, server):
    with collect_runs() as heard:
        run(movies, server.settings, users=1)
    runs = list(heard.traced_runs)
    for each in runs:
        runs += each.child_runs
    assert sum(each.run_type == "llm" for each in runs) == 6
