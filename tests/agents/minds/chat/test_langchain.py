"""HARP among LangChain's and LangGraph's own features, and each provider's way to think."""

import asyncio
from typing import TypedDict

import pytest
from langchain_aws import ChatBedrockConverse
from langchain_core.callbacks import UsageMetadataCallbackHandler, get_usage_metadata_callback
from langchain_core.rate_limiters import BaseRateLimiter
from langchain_core.tracers.context import collect_runs
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from harp.experiments import recommend, run
from harp.protocols import InputError, Stopped
from tests.support import providers as p
from tests.support.server import StandIn, limit

ONE_CALL = {"preset": "vanilla", "users": ["u1"]}
CLAUDE = "us.anthropic.claude-sonnet-4-6"

pytestmark = pytest.mark.usefixtures("made_up_keys")


def gpt(server, **fields):
    return ChatOpenAI(model="gpt-4o-mini", base_url=server.url, api_key="made-up", **fields)


@pytest.mark.filterwarnings("ignore:.* refused a request; going on with no `temperature`")
@pytest.mark.parametrize("fields", [{"reasoning": {"effort": "low"}}, {"use_responses_api": True}])
def test_an_object_on_the_responses_api_runs_and_is_strict(movies, fields):
    with StandIn(provider=p.Responses(thinks=3000)) as server:
        summary = run(movies, ONE_CALL, model=gpt(server, **fields)).summary
    assert (summary.failures, summary.calls.tokens) == ({}, server.bill)
    assert [reply.finish for reply in server.billed][-1] == "stop"
    assert {sent["text"]["format"]["strict"] for sent in server.sent} == {True}


def test_an_object_is_strict_and_keeps_what_is_bound_to_it(movies, server):
    model = gpt(server, streaming=True).bind(top_p=0.5, max_tokens=10**6).with_config(tags=["x"])
    assert run(movies, ONE_CALL, model=model).summary.failures == {}
    [sent] = server.sent
    assert (sent["top_p"], sent["response_format"]["json_schema"]["strict"]) == (0.5, True)
    assert limit(sent) < 10_000


def test_what_is_no_plain_chat_model_gets_one_clear_message(movies, server):
    model = gpt(server)
    for wrapped in (model.with_retry(), model.with_fallbacks([model]), model | str):
        with pytest.raises(InputError, match="must be a LangChain chat model"):
            run(movies, ONE_CALL, model=wrapped)
    with pytest.raises(InputError, match="`tools` bound"):
        run(movies, ONE_CALL, model=model.bind_tools([Said]))


class Said(TypedDict):
    titles: list[str]


@pytest.mark.parametrize("as_object", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
def test_it_runs_in_a_node_of_an_app_that_checkpoints_and_streams(
    movies, server, as_object, is_async
):
    settings = {"model": gpt(server)} if as_object else server.settings

    def node(_):
        done = run(movies, settings | ONE_CALL)
        return {"titles": [each.title for each in recommend(done, "u1", top=2)]}

    async def async_node(state):
        return node(state)

    async def streamed():
        return [each async for each in app.astream({}, config, stream_mode=["messages", "values"])]

    graph = StateGraph(Said).add_node("harp", async_node if is_async else node)
    app, usage = (
        graph.add_edge(START, "harp").compile(InMemorySaver()),
        UsageMetadataCallbackHandler(),
    )
    config = {"configurable": {"thread_id": "1"}, "callbacks": [usage]}
    parts = asyncio.run(streamed())
    assert {mode for mode, _ in parts} == {"values"}
    assert len(app.get_state(config).values["titles"]) == 2
    assert sum(each["total_tokens"] for each in usage.usage_metadata.values()) == server.bill


def test_a_callback_hears_the_real_replies_and_usage(movies, server):
    with get_usage_metadata_callback() as usage, collect_runs() as heard:
        run(movies, server.settings | ONE_CALL)
    counts = usage.usage_metadata["stand-in"]
    assert (counts["input_tokens"], counts["total_tokens"]) == (server.prompt_tokens, server.bill)
    [call] = [each for each in heard.traced_runs if each.run_type == "llm"]
    assert call.outputs["generations"][0][0]["text"] == server.billed[0].text


def test_a_rate_limiters_wait_is_obeyed_and_is_no_timeout(movies, server):
    class Slow(BaseRateLimiter):
        waits = 0

        def acquire(self, *, blocking=True):
            raise NotImplementedError

        async def aacquire(self, *, blocking=True):
            await asyncio.sleep(2.1)
            self.waits += 1
            return True

    model = gpt(server, rate_limiter=(limiter := Slow()))
    calls = run(movies, ONE_CALL | {"chat.timeout": 2}, model=model).summary.calls
    assert (calls.tokens, calls.presumed_tokens, limiter.waits) == (server.bill, 0, 1)


ADAPTIVE = {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}}
BUDGETED = {"thinking": {"type": "enabled", "budget_tokens": 16_000}}


@pytest.mark.parametrize(
    ("provider", "model", "asked"),
    [
        (p.Anthropic, "anthropic:claude-sonnet-4-6", ADAPTIVE),
        (p.Anthropic, "anthropic:claude-haiku-4-5", BUDGETED),
        (p.Bedrock, f"bedrock_converse:{CLAUDE}", ADAPTIVE),
        (p.Bedrock, "bedrock_converse:us.anthropic.claude-haiku-4-5-20251001-v1:0", BUDGETED),
        (p.Bedrock, "bedrock_converse:openai.gpt-oss-20b-1:0", {"reasoning_effort": "high"}),
    ],
)
def test_thinking_is_asked_for_in_each_models_words(movies, provider, model, asked):
    with StandIn(provider=provider()) as server:
        settings = server.settings | ONE_CALL | {"chat.thinking": "high", "chat.output": "prompt"}
        assert run(movies, settings, model=model).summary.failures == {}
    [sent] = server.sent
    fields = sent.get("additionalModelRequestFields", sent)
    assert {name: fields[name] for name in asked} == asked
    assert "thinking" not in asked or "temperature" not in {
        **sent,
        **sent.get("inferenceConfig", {}),
    }
    assert limit(server.requests[0]) > 16_000


def test_a_model_that_cannot_think_is_warned_of(movies):
    with StandIn(provider=p.Bedrock()) as server, pytest.warns(UserWarning, match="no `thinking`"):
        settings = server.settings | ONE_CALL | {"chat.thinking": "high", "chat.output": "prompt"}
        calls = run(
            movies, settings, model="bedrock_converse:us.amazon.nova-pro-v1:0"
        ).summary.calls
    assert calls.tokens == server.bill


def test_the_limit_holds_a_models_own_budget_for_thinking(movies):
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 8000}}
    with StandIn(provider=p.Bedrock()) as server:
        fields = {"base_url": server.url, "additional_model_request_fields": thinking}
        model = ChatBedrockConverse(model=CLAUDE, max_retries=0, **fields)
        assert run(movies, ONE_CALL, model=model).summary.failures == {}
        assert [limit(body) > 8000 for body in server.requests] == [True]
        with pytest.raises(Stopped, match="budget for thinking is 8000"):
            run(
                movies,
                ONE_CALL | {"chat.extra_body": {"max_tokens": 3000}},
                model=model,
                replicate=1,
            )
