"""HARP's count is never under the server's own bill, and the bill never over the budget."""

import asyncio
import random
from contextlib import closing, suppress

import pytest

from harp.agents.minds.chat.hosts import Host
from harp.experiments import delete_runs, open_run, prune, resume, run
from harp.experiments.api.settings import resolve
from harp.experiments.gateway import prices
from harp.experiments.gateway.ledger import Ledger
from harp.experiments.gateway.minds import make_mind
from harp.experiments.gateway.serving import served
from harp.experiments.runner.estimate import CountingMind
from harp.protocols import InputError, MindFailure, Stopped
from harp.store import Store
from tests.support.command import harp, harp_json
from tests.support.minds import Ask
from tests.support.providers import COMPATIBLE, NATIVE, Anthropic, Gemini, OpenAI
from tests.support.server import EVERY_FAULT, StandIn, limit, operation

pytestmark = [
    pytest.mark.usefixtures("made_up_keys"),
    pytest.mark.filterwarnings("ignore:.* refused a request"),
    pytest.mark.filterwarnings("ignore:Inheritance class", "ignore:.*fixed sampling"),
    pytest.mark.filterwarnings("ignore:Pydantic serializer"),
]


@pytest.mark.parametrize("provider", [*COMPATIBLE, *NATIVE])
def test_every_fault_is_counted_at_no_less_than_its_bill_up_to_the_budget(provider):
    draw = random.Random(provider.__name__)
    faults, coming = draw.sample(EVERY_FAULT, len(EVERY_FAULT)), []
    budget = draw.randrange(150_000, 160_000)

    def next_fault(*_):
        vars(settings.chat)["timeout"] = 60  # only the request that hangs is given up on
        return coming.pop() if coming else None

    async def ask(mind, ledger, fault):
        coming[:] = [fault]
        vars(settings.chat)["timeout"] = 0.5 if fault == "hang" else 60
        billed, counted = server.bill, ledger.usage().tokens
        try:
            with suppress(MindFailure):
                await mind.ask(Ask(topic=f"{draw.random()} " + "films " * draw.randrange(2000)))
            assert not coming
        finally:
            assert ledger.usage().tokens - counted >= server.bill - billed, fault

    async def spend(mind, ledger):
        for fault in faults:
            await ask(mind, ledger, fault)
        with pytest.raises(Stopped, match="budget"):
            while True:
                await ask(mind, ledger, draw.choice(["no usage", "rambling", "drop", None]))
        await mind.aclose()

    with (
        StandIn(fault=next_fault, provider=provider()) as server,
        Store("harp.db", create=True) as store,
    ):
        settings = resolve(server.settings | {"budget": f"{budget}tokens"})
        with closing(Ledger(store.calls, None, settings)) as ledger:
            asyncio.run(spend(make_mind(settings, ledger), ledger))
    assert budget / 2 < server.bill <= ledger.usage().tokens <= budget


@pytest.mark.parametrize(
    ("fault", "more"),
    [
        ("no usage", {}),
        ("filtered", {"chat.stop_early": False}),
        ("504", {}),
        ("rambling", {"chat.extra_body": {"max_tokens": 16000}}),
    ],
)
def test_a_run_with_many_calls_in_flight_keeps_its_budget(movies, fault, more):
    with StandIn(0.01, lambda *_: fault, provider=Gemini()) as server, pytest.raises(Stopped):
        run(movies, server.settings | more, budget="40k", name="tight")
    assert 0 < server.bill <= open_run("tight").summary.calls.tokens <= 40_000


def test_a_reply_with_no_count_is_said_to_be_presumed(movies, server):
    server.fault = lambda *_: "no usage"
    shown = harp("run", movies, *server.flags, "--users", 1, "--name", "n").stdout
    assert f"No server counted {open_run('n').summary.calls.tokens:,} of those" in shown


@pytest.mark.parametrize(
    ("provider", "model", "fresh", "read", "written", "output"),
    [
        (OpenAI, "gpt-5-mini", 0.25, 0.025, 0, 2),
        (Anthropic, "anthropic:claude-sonnet-4-6", 3, 0.3, 3.75, 15),
    ],
)
def test_cached_and_thinking_tokens_have_their_list_prices(
    movies, monkeypatch, provider, model, fresh, read, written, output
):
    # The stand-in passes for the provider's own host.
    host = Host(provider.__name__.lower(), "")
    monkeypatch.setattr(prices, "served", lambda *given: served(*given)._replace(host=host))
    with StandIn(provider=provider()) as server:
        calls = run(movies, server.settings, model=model, users=1, budget="1usd").summary.calls
    cached = sum(reply.cached for reply in server.billed)
    plain = server.prompt_tokens - cached * (1 + bool(written))
    due = plain * fresh + cached * (read + written) + server.completion_tokens * output
    assert calls.cost == pytest.approx(due / 1e6)


def test_a_recent_model_is_priced_by_the_call_and_not_as_one_very_long_prompt():
    mind = CountingMind(resolve({"model": "gpt-6-luna"}), None)
    mind.calls["rank"], mind.prompts["rank"], mind.completions["rank"] = 1000, 2_000_000, 100_000
    assert mind.cost("rank") == pytest.approx(2 * 0.1 + 0.1 * 0.5)


def test_a_budget_needs_a_unit(movies, server):
    words = ["run", movies, *server.flags, "--users", 1, "--budget"]
    bare = harp(*words, "5000")
    assert (bare.exit_code, "5000usd, or 5000tokens" in bare.stderr) == (2, True)
    with pytest.raises(InputError, match="unit"):
        run(movies, server.settings, budget=0.5)
    assert not server.requests
    assert harp(*words, "40k").stderr == "Budget: 40,000 tokens.\n"


def test_a_budget_is_refused_for_a_mind_that_it_cannot_hold(movies):
    with pytest.raises(InputError, match="LangChain chat model"):
        run(movies, users=1, budget="1k", mind="harp.agents.minds.embedded:EmbeddedMind")


def test_what_was_spent_before_a_price_was_given_counts_against_dollars(movies, server):
    with pytest.raises(Stopped):
        run(movies, server.settings, users=10, budget="20k", name="r")
    a_dollar_a_token, spent = {"input": 1e6, "output": 1e6}, server.bill
    with pytest.raises(Stopped, match=rf"\${spent}\.0000 spent"):
        resume("r", {"chat.prices.all": a_dollar_a_token}, budget=f"{spent + 100}usd")
    assert server.bill == spent


def test_a_retry_carries_the_budget_on_and_its_calls_are_no_orphans(movies, server):
    server.fault = lambda body, _: "prose" if operation(body) == "reflect" else None
    spent = run(movies, server.settings, users=2, name="first").summary.calls.tokens
    server.fault, asked = None, len(server.requests)
    reserve = limit(next(body for body in server.requests if operation(body) == "reflect"))
    with pytest.raises(Stopped, match=f"{spent:,} spent"):
        resume("first", retry_failed=True, budget=f"{spent + reserve}tokens", name="again")
    assert len(server.requests) == asked
    resume("again", budget="none")
    delete_runs("first")
    prune(orphans=True)
    calls = [call for message in harp_json("trace", "again") for call in message["calls"]]
    assert len(calls) == 12
    assert all(call["reply"] for call in calls)
