import json
import shlex

import networkx as nx
import pytest

from harp.experiments import compare, open_run
from harp.experiments.results.trace.gist import fields, gist, kind
from harp.protocols import InputError, Offer, Payload, Ranking, Sync, Weighed, Write
from tests.support.command import harp, harp_json
from tests.support.stores import ESCAPES, MARKUP, ODD_USER, USERS


@pytest.fixture
def run(many_runs):
    return open_run("harp", many_runs)


def last(messages, payload):
    return [each for each in messages if isinstance(each.payload, payload)][-1]


def test_filters_combine(run):
    everything = run.trace("u1")
    assert run.trace("u1", stage="sync", round=1, sender="environment") == [
        m for m in everything if m.payload.kind == "Outcome"
    ]
    from_items = [m for m in everything if m.sender.startswith("item:")]
    assert run.trace("u1", sender="item") == from_items != []
    assert len(run.trace(kind="ranking", round=2)) == USERS


def test_an_item_is_found_by_its_id_or_its_title(run):
    target = next(case.target for case in run.results() if case.user == "u1")
    about = run.trace("u1", item=target, round=2)
    assert [m.payload.kind for m in about] == ["Case", "Enquiry", "Pitch", "Ranking"]
    assert run.trace("u1", text=run.titles([target])[target].upper(), round=2) == about


def test_messages_come_as_json_lines_and_as_a_frame(run):
    words = ["trace", "harp", "u1", "--stage", "understand", "--store", run.store]
    lines = [json.loads(line) for line in harp(*words, "--jsonl").stdout.splitlines()]
    assert lines == harp_json(*words)
    frame = run.trace_frame("u1", stage="understand")
    assert frame["kind"].tolist() == ["Weighed", "Facets", "Ranking"] * 2
    assert frame["payload"].tolist() == [line["payload"] for line in lines]


def test_a_ranking_leads_back_to_other_users_feedback(run):
    ranking = last(run.trace("u1"), Ranking)
    (facets,) = [c for c in run.causes(ranking).causes if c.message.payload.kind == "Facets"]
    offers = [c for c in facets.causes if isinstance(c.message.payload, Offer)]
    assert {c.message.sender for c in offers} == set(last(run.trace("u1"), Weighed).payload.kept)
    writers = set()
    for offer in offers:
        quoted = [note.text for note in offer.message.payload.description.notes]
        assert [write.message.payload.text for write in offer.causes] == quoted
        for write in offer.causes:
            assert isinstance(write.message.payload, Write)
            assert [c.message.payload.kind for c in write.causes] == ["Outcome"]
            writers.add(write.message.sender)
    assert writers - {"user:u1"}
    assert (
        "The user chose" in harp("trace", "harp", "--why", ranking.id, "--store", run.store).stdout
    )


def test_runs_that_differ_in_the_gate_part_at_the_gate(run):
    parted = run.diff("ungated", "u1")
    assert parted.a == run.trace("u1", kind="Weighed")[0] == run.trace("u1")[parted.shared]
    assert any(each.field.endswith("homophily") and each.b == "–" for each in parted.differences)
    assert run.diff("harp", "u1") is None
    assert (
        "agree on" in harp("trace", "harp", "u1", "--diff", "ungated", "--store", run.store).stdout
    )


def test_a_diff_lists_the_repaired_and_the_broken(run):
    rows = harp_json("trace", "popularity", "--diff", "harp", "--store", run.store)
    found = compare("popularity", "harp", store=run.store)
    assert [row["user"] for row in rows] == [*found.repaired, *found.broken] != []
    assert {row["shared"] for row in rows} == {0}


def test_the_gated_graph_survives_graphml(run):
    harp("trace", "harp", "--graphml", "gate.graphml", "--store", run.store)
    graph, weighed = nx.read_graphml("gate.graphml"), last(run.trace("u1"), Weighed).payload
    edges = {sender: about for sender, _, about in graph.in_edges("user:u1", data=True)}
    assert {s: e["weight"] for s, e in edges.items()} == {
        sender: weight.score for sender, weight in weighed.weights.items()
    }
    assert {sender for sender, about in edges.items() if about["kept"]} == set(weighed.kept)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("popularity", "It ranks the candidates"),
        ("agentcf", "Call "),
        ("plus", "importance"),
        ("loop", "Round 6: offer"),
        ("halfway", "really chose"),
        ("refused", f"no luck {MARKUP}{ascii(ESCAPES)[1:-1]}"),
    ],
)
def test_every_shape_of_run_has_a_story(many_runs, name, expected):
    story = harp("trace", name, "u1", "--store", many_runs).stdout
    assert expected in story
    failures = harp("trace", name, "u1", "--kind", "failure", "--full", "--store", many_runs).stdout
    assert "\x1b" not in story + failures


def test_a_suggested_command_works_for_an_id_that_looks_like_an_option(run):
    assert (
        f"user {ODD_USER} in harp" in harp(*shlex.split(run.command("trace", ODD_USER))[1:]).stdout
    )


def test_a_payload_of_an_unknown_class_still_names_its_items():
    payload = Payload.read({"kind": "Rumour", "about": ["item:7"], "text": "item: none"})
    message = Sync(id="0/user:1/0", round=0, sender="user:1", recipients=[], payload=payload)
    assert gist(message, {"item:7": "Alien"}.get) == "about: Alien; text: item: none"


def test_a_payload_whose_class_is_gone_is_shown_by_its_fields():
    payload = Payload.read({"kind": "Rumour", "about": "tea", "odds": [0.5]})
    message = Sync(id="0/user:1/0", round=0, sender="user:1", recipients=[], payload=payload)
    assert (kind(payload), fields(payload)) == ("Rumour", {"about": "tea", "odds": [0.5]})
    assert gist(message, str) == "about: tea; odds: 0.5"


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        (["harp"], "harp trace harp"),
        (["harp", "u1", "--stage", "synk"], "'sync'"),
        (["harp", "u1", "--round", 9], "0 to 2"),
        (["harp", "u1", "--sender", "u2"], "user:ID"),
        (["harp", "--why", "nonsense"], "PHASE/AGENT/N"),
        (["harp", "--why", "2/user:u1/0", "--stage", "sync"], "one at a time"),
        (["harp", "--diff", "chat"], "different cases"),
        (["harp", "u9", "--diff", "chat"], "took no turn in run 'chat'"),
        (["popularity", "--graphml", "g.graphml"], "No neighbour"),
    ],
)
def test_a_bad_question_gets_one_message(many_runs, words, remedy):
    result = harp("trace", *words, "--store", many_runs)
    assert (result.exit_code, result.stdout) == (2, "")
    assert remedy in result.stderr


def test_python_refuses_a_misspelt_filter(run):
    with pytest.raises(InputError, match="'stage'"):
        run.trace("u1", stag="sync")
