"""Servers that fail, refuse, or answer badly."""

import socket
import time
from pathlib import Path

import pytest

from harp.experiments import open_run, resume, run
from harp.protocols import InputError, Stopped
from tests.support.command import harp, harp_json
from tests.support.server import StandIn, operation, question, random_faults

KEY = "sk-test-0123456789abcdefghij"


@pytest.fixture
def clean(movies):
    with StandIn() as server:
        return list(run(movies, server.settings, users=4, store="clean.db").export())


def test_with_three_requests_in_ten_failing_no_case_is_lost(movies):
    with StandIn(fault=random_faults(0.3)) as server:
        summary = run(movies, server.settings).summary
    assert len(server.requests) > 1.2 * 240
    assert (summary.users, summary.failed) == (40, 0)


@pytest.mark.parametrize("fault", ["fenced", "think"])
def test_wrappings_are_read_through(movies, clean, fault):
    with StandIn(fault=lambda *_: fault) as server:
        assert list(run(movies, server.settings, users=4).export()) == clean
    assert len(server.requests) == 24


@pytest.mark.parametrize("fault", ["cut", "prose", "wrong"])
def test_an_unusable_reply_is_repaired_and_never_cached(movies, clean, fault):
    with StandIn(fault=lambda body, _: fault if len(body["messages"]) == 2 else None) as server:
        first, second = (run(movies, server.settings, users=4) for _ in range(2))
    assert list(first.export()) == list(second.export()) == clean
    assert (first.summary.calls.made, first.summary.calls.repaired, len(server.requests)) == (
        48,
        24,
        48,
    )


@pytest.mark.parametrize("fault", ["prose", "500", (400, "This content is not allowed")])
def test_what_still_fails_is_counted_stays_so_and_can_be_retried(movies, clean, fault):
    def at_test(body, _):
        return fault if "The user's profile" in question(body) else None

    with StandIn(fault=at_test) as server:
        broken = run(movies, server.settings, users=4, name="broken")
        assert (broken.summary.users, broken.summary.failed, broken.metrics["mrr"]) == (4, 4, 0)
        assert max(n for asked, n in server.attempts.items() if asked != "Say OK.") <= 6
        server.fault = None
        assert harp_json("resume", "broken")["failed"] == 4
        retried = harp_json("resume", "broken", "--retry-failed")
    assert (retried["run"], retried["failed"], retried["calls"]["made"]) == ("broken-retry", 0, 4)
    assert list(open_run("broken-retry").export()) == clean
    assert broken.summary.failed == 4


def test_a_failed_remember_leaves_the_old_state_and_a_retry_goes_back_to_its_barrier(movies, clean):
    with StandIn(
        fault=lambda body, _: "prose" if operation(body) == "remember" else None
    ) as server:
        broken = run(movies, server.settings, users=4)
        server.fault = None
        retried = resume(broken, retry_failed=True)
    assert (broken.summary.failed, broken.summary.failures) == (0, {"sync.remember": 4})
    assert broken.tables()["notes"].empty
    assert list(retried.export()) == clean


def refusing(refuses, message):
    return lambda body, _: (400, message) if refuses(body) else None


@pytest.mark.filterwarnings("ignore:stand-in refused")
@pytest.mark.parametrize(
    ("fault", "refusals"),
    [
        (refusing(operation, "This response_format type is unavailable now"), 1),
        (refusing(lambda body: "response_format" in body, "Bad request"), 2),
        (refusing(lambda body: "seed" in body, 'Unknown name "seed": Cannot find field'), 1),
        (refusing(lambda body: "temperature" in body, "'temperature' does not support 0"), 1),
        (
            refusing(
                lambda body: "max_tokens" in body, "Use 'max_completion_tokens', not 'max_tokens'"
            ),
            1,
        ),
    ],
)
def test_a_servers_dialect_is_learned_once(movies, clean, fault, refusals):
    with StandIn(fault=fault) as server:
        assert list(run(movies, server.settings, users=4).export()) == clean
    assert len(server.requests) == 24 + refusals


def test_a_server_that_cuts_prompts_is_warned_of(movies):
    with (
        StandIn(count_tokens=lambda text: 200) as server,
        pytest.warns(UserWarning, match="cutting"),
    ):
        run(movies, server.settings, users=1)


def test_retry_after_is_obeyed(movies):
    times = []

    def once(*_):
        times.append(time.monotonic())
        return (429, "Slow down", {"Retry-After": "1"}) if len(times) == 1 else None

    with StandIn(fault=once) as server:
        run(movies, server.settings, users=1)
    assert times[1] - times[0] >= 1


def test_a_request_that_hangs_is_tried_again(movies):
    with StandIn() as server:
        server.fault = lambda *_: "hang" if len(server.requests) == 3 else None
        assert run(movies, server.settings | {"chat.timeout": 2}, users=1).summary.failures == {}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ((401, f"Incorrect API key provided: {KEY}"), "key was refused"),
        ((404, "The model does not exist"), "no model 'stand-in'"),
        ((429, "insufficient_quota"), "quota is spent"),
        ((429, "Slow down", {"Retry-After": "3600"}), "patience"),
        ((400, "Unknown field 'thinking'"), "thinking"),
        ("500", "fails every request"),
        ("drop", "cannot reach"),
    ],
)
def test_an_outage_stops_the_run_and_costs_no_case(movies, clean, monkeypatch, fault, cause):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with StandIn() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        server.fault = lambda *_: fault if len(server.requests) > 5 else None
        stopped = harp("run", movies, *server.flags, "--users", 4, "--name", "out")
        assert stopped.exit_code == 3
        assert cause in stopped.stderr
        server.fault = None
        assert list(resume("out").export()) == clean
    assert server.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert KEY not in stopped.output
    assert not any(
        KEY.encode() in file.read_bytes() for file in Path().glob("*.db*") if file.is_file()
    )


def test_a_dead_server_stops_the_run(movies):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"
        with pytest.raises(Stopped, match="cannot reach"):
            run(movies, {"chat.backoff": 0.001}, model="any", base_url=url, name="dead")
    assert open_run("dead").summary.failures == {}


def test_a_missing_key_and_a_key_in_the_wrong_place_are_refused_unprinted(movies, server):
    with pytest.raises(InputError, match="MY_KEY"):
        run(movies, server.settings | {"chat.key_variable": "MY_KEY"})
    for wrong in (
        {"base_url": f"{server.url}?key={KEY}"},
        {"chat.key_variable": KEY},
        {"api_key": KEY},
    ):
        with pytest.raises(InputError) as refusal:
            run(movies, server.settings | wrong)
        assert KEY not in str(refusal.value)
    assert not Path("harp.db").exists()
