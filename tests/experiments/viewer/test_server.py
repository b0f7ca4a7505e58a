import re
import socket
from html import unescape
from urllib.request import ProxyHandler, build_opener

import pytest

from harp.experiments import list_runs, open_run
from harp.experiments import run as start_run
from harp.experiments.viewer import overview
from harp.experiments.viewer.server import make_app
from harp.experiments.viewer.users import user_page
from harp.store import Store
from harp.store.log import Log
from tests.support.command import harp, spawn
from tests.support.stores import ODD_USER, USERS


@pytest.fixture
def client(many_runs):
    return make_app(many_runs).test_client()


def test_every_kind_of_link_leads_somewhere_and_writes_nothing(client, many_runs):
    before = many_runs.read_bytes()
    for run in list_runs(many_runs):
        for start in (f"/run?run={run.name}", f"/user?run={run.name}&id=u1"):
            reply = client.get(start)
            assert reply.status_code == 200, start
            assert "<img" not in reply.text
            assert "\x1b" not in reply.text
            links = map(unescape, re.findall(r'<a [^>]*href="(/\w+\?[^"#]*)', reply.text))
            for link in {each.partition("?")[0]: each for each in links}.values():
                assert client.get(link).status_code == 200, link
    assert many_runs.read_bytes() == before


def test_a_neighbour_who_took_no_turn_has_a_page(client, many_runs):
    asked = open_run("chat", many_runs).trace("u1", kind="Enquiry")[0].payload.neighbours
    bystander = min({each.id for each in asked if each.is_user} - {"u2", "u3", ODD_USER})
    reply = client.get(f"/user?run=chat&id={bystander}")
    assert (reply.status_code, "taken no turn" in reply.text) == (200, True)
    assert "as a neighbour" in harp("trace", "chat", bystander, "--store", many_runs).stderr


def test_an_untraced_user_is_shown_what_was_kept_and_who_was_traced(client, many_runs):
    run = open_run("sampled", many_runs)
    traced = {message.recipients[0].id for message in run.trace(kind="Case")}
    listed = client.get("/run?run=sampled&show=traced").text
    assert set(re.findall(r"<b>User (\w+)</b>", listed)) == traced != set()
    other = min({case.user for case in run.results()} - traced)
    page = client.get(f"/user?run=sampled&id={other}").text
    assert all(words in page for words in ("trace_share=0.5", "★ target", "First profile"))
    refusal = harp("trace", "sampled", other, "--store", many_runs)
    assert refusal.exit_code == 2
    assert f"trace_share, 0.5. Try {min(traced)!r}" in refusal.stderr


def test_a_comparison_lists_every_target_that_moved(client, many_runs):
    ranks = [[c.rank for c in open_run(run, many_runs).results()] for run in ("popularity", "harp")]
    rose = sum(1 < new < old for old, new in zip(*ranks, strict=True))
    page = client.get("/compare?a=popularity&b=harp&show=rose").text
    assert page.count('class="badge rose"') == rose > 0
    assert "Case → UserBuilt" not in page
    assert "<small>kept › " in page


