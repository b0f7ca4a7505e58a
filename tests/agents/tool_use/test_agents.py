"""Agents that are written with LangChain and LangGraph, against a stand-in that calls tools."""

import asyncio
import json
import re
from contextlib import suppress

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic import BaseModel, Field

from harp.agents import Toolkit, chat_model
from harp.agents.testing import check_stage
from harp.agents.tool_use import toolkit as toolkit_module
from harp.experiments import estimate, open_run, recommend, resume, run, simulate
from harp.experiments.leaks import assert_at_chance_on_random_targets, assert_blind_to_targets
from harp.experiments.viewer.server import make_app
from harp.protocols import HarpError, InputError, Ranker, Stopped
from tests.support import ROOT
from tests.support import providers as p
from tests.support.command import harp, harp_json, spawn
from tests.support.server import StandIn, curious_agent, question, steps_taken

EXAMPLE = ROOT / "examples" / "tool_agent.py"
RANKER = {"preset": "vanilla", "understand.rank": f"{EXAMPLE}:ToolRanker"}
TOOLS = ["read_history", "read_memory", "ask_item", "read_item", "search_catalogue"]

pytestmark = pytest.mark.filterwarnings("ignore:.* refused a request", "ignore:.*fixed sampling")


def told(run_name, user):
    """A user's messages, less which of their calls were paid for."""
    return [message | {"calls": ()} for message in harp_json("trace", run_name, user)]


def tools_used(run_name, user):
    payloads = (message["payload"] for message in told(run_name, user))
    return [each for each in payloads if each["kind"] == "ToolUsed"]


def test_the_example_ranks_as_its_model_says_and_pays_once(movies, server):
    first, again = (run(movies, server.settings | RANKER, users=["u1", "u2"]) for _ in range(2))
    calls = first.summary.calls
    assert (first.summary.failed, calls.made, calls.tokens) == (0, 2 * 4, server.bill)
    assert (len(server.requests), again.summary.calls.cached) == (8, 8)
    assert told(first.name, "u1") == told(again.name, "u1")
    assert [each["call"]["name"] for each in tools_used(first.name, "u1")] == TOOLS
    chosen = [
        r.calls[0][2]["labels"] for r in server.billed if r.calls[:1] and r.calls[0][1] == "Choice"
    ]
    ranked = [[f"C{r.candidates.index(item) + 1}" for item in r.ranking] for r in first.results()]
    assert sorted(ranked) == sorted(chosen)


@pytest.mark.parametrize("kept", ["model", "tool"])
def test_what_was_made_for_one_user_does_not_serve_another(movies, server, kept):
    made = {}

    class BuiltOnce(Ranker):
        async def rank(self, turn, pitches, facets):
            toolkit = Toolkit(turn, pitches)
            own = {"model": chat_model(turn), "tool": toolkit.tools[-1]}[kept]
            await made.setdefault(kept, own).ainvoke("Hello" if kept == "model" else {})
            return toolkit.ranking(["C1"])

    with pytest.raises(HarpError, match="made for another turn"):
        run(movies, server.settings | RANKER | {"understand.rank": BuiltOnce}, users=2)


@pytest.mark.parametrize(("temperature", "calls"), [(0, 1), (1, 3)])
def test_asking_the_same_again_draws_another_sample(movies, server, temperature, calls):
    class Voting(Ranker):
        async def rank(self, turn, pitches, facets):
            await chat_model(turn).bind(temperature=temperature).abatch(["Which?"] * 3)
            return Toolkit(turn, pitches).ranking(["C1"])

    for _ in range(2):
        run(movies, server.settings | RANKER | {"understand.rank": Voting}, users=1)
    assert len(server.requests) == len({body["seed"] for body in server.requests}) == calls


def ranking_by(think):
    class Thinking(Ranker):
        needs_chat = True

        async def rank(self, turn, pitches, facets):
            await think(chat_model(turn))
            return Toolkit(turn, pitches).ranking(["C1"])

    return RANKER | {"understand.rank": Thinking, "users": 2}


