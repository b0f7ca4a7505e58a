"""Real processes that are killed, interrupted, starved of disk, or run side by side."""

import signal
import sys
import threading
import time

import pytest

from harp.experiments import list_runs, open_run, resume, run
from tests.support.command import harp, harp_json, spawn
from tests.support.server import StandIn

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def undisturbed(movies, server, users):
    return list(run(movies, server.settings, users=users, store="clean.db").export())


@pytest.mark.slow
def test_killed_again_and_again_a_run_repeats_only_what_was_in_flight(movies):
    with StandIn(latency=0.01) as server:
        words = ["run", movies, *server.flags, "--users", 20, "--concurrency", 4, "--name", "k"]
        for answers in (25, 72, 105):
            process = spawn(*words)
            server.wait_for(answers)
            process.kill()
            process.communicate()
            assert harp_json("runs")[0]["status"] == "stopped"
            words = ["resume", "k"]
        resumed = list(resume("k").export())
        assert len(server.requests) <= 120 + 3 * 4
        assert resumed == undisturbed(movies, server, 20)


def test_a_signal_waits_for_the_replies_in_flight(movies):
    signalled = threading.Event()
    with StandIn() as server:
        server.fault = lambda *_: len(server.requests) > 1 and signalled.wait(60) and time.sleep(1)
        process = spawn("run", movies, *server.flags, "--users", 6, "--name", "i")
        server.wait_until(lambda: server.in_flight == 6)
        process.terminate()
        signalled.set()
        process.communicate(timeout=60)
        assert process.returncode == 3
        assert open_run("i").summary.calls.made == len(server.requests) == 7


def test_a_second_signal_exits_with_3_while_the_server_hangs(movies, server):
    server.fault = lambda *_: "hang" if len(server.requests) > 10 else None
    process = spawn("run", movies, *server.flags, "--users", 6, "--name", "i")
    server.wait_until(lambda: len(server.requests) > 10)

    second = harp("resume", "i")
    assert (second.exit_code, harp_json("runs")[0]["status"]) == (2, "running")
    assert "another process" in second.stderr

    process.send_signal(signal.SIGTERM)
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    _, complaint = process.communicate(timeout=15)
    assert (process.returncode, complaint) == (
        3,
        "Stopped. Interrupted. Carry on with: harp resume i\n",
    )
    server.fault = None
    calls = resume("i").summary.calls
    assert calls.made == 36
    assert calls.tokens >= server.bill


def test_a_full_disk_leaves_a_store_that_opens_and_resumes(movies, server):
    import resource

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))

    process = spawn(
        "run", movies, *server.flags, "--users", 20, "--name", "f", preexec_fn=small_disk
    )
    _, complaint = process.communicate()
    assert process.returncode == 3
    assert "disk space" in complaint
    assert "Traceback" not in complaint
    assert list(resume("f").export()) == undisturbed(movies, server, 20)


def test_two_equal_runs_at_once_in_a_new_store_pay_for_each_call_once(movies):
    def both_have_begun(*_):
        server.wait_until(lambda: len(list_runs()) == 2)

    with StandIn(latency=0.02, fault=both_have_begun) as server:
        processes = [spawn("run", movies, *server.flags, "--users", 8, "--name", n) for n in "12"]
        assert [process.communicate()[1] for process in processes] == ["", ""]
        replayed = run(movies, server.settings, users=8)
    assert len(server.requests) == sum(open_run(name).summary.calls.made for name in "12") == 48
    assert list(open_run("1").export()) == list(open_run("2").export()) == list(replayed.export())


def test_a_killed_process_leaves_no_claim_and_its_request_stays_counted(movies, server):
    server.fault = lambda *_: "hang" if len(server.requests) == 1 else None
    process = spawn("run", movies, *server.flags, "--users", 1, "--name", "killed")
    server.wait_until(lambda: server.billed)
    lost = server.bill

    def kill_while_waiting(now):
        if now.name == "warm-up" and not killer.ident:
            killer.start()

    killer = threading.Timer(0.5, process.kill)
    assert run(movies, server.settings, users=1, watch=kill_while_waiting).summary.calls.made == 6
    assert process.poll() is not None
    process.communicate()
    assert open_run("killed").summary.calls.tokens >= lost
