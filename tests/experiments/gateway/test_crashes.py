"""Real processes that are killed, interrupted, starved of disk, or run side by side."""

import signal
import sys

import pytest

from harp.experiments import open_run, resume, run
from tests.support.command import harp, harp_json, spawn
from tests.support.server import StandIn

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def undisturbed(movies, server, users):
    return list(run(movies, server.settings, users=users, store="clean.db").export())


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


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_exits_with_3_while_the_server_hangs(movies, server, sent):
    server.fault = lambda *_: "hang" if len(server.requests) > 10 else None
    process = spawn("run", movies, *server.flags, "--users", 6, "--name", "i")
    server.wait_for(10)

    second = harp("resume", "i")
    assert (second.exit_code, harp_json("runs")[0]["status"]) == (2, "running")
    assert "another process" in second.stderr

    process.send_signal(sent)
    _, complaint = process.communicate(timeout=30)
    assert (process.returncode, complaint) == (
        3,
        "Stopped. Interrupted. Carry on with: harp resume i\n",
    )
    server.fault = None
    assert resume("i").summary.calls.made == 36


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


def test_two_runs_share_a_new_store_at_once(movies):
    with StandIn(latency=0.01) as server:
        processes = [spawn("run", movies, *server.flags, "--seed", s, "--name", s) for s in "12"]
        assert [process.communicate()[1] for process in processes] == ["", ""]
    assert [open_run(name).summary.users for name in "12"] == [40, 40]