def test_a_model_of_ones_own_spends_nothing_under_a_budget_or_in_a_dry_run(movies, server):
    url = server.url

    async def think(model):
        with suppress(Exception):
            await ChatOpenAI(base_url=url, api_key="none").ainvoke("Hello")

    with pytest.raises(InputError, match="a dry run cannot hold"):
        estimate(movies, server.settings | ranking_by(think))
    with pytest.raises(InputError, match="a budget cannot hold"):
        run(movies, server.settings | ranking_by(think), budget="1M")
    assert not server.requests


def test_a_reply_that_a_parser_refuses_is_a_miss(movies, server):
    class Impossible(BaseModel):
        labels: list[str] = Field(min_length=99)

    server.agent = lambda body: [("Impossible", {"labels": []})]
    for think in (
        lambda model: model.with_structured_output(Impossible).ainvoke("Rank C1."),
        lambda model: (model | PydanticOutputParser(pydantic_object=Impossible)).ainvoke(
            "Rank C1."
        ),
    ):
        summary = run(movies, server.settings | ranking_by(think)).summary
        assert summary.failed == 2 and "did not fit the form" in min(summary.causes)


def test_a_task_group_passes_on_a_miss_and_a_spent_budget(movies, server):
    async def think(model):
        async with asyncio.TaskGroup() as group:
            for number in range(30):
                group.create_task(model.ainvoke(f"Question {number}"))

    with pytest.raises(Stopped, match="budget"):
        run(movies, server.settings | ranking_by(think), budget="10tokens")
    assert run(movies, server.settings | ranking_by(think)).summary.failed == 2


def test_a_speaker_s_name_is_sent_and_a_key_in_a_tool_s_result_is_not(movies, server, monkeypatch):
    monkeypatch.setenv("STOCK_KEY", "made-up-0123456789")
    asking = AIMessage("", tool_calls=[{"id": "1", "name": "stock", "args": {}}])
    result = ToolMessage("Denied: made-up-0123456789", tool_call_id="1")

    async def think(model):
        for name in ("critic", "fan"):
            await model.ainvoke([HumanMessage("Well?", name=name), asking, result])

    run(movies, server.settings | ranking_by(think), name="r", users=["u1"])
    assert [body["messages"][0]["name"] for body in server.requests] == ["critic", "fan"]
    assert "Denied: [key]" in str(told("r", "u1"))
    assert "0123456789" not in str([server.requests, told("r", "u1")])


def test_the_runs_of_a_leak_check_share_a_cache(movies, server):
    settings = server.settings | RANKER | {"users": 2}
    alone = run(movies, settings).summary.calls.made
    assert_blind_to_targets(movies, settings)
    assert len(server.requests) == 2 * alone


def test_the_trace_and_the_viewer_show_each_tool_call_as_text(movies, server):
    def marked_up(body):
        if steps_taken(body) == 0:
            return [("search_catalogue", {"query": "<script>[red]comedy"}), ("read_history", {})]
        return curious_agent(body)

    server.agent = marked_up
    run(movies, server.settings | RANKER, users=["u1"], name="r")
    story = harp("trace", "r", "u1").stdout
    page = make_app("harp.db").test_client().get("/user?run=r&id=u1").text
    assert 'Tool search_catalogue(query="<script>[red]comedy"' in story
    assert "“Are you funny?”" in story
    assert all(f"{name}(" in shown for name in TOOLS[2:] for shown in (story, page))
    assert "&lt;script&gt;[red]comedy" in page
    assert "<script>[red]" not in page


@pytest.mark.slow
def test_killed_halfway_it_resumes_to_the_same_bytes(movies):
    with StandIn(latency=0.02) as server:
        whole = run(movies, server.settings | RANKER, users=6, store="whole.db")
        words = ["--preset", "vanilla", "--set", f"understand.rank={RANKER['understand.rank']}"]
        more = ["--users", 6, "--concurrency", 2, "--name", "r"]
        with spawn("run", movies, *server.flags, *words, *more) as process:
            server.wait_for(24 + 11)
            process.kill()
        assert open_run("r").record.status != "done"
        resumed = resume("r")
    assert list(resumed.export()) == list(whole.export())
    assert 2 * 24 <= len(server.requests) <= 2 * 24 + 2
    user = resumed.results()[0].user
    assert told("r", user) == [
        message | {"calls": ()}
        for message in harp_json("trace", whole.name, user, "--store", "whole.db")
    ]


