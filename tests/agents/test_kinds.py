"""Agents other than the user whose turn it is: items that act, new kinds, friends."""

import asyncio

import networkx as nx
import pandas as pd
import pytest

from harp.agents import ItemAgent
from harp.agents.minds.embedded import EmbeddedMind
from harp.experiments import run, swap
from harp.protocols import (
    Address,
    Answer,
    Cue,
    InputError,
    Offer,
    Pitch,
    Query,
    Refused,
    Reworded,
    Sync,
    Write,
)
from tests.support import ROOT
from tests.support.builders import payloads
from tests.support.command import harp

SELLER = {"agents.seller": f"{ROOT}/examples/seller.py:Seller"}


def notes_of(finished, agents):
    with finished.opened() as (store, record):
        return [each.note for agent in agents for each in store.log(record.id).notes(agent)]


class Touchy(ItemAgent):
    """Odd items refuse notes, and even ones keep them in their own words."""

    async def receive(self, turn, inbox):
        for message in (m for m in inbox if isinstance(m.payload, Write)):
            odd = int(turn.me.address.id) % 2
            turn.reply(
                message,
                Refused(write=message.id) if odd else Reworded(write=message.id, text="Me!"),
            )
        await super().receive(turn, inbox)


def test_an_item_refuses_or_rewords_a_note(movies):
    items = [Address.item(str(number)) for number in range(120)]
    plain, touchy = run(movies, users=10), run(movies, {"agents.item": Touchy}, users=10)
    assert notes_of(plain, items[1::2])
    assert not notes_of(touchy, items[1::2])
    assert [n.text for n in notes_of(touchy, items[::2])] == ["Me!"] * len(
        notes_of(plain, items[::2])
    )


def test_items_take_turns_and_one_that_answers_writes_under_its_own_name(movies):
    class Diarist(ItemAgent):
        async def receive(self, turn, inbox):
            me, cued = turn.me.address, isinstance(inbox[0].payload, Cue)
            if cued or turn.round == 1:
                turn.send(Sync, Write(to=me, text="My turn." if cued else f"{turn.owner} asked."))
            await super().receive(turn, inbox)

    finished = run(movies, {"agents.item": Diarist, "agents.item.after": ["warm-up"]}, users=["u1"])
    item = Address.item(finished.results(warmup=True)[0].candidates[0])
    own = [note.text for note in notes_of(finished, [item]) if note.author == item]
    assert (own[0], own[-1]) == ("user:u1 asked.", "My turn.")


def test_an_interview_is_answered_by_each_items_own_mind(movies, server):
    finished = run(movies, server.settings, preset="interview", users=["u1"])
    trace = finished.trace("u1")
    query, *answers = [m for m in trace if isinstance(m.payload, Query | Answer) and m.round == 2]
    assert sorted(m.sender for m in answers) == sorted(query.recipients)
    assert [[call.operation for call in m.calls] for m in answers] == [["answer"]] * 3
    assert (server.operations()["query"], server.operations()["rank"]) == (2, 4)
    assert run(movies, server.settings, preset="interview", users=["u1"]).summary.calls.made == 0


@pytest.mark.parametrize("method", [{"preset": "interview"}, SELLER, {"loop.rounds": 2}])
def test_the_cohort_changes_nothing(movies, method):
    one, all_ = (run(movies, method, cohort=size, users=9) for size in (1, 100))
    assert list(one.export()) == list(all_.export())
    user = next(one.export())["user"]
    assert one.trace(user) == all_.trace(user)


def test_a_turn_that_waits_for_its_mind_holds_up_no_other_in_its_cohort(movies):
    others_done, ranked = asyncio.Event(), []

    class Slow(EmbeddedMind):
        async def ask(self, request):
            if request.operation == "facets" and not ranked:
                ranked.append("the first")
                await asyncio.wait_for(others_done.wait(), 20)
            elif request.operation == "remember":
                ranked.append("another")
                if len(ranked) == 4:
                    others_done.set()
            return await super().ask(request)

    assert run(movies, mind=Slow, cohort=4, users=4).summary.failed == 0


def test_a_seller_has_a_profile_and_speaks_for_its_items_wherever_a_trace_is_shown(movies):
    sold, _ = swap(run(movies, users=["u1"]), SELLER)
    last = [m for m in sold.trace("u1") if m.round == 2 and isinstance(m.payload, Pitch)]
    passed = [m for m in last if m.recipients == ("user:u1",)]
    assert len(passed) == 10
    assert all(m.sender.kind == "seller" and "From the seller of" in m.payload.text for m in passed)
    assert "seller" in harp("trace", sold.name, "u1").stdout
    assert "AgentBuilt" in harp("trace", sold.name, passed[0].sender, "--json").stdout
    assert harp("trace", sold.name, "--graphml", "all.graphml").exit_code == 0
    graph = nx.read_graphml("all.graphml")
    assert {kind for _, kind in graph.nodes(data="kind")} >= {"user", "item", "seller"}
    assert "sells" in {about.get("links") for *_, about in graph.edges(data=True)}


@pytest.fixture
def links():
    rows = [("u1", "u2", 0.5), ("u1", "u30", 1.0), ("u3", "u1", 1.0), ("u1", "ghost", 1.0)]
    pd.DataFrame(rows, columns=["source", "target", "weight"]).to_csv("links.csv", index=False)
    return {"data.files.links": "links.csv"}


def users_heard(finished):
    offers = payloads([m for m in finished.trace("u1") if m.round == 2], Offer)
    return {offer.sender.id for offer in offers if offer.sender.is_user}


@pytest.mark.filterwarnings("ignore:.*link")
def test_friends_are_heard_and_links_are_no_interactions(movies, links):
    friends = links | {"transmit.neighbours": "friends", "users": ["u1"]}
    assert users_heard(run(movies, friends)) == {"u2", "u30"}
    assert users_heard(run(movies, friends | {"data.directed": False})) == {"u2", "u3", "u30"}
    assert users_heard(run(movies, friends | {"transmit.neighbours.users": 8})) > {"u2", "u30"}
    assert list(run(movies, links, users=9).export()) == list(run(movies, users=9).export())
    with pytest.raises(InputError, match=r"data\.files\.links"):
        run(movies, {"transmit.neighbours": "friends"})
