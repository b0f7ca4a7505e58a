"""A recommender that is async, as the client of a service is."""

import asyncio
import runpy
import sys
from pathlib import Path

import pytest

from harp.experiments import open_run, resume, run, simulate
from harp.protocols import Stopped
from tests.support import ROOT
from tests.support.command import harp

LOOP = {"users": 6, "rounds": 3, "loop.user": "fixed"}


def by_id(user, items):
    return [int(item) for item in items]


async def by_id_later(user, items):
    await asyncio.sleep(int(user[1:]) % 3 / 500)
    return by_id(user, items)


def lowest(user, world, count):
    return sorted(world.listings, key=int)[:count]


async def lowest_later(user, world, count):
    return lowest(user, world, count)


def rankings(finished):
    return [(result.user, result.round, result.ranking) for result in finished.results()]


@pytest.mark.parametrize(("plain", "later"), [(by_id, by_id_later), (lowest, lowest_later)])
def test_it_gives_what_a_plain_function_gives(movies, plain, later):
    for settings in ({}, {"negatives": "all"}, {"preset": "harp-plus"}):
        first, second = (run(movies, settings, users=6, recommender=f) for f in (plain, later))
        assert rankings(first) == rankings(second)
    first, second = (simulate(movies, recommender=f, **LOOP) for f in (plain, later))
    assert list(first.export()) == list(second.export())


def test_many_calls_are_awaited_at_once_and_no_more_than_the_concurrency(movies):
    together, waiting, most = asyncio.Barrier(8), set(), []

    async def service(user, items):
        waiting.add(user)
        most.append(len(waiting))
        await together.wait()
        waiting.remove(user)
        return by_id(user, items)

    for _ in range(2):  # the barrier, like a client, belongs to the first event loop that it met
        summary = run(movies, {"chat.timeout": 20}, recommender=service, concurrency=8).summary
        assert (summary.cases, summary.failed, max(most)) == (40, 0, 8)


def test_failures_are_recorded_misses_with_their_causes_and_can_be_tried_again(movies, tmp_path):
    async def service(user, items):
        if user == "u1" and not (tmp_path / "mended").exists():
            raise ConnectionError("503 from https://me:hush@shop.invalid/rank?key=hush")
        if user == "u2" and not (tmp_path / "mended").exists():
            await asyncio.sleep(60)
        return by_id(user, items)

    users = ["u1", "u2", "u3"]
    broken = run(movies, {"chat.timeout": 0.5}, recommender=service, users=users)
    assert [result.rank is None for result in broken.results()] == [True, True, False]
    assert sorted(cause.partition(" failed: ")[2] for cause in broken.summary.causes) == [
        "ConnectionError: 503 from https://shop.invalid/rank.",
        "it timed out, and chat.timeout allows 0.5 s.",
    ]
    (tmp_path / "mended").touch()
    mended = resume(broken, retry_failed=True)
    assert rankings(mended) == rankings(run(movies, recommender=by_id, users=users))


def test_a_cancelled_task_is_a_miss_and_a_key_in_an_error_is_masked(movies, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "made-up-0123456789\n")

    async def hedged(user, items):
        if user == "u1":
            raise asyncio.CancelledError
        raise ValueError("Illegal header value b'Token made-up-0123456789'")

    causes = str(run(movies, recommender=hedged, users=["u1", "u2"]).summary.causes)
    assert "was cancelled" in causes and "Token [key]" in causes
    assert "done, 2 failed" in harp("runs").stdout


def test_a_loop_that_met_an_outage_is_not_taken_for_a_new_one(movies, tmp_path):
    async def service(user, items):
        if not (tmp_path / "mended").exists():
            raise ConnectionError("refused")
        return by_id(user, items)

    [down] = simulate(movies, recommender=service, seeds=[1], **LOOP)
    assert down.summary.failures == {"transmit.retrieve": 6 * 3}
    (tmp_path / "mended").touch()
    [up] = simulate(movies, recommender=service, seeds=[1], **LOOP)
    assert up.summary.failures == {}


class Learning:
    """Prefers what was taken in earlier rounds."""

    def fit(self, known):
        self.taken = dict.fromkeys(known["item"], 0)

    def observe(self, slates):
        for item in filter(None, (slate.accepted for slate in slates)):
            self.taken[item] = self.taken.get(item, 0) + 1

    def score(self, user, items):
        return [1000 * self.taken.get(item, 0) + int(item) for item in items]


class LearningLater(Learning):
    async def fit(self, known):
        if Path("down").exists():
            raise ConnectionError("refused")
        super().fit(known)

    async def observe(self, slates):
        await asyncio.sleep(0.01)
        super().observe(slates)

    async def score(self, user, items):
        return super().score(user, items)


def test_fit_and_observe_are_awaited_in_order_and_their_failure_stops_the_run(movies, tmp_path):
    settings = LOOP | {"loop.refit_every": 0}
    expected = list(simulate(movies, recommender=Learning, **settings).export())
    (tmp_path / "down").touch()
    with pytest.raises(Stopped, match="fit failed: ConnectionError: refused"):
        simulate(movies, recommender=LearningLater, name="r", **settings | {"rounds": 2})
    (tmp_path / "down").unlink()
    resume("r")
    resume("r", {"loop.rounds": 3})
    assert list(open_run("r").export()) == expected


def test_the_example_behind_http(movies, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["service.py", str(movies)])
    runpy.run_path(str(ROOT / "examples" / "service.py"), run_name="__main__")
    said = capsys.readouterr().out
    assert ("4 of 40 failed" in said, "4 × " in said, "503" in said) == (True, True, True)