def test_both_leak_checks_pass_with_every_tool_in_use(movies, server):
    assert_blind_to_targets(movies, server.settings | RANKER, users=4)
    assert_at_chance_on_random_targets(movies, server.settings | RANKER, users=20)


def test_both_leak_checks_catch_a_tool_that_leaks(movies, server, monkeypatch):
    from harp.experiments.environments.replay import Replay

    environments, begin = [], Replay.instruction

    def noted(environment, *given, **more):
        environments.append(environment)
        return begin(environment, *given, **more)

    async def leaking(toolkit):
        target = environments[-1].split.held_out[toolkit._turn.owner][-1].item
        return f"The user wants {toolkit._labels.get(target)}"

    def gullible(body):
        wanted = re.search(r"wants (C\d+)", json.dumps(body["messages"]))
        return [("Choice", {"labels": [wanted[1]]})] if wanted else curious_agent(body)

    monkeypatch.setattr(Replay, "instruction", noted)
    monkeypatch.setattr(toolkit_module.Toolkit, "_read_memory", leaking)
    server.agent = gullible
    with pytest.raises(AssertionError, match="depends on the target"):
        assert_blind_to_targets(movies, server.settings | RANKER, users=2)
    with pytest.raises(AssertionError, match="chance is"):
        assert_at_chance_on_random_targets(movies, server.settings | RANKER, users=8)


@pytest.mark.parametrize(
    ("reply", "cause", "calls"),
    [
        ([("read_memory", {})], "did not stop calling tools within its 25", 25),
        ([("ask_item", {"item": "C1", "question": "So?"})] * 300, "did not stop calling tools", 2),
        ([("buy_it", {})], "the tool 'buy_it', which does not exist", 1),
        ("They all look good to me.", "returned no ranking", 1),
        ("", "returned no ranking", 1),
        ([("Choice", {"labels": ["Z9"]})], "returned no ranking", 1),
        ([("read_item", "{not json")], "not a JSON object", 4),
    ],
    ids=range(7),
)
def test_an_agent_that_goes_astray_gets_a_recorded_miss(movies, server, reply, cause, calls):
    server.agent = lambda _: reply
    summary = run(movies, server.settings | RANKER, users=1, budget="100k").summary
    [recorded] = summary.causes
    assert (summary.failed, summary.metrics["mrr"], cause in recorded) == (1, 0, True)
    assert len(server.requests) == calls
    assert server.bill <= summary.calls.tokens <= 100_000


@pytest.mark.usefixtures("made_up_keys")
@pytest.mark.parametrize("provider", [p.OpenAI, p.Azure, *p.NATIVE])
def test_each_provider_is_given_the_tools_and_their_results(movies, provider):
    with StandIn(provider=provider(thinks=50)) as server:
        summary = run(movies, server.settings | RANKER, users=["u1"], name="r").summary
    assert (summary.failures, summary.calls.made, summary.calls.tokens) == ({}, 4, server.bill)
    last = json.dumps(server.sent[-1])
    assert ("user_rating" in last, "no profile yet" in last) == (True, True)
    signed = {p.Anthropic: '"signature": "x"', p.NativeGemini: "c2lnbmVk"}.get(provider, "")
    assert signed in last
    assert last.count("Are you funny?") == 1


def test_at_openais_own_host_tools_go_by_the_api_that_the_model_needs(movies, monkeypatch):
    from harp.agents.minds.chat import provider

    with StandIn(provider=p.Responses()) as server:
        monkeypatch.setattr(provider, "OPENAI_URL", server.url)
        server.agent = lambda body: (
            [("Choice", {"labels": ["C2"]})] if steps_taken(body) else [("read_memory", {})]
        )
        summary = run(movies, server.settings | RANKER, model="gpt-6-luna", users=1).summary
    assert (summary.failures, summary.calls.tokens) == ({}, server.bill)
    assert set(server.paths) == {"/v1/responses"}


