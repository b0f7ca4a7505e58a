import asyncio
from itertools import groupby
from types import SimpleNamespace

import pytest

from harp.agents.delivery import idle


@pytest.fixture
def clock(monkeypatch):
    """It moves only when a test's work moves it."""
    now = SimpleNamespace(seconds=0.0, waited=0.0, thread_time=lambda: now.seconds)
    now.perf_counter = lambda: now.seconds + now.waited
    monkeypatch.setattr(idle, "time", now)
    return now


async def work(clock, steps):
    for _ in range(steps):
        await asyncio.sleep(0)
        clock.seconds += 0.001


@pytest.mark.parametrize(
    ("worked", "waited", "expected"),
    [(0, 1, [(0, 8), (40, 8), (80, 4)]), (1, 0, [(1000, 20)])],
)
def test_waves_wait_for_each_other_and_grow_with_a_busy_cpu(clock, worked, waited, expected):
    async def turn(gate):
        await gate.wait()
        began = round(clock.seconds * 1000)
        await asyncio.sleep(0)
        await work(clock, 5)
        return began

    async def play():
        gate = idle.IdleScheduler()
        clock.seconds, clock.waited = worked, waited
        return await asyncio.gather(*(turn(gate) for _ in range(20)))

    waves = [(at, len(list(those))) for at, those in groupby(asyncio.run(play()))]
    assert waves == expected


def test_a_loop_that_is_never_idle_holds_nobody_up_for_good(clock):
    async def play():
        hog = asyncio.create_task(work(clock, 1000))
        await idle.IdleScheduler().wait()
        hog.cancel()

    asyncio.run(play())
    assert 0.05 <= clock.seconds < 0.06


def test_the_rest_go_on_if_the_first_of_a_wave_is_cancelled(clock):
    async def play():
        gate = idle.IdleScheduler()
        first, *rest = (asyncio.create_task(gate.wait()) for _ in range(10))
        await asyncio.sleep(0)
        first.cancel()
        return await asyncio.wait_for(asyncio.gather(*rest), 30)

    assert len(asyncio.run(play())) == 9
