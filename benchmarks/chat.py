"""Chat runs against a stand-in server on loopback, which is no model and only waits."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

from benchmarks.measuring import measure, ratio
from benchmarks.population import data
from benchmarks.shapes import YELP
from harp.experiments import run
from tests.support.server import StandIn

CONCURRENCY = 32


def _serve(latency: float, line) -> None:
    with StandIn(latency) as server:
        line.send(server.settings)
        while line.recv():
            line.send(server.requests)


@contextmanager
def serving(latency: float) -> Iterator:
    """The server has its own process, so that its CPU time is not counted as HARP's."""
    ours, theirs = get_context("spawn").Pipe()
    process = get_context("spawn").Process(target=_serve, args=(latency, theirs), daemon=True)
    process.start()

    def requests() -> list[dict]:
        ours.send(True)
        return ours.recv()

    try:
        yield {"domain": YELP.domain, **ours.recv()}, requests
    finally:
        process.terminate()


def _against_ideal(folder: Path, latency: float, **settings: int) -> None:
    with serving(latency) as (server, _):
        found = measure("run", data(YELP, folder), settings=server | settings)
    calls = found.said["calls"]["made"]
    print(f"It makes {calls:,} calls in {found}")
    ratio("Wall time, beside the ideal", found.wall / (calls * latency / settings["concurrency"]))


def burst(folder: Path) -> None:
    """512 users, 128 calls at once, each of 1 s. The ideal is calls x latency / concurrency."""
    _against_ideal(folder, 1, concurrency=128, users=512)


def wide(folder: Path) -> None:
    """2,000 users, 96 calls at once, each of 2 s."""
    _against_ideal(folder, 2, concurrency=96, users=2000)


def call(folder: Path) -> None:
    """CPU for a call, with its share of turns, barriers and the store, beside a bare one."""
    began = []

    def watch(now) -> None:
        if now.name == "warm-up" and not began:
            began.append(time.process_time())

    with serving(0.05) as (server, requests):
        more = {"users": 400, "concurrency": CONCURRENCY, "store": folder / "cpu.db"}
        run(data(YELP, folder), {"domain": YELP.domain}, **more)  # so that the items have profiles
        calls = run(data(YELP, folder), server, watch=watch, **more).summary.calls.made
        ours = (time.process_time() - began[0]) / calls
        bare = asyncio.run(_bare(server["base_url"], requests()))
    print(f"CPU for each of {calls:,} calls: {ours * 1e3:.1f} ms, and {bare * 1e3:.1f} ms bare")
    ratio("Beside ChatOpenAI.ainvoke with the same prompts and schemas", ours / bare)


async def _bare(url: str, requests: list[dict]) -> float:
    from langchain_openai import ChatOpenAI

    model, left = ChatOpenAI(model="stand-in", base_url=url, api_key="none"), iter(requests)

    async def lane() -> None:
        for body in left:
            await model.ainvoke(body["messages"], response_format=body["response_format"])

    started = time.process_time()
    await asyncio.gather(*(lane() for _ in range(CONCURRENCY)))
    return (time.process_time() - started) / len(requests)
