"""Real worker processes, on this machine's cores and in a Dask cluster on loopback."""

import asyncio
import os
import shutil
import signal
import socket
import sys
import time
from pathlib import Path

import psutil
import pytest

from harp.experiments import open_run, resume, run, simulate
from harp.experiments.runner.executors.client import Client
from harp.experiments.runner.executors.coordinator import Coordinator
from harp.protocols import Gate, Stopped
from tests.support import ROOT
from tests.support.command import harp, spawn
from tests.support.server import StandIn

EXAMPLES = ROOT / "examples"

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals"),
    pytest.mark.xdist_group("workers"),
]


@pytest.fixture(params=["cores", pytest.param("cluster", marks=pytest.mark.slow)])
def shared(request):
    if request.param == "cores":
        return {"workers": 2}
    return {"cluster": request.getfixturevalue("cluster")}


def exported(finished):
    return harp("export", finished.name, "--store", finished.store).stdout


def fatal_gate(marker):
    """A stage from no file, as in a notebook. The first worker to use it in a test case dies."""
    driver = os.getpid()

    class Fatal(Gate):
        def weigh(self, me, offer):
            if os.getpid() != driver:
                try:
                    Path(marker).touch(exist_ok=False)
                except FileExistsError:
                    return offer.base / 2
                os.kill(os.getpid(), signal.SIGKILL)
            return offer.base / 2

    return Fatal


def test_a_worker_killed_in_mid_round_changes_no_result_and_repays_no_call(
    movies, shared, tmp_path
):
    settings = {"understand.gate": fatal_gate(tmp_path / "died"), "concurrency": 4, "users": 16}
    with StandIn(latency=0.02) as server:
        spread = run(movies, server.settings | settings | shared)
        assert (tmp_path / "died").exists()
        assert len(server.requests) <= 16 * 6 + 4
        assert server.most_in_flight <= 4
        alone = run(movies, server.settings | settings)
    assert alone.summary.calls.made == 0
    assert exported(spread) == exported(alone) != ""


def test_the_users_own_files_reach_a_cluster_and_give_the_same_trace(movies, cluster):
    mine = Path(shutil.copytree(EXAMPLES, "mine"))
    settings = {
        "preset": "harp-plus",
        "sync.remember": f"{mine}/custom_sync.py:PostMortem",
        "domain": f"{mine}/custom_domain.toml",
    }
    alone = run(movies, settings)

    # Once the run has begun, a worker can have the files from the driver alone.
    def hide(progress):
        if progress.done and mine.exists():
            mine.rename("hidden")

    spread = run(movies, settings, cluster=cluster, watch=hide)
    assert exported(spread) == exported(alone)
    assert spread.trace() == alone.trace()


def test_a_closed_loop_has_one_history_on_any_workers(movies, cluster):
    added = [{"round": 2, "add_items": [{"id": "new", "title": "New", "categories": ["War"]}]}]
    settings = {"loop.pickiness": 0.8, "loop.interventions": added, "users": 12}
    alone, spread = (simulate(movies, settings | on, rounds=2) for on in ({}, {"cluster": cluster}))
    assert exported(alone) == exported(spread) != ""


@pytest.mark.slow
def test_whole_runs_come_back_from_a_cluster_as_they_are_made_here(movies, cluster):
    Path("mine.py").write_text("def shown(slates, world): return len(world.exposure)")
    settings = {"loop.user": "fixed", "loop.measures": "mine.py:shown", "users": 3}
    here = simulate(movies, settings, rounds=2, seeds=[1, 2], name="here")
    seen = []
    there = simulate(movies, settings, rounds=2, seeds=[1, 2], cluster=cluster, watch=seen.append)
    assert {each.name for each in seen} == {"runs"}
    for ours, theirs in zip(here, there, strict=True):
        assert list(ours.export()) == list(theirs.export()) and ours.trace() == theirs.trace()
        assert (ours.facts, ours.summary.rounds) == (theirs.facts, theirs.summary.rounds)
    assert simulate(movies, settings, rounds=2, seeds=[1, 2]) == there


