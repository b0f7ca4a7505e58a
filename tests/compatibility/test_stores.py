"""A store that a release wrote opens whole, and its runs can be carried on and swapped from."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from harp.agents.minds.chat.prompt import Prompts
from harp.experiments import open_run, recommend, resume, swap
from harp.experiments.viewer.server import make_app
from harp.store import Store
from tests.compatibility.record import exported, traced
from tests.compatibility.released import RUNS, within
from tests.support.command import harp

pytestmark = pytest.mark.usefixtures("old_store")
ADDRESSES = [
    *("/", "/style.css", "/viewer.js", "/run?run=harp&q=u&sort=user&page=1", "/run?run=loop"),
    *("/user?run=harp&id=u1&round=1", "/item?run=harp&id=3", "/message?run=harp&id=1/user:u1/0"),
    *("/compare?a=harp&b=harp-plus", "/parting?a=harp&b=harp-plus&id=u1"),
]


@pytest.mark.parametrize("name", RUNS)
def test_a_run_exports_and_traces_with_nothing_lost(name):
    then, run = RUNS[name], open_run(name)
    assert run.record.status == then["status"]
    assert within(exported(name), then["export"]) == then["export"]
    assert within(traced(name), then["trace"]) == then["trace"]
    assert within(run.summary.model_dump(mode="json"), then["summary"]) == then["summary"]


def test_a_stopped_loop_resumes_to_the_released_result():
    then = RUNS["stopped-loop"]["resumed"]
    assert within(exported(resume("stopped-loop").name), then) == then != []


def test_a_stopped_run_resumes_on_the_released_cases_and_keeps_its_turns():
    """Its rankings differ from the release's, since profiles have been corrected."""
    same = ("user", "target", "candidates", "history")
    then = [{key: case[key] for key in same} for case in RUNS["stopped"]["resumed"]]
    finished = resume("stopped")
    assert within(exported("stopped"), then) == then != []
    assert (finished.summary.status, finished.summary.failed) == ("done", 0)
    kept = {message["id"]: message for message in RUNS["stopped"]["trace"]}
    assert within({each["id"]: each for each in traced("stopped")}, kept) == kept != {}


def test_a_released_fit_gives_no_weight_to_evidence_that_it_never_saw():
    later = ["beside", "topic", "fresh", "niche_topic", "niche_twin", "niche_era"]
    without = recommend("harp-plus", "u1", settings={"understand.rank.ignore": later})
    assert recommend("harp-plus", "u1") == without


@pytest.mark.parametrize("reworded", [False, True])
def test_a_stopped_chat_run_pays_for_no_call_again_or_first_says_the_cost(
    server, monkeypatch, recwarn, reworded
):
    if reworded:
        render = Prompts.render
        monkeypatch.setattr(Prompts, "render", lambda my, ask, how: render(my, ask, f"Now: {how}"))
    left, said = 4 * 6 - RUNS["stopped-chat"]["summary"]["calls"]["made"], []
    server.fault = lambda *_: said.append(" ".join(str(each.message) for each in recwarn))
    finished = resume("stopped-chat", base_url=server.url, budget="none")
    quoted = re.search(r"will cost up to (\d+) calls", said[0])
    assert 0 < len(server.requests) <= (int(quoted[1]) if quoted else left)
    assert bool(quoted) == (len(server.requests) > left)
    assert quoted or not reworded
    assert (finished.summary.users, finished.summary.failed) == (4, 0)


@pytest.mark.parametrize("name", ["harp", "harp-plus", "ease", "by-module"])
def test_a_finished_run_can_be_swapped_from_and_recommends(name):
    new, comparison = swap(name, {"understand.rank": "off"})
    assert [list(each.ranking) for each in new.results()] == [
        case["candidates"] for case in RUNS[name]["export"]
    ]
    assert comparison.reordered > 0
    assert len(recommend(name, "u1", top=3)) == 3


def test_the_viewer_keeps_its_addresses(old_store):
    client = make_app(old_store).test_client()
    assert {each: client.get(each).status_code for each in ADDRESSES} == dict.fromkeys(
        ADDRESSES, 200
    )


def test_a_users_story_is_told():
    assert all("It ranks the candidates" in harp("trace", n, "u1").stdout for n in ("chat", "loop"))


def test_a_replay_of_a_released_run_does_not_blame_an_agent_for_newer_code(old_store):
    said = harp("swap", "harp", "--without", "u1").stdout
    assert "It changes" not in said
    assert harp(*re.search(r"harp (swap .*-again)", said)[1].split()).exit_code == 0
    assert "It changes" in harp("swap", "harp-again", "--without", "u1").stdout


@pytest.mark.parametrize("migrated", [False, True])
def test_a_key_that_the_release_stored_is_not_shown(migrated):
    extra = {"top_k": 41, "auth": {"api_key": "hush-1"}, "tried": ["Bearer hush-2"]}
    with closing(sqlite3.connect("harp.db")) as connection, connection:
        connection.execute(
            "UPDATE runs SET settings = json_set(settings, '$.chat.extra_body', json(?))"
            " WHERE name = 'harp'",
            [json.dumps(extra)],
        )
    if migrated:
        Store("harp.db").close()
    client = make_app("harp.db").test_client()
    shown = [client.get(each).text for each in ("/run?run=harp", "/compare?a=harp&b=harp-plus")]
    shown += [harp("compare", "harp", "harp-plus", *form).stdout for form in ([], ["--json"])]
    assert all("top_k" in each and "hush" not in each for each in shown)