def test_a_users_page_reads_no_other_user(client, monkeypatch):
    for scan in ("agents", "tallies", "states", "turns"):
        monkeypatch.delattr(Log, scan)
    asked, results = [], Log._results
    monkeypatch.setattr(Log, "_results", lambda log, **by: asked.append(by) or results(log, **by))
    assert client.get("/user?run=harp&id=u1").status_code == 200
    assert asked == [{"user": "u1"}]


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *[(host, 200) for host in ("localhost", "127.0.0.1:9", "[::1]:9", "Lab.Test:80")],
        *[(host, 403) for host in ("other.test", "localhost.other.test", "other.test:9")],
    ],
)
def test_the_host_header_is_checked(many_runs, host, status):
    reply = make_app(many_runs, ["lab.test"]).test_client().get("/", headers={"Host": host})
    assert (reply.status_code, "ungated" in reply.text) == (status, status == 200)
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("/harp.db", "no page"),
        ("/static/base.css", "no page"),
        ("/../harp.db", "no page"),
        ("/run?run=harq", "Did you mean 'harp'"),
        ("/run?run=harp&sort=luck", "Choose from"),
        ("/run?run=harp&page=x", "whole number"),
        ("/user?run=harp", "lacks its 'id'"),
        ("/user?run=harp&id=u11x", "Did you mean 'u11'"),
        ("/user?run=harp&id=u1&round=7", "1 to 2"),
        ("/item?run=harp&id=nothing", "Search the run"),
        ("/message?run=harp&id=99/user:u1/0", "PHASE/AGENT/N"),
        ("/compare?a=harp&b=chat", "different cases"),
        ("/compare?a=harp&b=halfway", "harp resume halfway"),
    ],
)
def test_a_wrong_address_gets_a_helpful_page(client, address, words):
    reply = client.get(address)
    assert reply.status_code == 404
    assert words in unescape(reply.text)


def test_a_long_list_comes_a_page_at_a_time(client, monkeypatch):
    monkeypatch.setattr(overview, "CASES_PER_PAGE", 10)
    first = client.get("/run?run=harp&sort=-rank").text
    second = client.get(unescape(re.search(r'rel="next" href="([^"#]*)', first)[1])).text
    users = [re.findall(r"<b>User (.+?)</b>", page) for page in (first, second)]
    assert (len(users[0]), len({*users[0], *users[1]})) == (10, USERS)
    assert 'rel="next"' not in second


def test_nothing_can_be_posted(client):
    assert client.post("/").status_code == 405


def test_an_absent_or_empty_store_says_how_to_start(tmp_path):
    client = make_app("harp.db").test_client()
    assert "harp run demo" in client.get("/").text
    assert not list(tmp_path.iterdir())
    Store("harp.db", create=True).close()
    assert "harp run demo" in client.get("/").text


def test_the_command_serves_on_loopback_until_it_is_ended(many_runs):
    with spawn("view", "harp", "u1", "--port", 0, "--store", many_runs) as viewer:
        try:
            address = viewer.stdout.readline().split()[-1]
            assert address.startswith("http://127.0.0.1:")
            with build_opener(ProxyHandler({})).open(address, timeout=60) as reply:
                assert b"User u1" in reply.read()
        finally:
            viewer.terminate()
        assert viewer.wait(60) == 0


def test_bad_usage_gets_one_message(many_runs):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for words, remedy in [
            (["--port", taken.getsockname()[1]], "another --port"),
            (["harq"], "'harp'"),
            (["harp", "--export", "page.html"], "RUN USER"),
            (["harp", "u11x", "--export", "page.html"], "'u11'"),
            (["harp", "u1", "--export", many_runs], "holds something else"),
            (["harp", *range(51), "--export", "page.html"], "1 to 50"),
        ]:
            result = harp("view", *words, "--store", many_runs)
            assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
            assert remedy in result.stderr


def test_the_preselected_pair_compares_and_a_user_is_found_by_its_name(movies):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        start_run(movies, preset="random", seed=seed, name=name)
    client = make_app("harp.db").test_client()
    assert sorted(re.findall(r'value="(\w)" selected', client.get("/").text)) == ["a", "b"]
    assert re.findall(r"<b>User (\w+)</b>", client.get("/run?run=a&q=User u2").text) == ["u2"]


def test_an_early_round_of_a_loop_shows_no_later_profile_or_note(many_runs):
    with open_run("loop", many_runs).traced() as trace:
        early, late = (user_page(trace, "u1", round) for round in (3, 7))
        offer = early["rounds"][0].turn.phase
    assert all(each.phase < offer for each in early["revisions"])
    assert all(each.note.round < 3 for each in early["notes"])
    assert late["revisions"][-1].phase > offer