def test_one_budget_holds_across_workers_and_no_paid_reply_is_lost(movies, cluster):
    with StandIn(latency=0.02) as server:
        with pytest.raises(Stopped, match="budget of 40,000 tokens"):
            run(movies, server.settings, users=12, name="b", budget="40k", cluster=cluster)
        assert 20_000 < server.prompt_tokens + server.completion_tokens <= 40_000
        assert open_run("b").summary.calls.made == len(server.requests)
        assert resume("b", budget="none").summary.calls.made == len(server.requests) == 72


def test_a_stage_that_raises_on_a_worker_is_named(movies, cluster):
    Path("bad.py").write_text(
        "from harp.protocols import Gate\nclass Bad(Gate):\n"
        "    def weigh(self, me, offer):\n        return 1 / 0\n"
    )
    result = harp("run", movies, "--set", "understand.gate=bad.py:Bad", "--cluster", cluster)
    assert result.exit_code == 2
    assert "understand.gate (Bad) raised ZeroDivisionError" in result.stderr


def test_a_scheduler_that_is_not_there_stops_the_run_resumably(movies, monkeypatch):
    monkeypatch.setattr("harp.experiments.runner.executors.engines.CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        result = harp("run", movies, "--users", 3, "--name", "lost", "--cluster", address)
    assert (result.exit_code, "No Dask scheduler answers" in result.stderr) == (3, True)
    assert harp("resume", "lost", "--cluster", "").exit_code == 0


@pytest.mark.parametrize(
    "sent", [pytest.param(signal.SIGINT, marks=pytest.mark.slow), signal.SIGKILL]
)
def test_no_worker_outlives_its_driver(movies, server, sent):
    server.fault = lambda *_: "hang" if len(server.requests) > 12 else None
    process = spawn("run", movies, *server.flags, "--workers", 2, "--name", "w")
    server.wait_for(12)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(sent)
    time.sleep(0.5)
    process.send_signal(sent)  # the first waits for the replies
    _, complaint = process.communicate(timeout=60)  # the workers hold its pipes open
    assert children
    if sent == signal.SIGINT:
        assert process.returncode == 3
        assert complaint == "Stopped. Interrupted. Carry on with: harp resume w\n"
    assert open_run("w").record.status == "stopped"


@pytest.mark.slow
def test_killed_in_mid_dialogue_on_two_workers_it_resumes_the_same_and_leaves_nothing(
    movies, server, tmp_path, monkeypatch
):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    server.fault = lambda *_: "hang" if server.operations()["answer"] > 4 else None
    words = ["--preset", "interview", "--users", 6, "--workers", 2, "--name", "cut"]
    process = spawn(
        "run", movies, *server.flags, *words, env={"TMPDIR": str(tmp_path / "temporary")}
    )
    while server.operations()["answer"] <= 4:
        server.wait_for(len(server.requests) + 1)
    process.kill()
    process.communicate(timeout=60)
    assert list(Path("harp.db.locks").glob("*.scratch"))
    server.fault = lambda *_: None
    whole = run(movies, server.settings, preset="interview", users=6, store="other.db")
    assert exported(resume("cut", workers=1)) == exported(whole) != ""
    assert [*Path("harp.db.locks").glob("*.scratch"), *Path("temporary").iterdir()] == []


def test_the_driver_serves_only_those_with_its_token():
    async def ask(ticket):
        return await (await Client.open(ticket)).snapshot(0)

    async def check():
        coordinator = Coordinator(None, lambda piece: b"the data")
        ticket = await coordinator.open("127.0.0.1")
        assert await ask(ticket) == b"the data"
        with pytest.raises(Stopped):
            await ask(ticket._replace(token=bytes(32)))
        await coordinator.aclose()

    asyncio.run(check())
