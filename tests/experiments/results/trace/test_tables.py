import json

import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from harp.experiments import open_run, run
from harp.experiments.viewer.server import make_app
from harp.protocols import Address, InputError, Offer, Pitch, Ranking, Weighed, Write
from tests.support import ROOT
from tests.support.command import harp, harp_json
from tests.support.data import write_movielens
from tests.support.stores import MARKUP


def typed(finished):
    with finished.traced() as trace:
        phases = range(len(trace.record.phases))
        turns = (trace.turn(phase, each) for phase in phases for each in trace.log.agents(phase))
        return {message.id: message for turn in turns for message in turn.messages}


def of(kind, messages):
    return [(id, m.payload) for id, m in messages.items() if isinstance(m.payload, kind)]


def rows(frame, *columns):
    chosen = frame[list(columns)].astype(object)
    return sorted(map(tuple, chosen.where(chosen.notna(), None).to_numpy().tolist()))


def assert_equal_to_the_messages(finished):
    tables, messages = finished.tables(), typed(finished)
    assert rows(tables["messages"], "id", "round", "stage", "kind", "sender") == sorted(
        (m.id, m.round, m.stage, m.payload.kind, m.sender) for m in messages.values()
    )
    for row in tables["messages"].itertuples():
        message = messages[row.id]
        assert json.loads(row.recipients) == list(message.recipients)
        assert json.loads(row.parents) == list(message.parents)
        if type(message.payload) not in (Offer, Pitch):
            fields = {**json.loads(row.payload), "kind": row.kind}
            assert type(message.payload).read(fields) == message.payload
    assert rows(tables["edges"], "message", "neighbour", "score", "homophily", "kept") == sorted(
        (id, sender, weight.score, weight.homophily, sender in weighed.kept)
        for id, weighed in of(Weighed, messages)
        for sender, weight in weighed.weights.items()
    )
    assert all(messages[e.offer].payload.base == e.base for e in tables["edges"].itertuples())
    signals = [name for name in tables["placings"] if name.startswith("signal_")]
    assert rows(
        tables["placings"], "message", "rank", "item", "score", "reason", *signals
    ) == sorted(
        (id, rank, p.item, p.score, p.reason, *(p.signals.get(name[7:]) for name in signals))
        for id, ranking in of(Ranking, messages)
        for rank, p in enumerate(ranking.placings, 1)
    )
    assert rows(tables["notes"], "message", "agent", "text") == sorted(
        (id, write.to, write.text) for id, write in of(Write, messages)
    )
    assert rows(tables["calls"], "message", "call", "tokens") == sorted(
        (m.id, call.id, call.tokens) for m in messages.values() for call in m.calls
    )
    return tables


@settings(max_examples=2, phases=[Phase.generate])
@given(seed=st.integers(0, 10**6))
@pytest.mark.parametrize(
    "method",
    [
        {"preset": "interview"},
        {"loop.rounds": 2},
        {"agents.seller": f"{ROOT}/examples/seller.py:Seller"},
    ],
)
def test_the_tables_equal_the_typed_messages(tmp_path_factory, method, seed):
    folder = tmp_path_factory.mktemp("tables")
    data = write_movielens(folder / "films", users=6, items=30, seed=seed)
    tables = assert_equal_to_the_messages(run(data, method, seed=seed, store=folder / "harp.db"))
    assert all(len(tables[name]) for name in ("messages", "edges", "placings", "notes"))


def test_signals_calls_and_targets(many_runs):
    assert assert_equal_to_the_messages(open_run("plus", many_runs))[
        "placings"
    ].signal_popularity.any()
    chat = open_run("chat", many_runs)
    tables = assert_equal_to_the_messages(chat)
    assert any(MARKUP in prompt for prompt in tables["calls"].prompt)
    found = tables["placings"].query("target and round == 2")
    assert rows(found, "user", "rank") == [(Address.user(r.user), r.rank) for r in chat.results()]


def test_files_are_written_again_but_never_over_others(many_runs, tmp_path):
    for _ in range(2):
        said = harp_json("trace", "harp", "--tables", "out", "--store", many_runs)
    assert {each["table"]: each["rows"] for each in said} == {
        name: len(pd.read_parquet(f"out/{name}.parquet"))
        for name in ("messages", "edges", "placings", "notes", "calls")
    }
    pd.DataFrame({"mine": [1]}).to_parquet("out/notes.parquet")
    with pytest.raises(InputError, match="holds something else"):
        open_run("harp", many_runs).write_tables("out")
    assert list(pd.read_parquet("out/notes.parquet")) == ["mine"]


def test_a_sampled_trace_says_that_its_tables_are_partial(many_runs):
    said = harp("trace", "sampled", "--tables", "out", "--json", "--store", many_runs)
    assert all(each["partial"] for each in json.loads(said.stdout))
    with pytest.warns(UserWarning, match="partial: only 50%"):
        open_run("sampled", many_runs).tables()


def test_who_is_heard_is_what_the_gates_kept(many_runs):
    finished = open_run("harp", many_runs)
    weighed = [each for _, each in of(Weighed, typed(finished))]
    for agent, kept, cut in finished.heard():
        assert kept == sum(agent in each.kept for each in weighed)
        assert kept + cut == sum(agent in each.weights for each in weighed)
    assert "Most cut" in harp("trace", "harp", "--heard", "--store", many_runs).stdout


def test_a_kept_neighbour_that_the_user_rated_low_is_marked(many_runs):
    finished = open_run("harp", many_runs)
    known, edges = finished.known(), finished.tables()["edges"]
    low = {(f"user:{r.user}", f"item:{r.item}") for r in known.itertuples() if r.rating < 2.5}
    kept = edges[edges.kept]
    marked = edges[edges.disliked]
    assert set(rows(marked, "user", "neighbour")) == low & set(rows(kept, "user", "neighbour"))
    user = marked[marked["round"] == 2].user.iloc[0].removeprefix("user:")
    assert "(disliked)" in harp("trace", "harp", "--store", many_runs, "--", user).stdout
    page = make_app(many_runs).test_client().get("/user", query_string={"run": "harp", "id": user})
    assert "disliked: counts against" in page.text