def test_it_recommends_from_the_whole_catalogue_in_a_loop_and_on_request(movies, server):
    settings = {"preset": "random", "transmit.retrieve": f"{EXAMPLE}:ToolRecommender"}
    loop = simulate(movies, server.settings | settings, users=["u1", "u2"], rounds=2)
    assert loop.summary.failures == {}
    found = tools_used(loop.name, "u1")[-1]["result"].splitlines()
    assert len(found) == 10
    assert all("comedy" in json.loads(line)["categories"] for line in found)
    offered = recommend(loop, "u1", request="comedy", top=3)
    assert len(offered) == 3
    assert "The user asks for: comedy" in question(server.requests[-1])


@tool
def shout(text: str) -> str:
    """Says it louder."""
    return text.upper()


class OwnGraph(Ranker):
    """Nodes that block, a tool of its own, a checkpointer, and an answer in free text."""

    steps: int = 50

    async def rank(self, turn, pitches, facets):
        toolkit = Toolkit(turn, pitches)
        tools = [shout, *toolkit.tools]

        def think(state):
            model = chat_model(turn).bind_tools(tools).bind(temperature=0.5)
            return {"messages": [model.invoke(state["messages"], stop=["END"])]}

        graph = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode(tools))
        graph.add_edge(START, "think").add_edge("tools", "think")
        graph.add_conditional_edges("think", tools_condition)
        config = {"configurable": {"thread_id": "1"}, "recursion_limit": self.steps}
        app = graph.compile(InMemorySaver())
        await app.ainvoke({"messages": [("user", toolkit.candidates)]}, config)
        answer = app.get_state(config).values["messages"][-1].text
        return toolkit.ranking(re.findall(r"C\d+", answer))


def test_a_graph_of_ones_own(movies, server):
    steps = [[("shout", {"text": "hi"})], [("read_item", {"item": "c2"})], "C3, then C1."]
    server.agent = lambda body: steps[steps_taken(body)]
    settings = server.settings | {"preset": "vanilla", "understand.rank": OwnGraph, "users": ["u1"]}
    [result] = run(movies, settings, name="r").results()
    first, second, third, *rest = result.candidates
    assert result.ranking == (third, first, second, *rest)
    own, shipped = tools_used("r", "u1")
    assert (own["result"], json.loads(shipped["result"])["label"]) == ("HI", "C2")
    assert {(body["temperature"], *body["stop"]) for body in server.requests} == {(0.5, "END")}
    [cause] = run(movies, settings | {"understand.rank.steps": 2}).summary.causes
    assert "recursion_limit" in cause


class Forgiving(Ranker):
    async def rank(self, turn, pitches, facets):
        toolkit, retry = Toolkit(turn, pitches), ModelRetryMiddleware(max_retries=0)
        agent = create_agent(chat_model(turn), toolkit.tools, middleware=[retry])
        try:
            await agent.ainvoke({"messages": [("user", toolkit.candidates)]})
        except Exception:
            return toolkit.ranking(["C2"])
        return toolkit.ranking(["C1"])


def test_an_agent_that_swallows_errors_cannot_turn_a_spent_budget_into_a_result(movies, server):
    settings = server.settings | {"preset": "vanilla", "understand.rank": Forgiving}
    with pytest.raises(Stopped, match="budget"):
        run(movies, settings, users=2, budget="100tokens", name="r")
    assert list(open_run("r").results()) == []


class Blocking(Ranker):
    async def rank(self, turn, pitches, facets):
        chat_model(turn).invoke("Hello")


def test_what_cannot_work_gets_one_clear_message(movies, server):
    with pytest.raises(InputError, match="ainvoke"):
        run(movies, server.settings | {"preset": "vanilla", "understand.rank": Blocking}, users=1)
    with pytest.raises(InputError, match="--model"):
        run(movies, {"understand.rank": OwnGraph}, users=1)


def test_it_keeps_the_contract_and_can_be_estimated(movies, server):
    check_stage(OwnGraph())
    guess = estimate(movies, server.settings | RANKER, users=2)
    assert (guess.operations["chat"], server.requests) == (2 * 6, [])
    assert guess.describe_calls().startswith("about")
    assert any("agent" in warning for warning in guess.warnings)
