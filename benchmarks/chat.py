"""Chat runs against a stand-in server on loopback, which is no model and only waits.

python -m benchmarks.chat [cpu|steady|wide|burst ...]
"""

import asyncio
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

from benchmarks.measuring import at_most, measure
from benchmarks.shapes import YELP, write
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


def against_ideal(data: Path, latency: float, limit: float, **settings: int) -> None:
    with serving(latency) as (server, _):
        found = measure(data, data.parent / "chat.db", server | settings)
    ideal = found.calls * latency / settings["concurrency"]
    stages = ", ".join(f"{name} {seconds:.1f}" for name, seconds in found.stages.items())
    print(
        f"{latency:g} s latency, {settings}: {found.calls:,} calls in {found.wall:.1f} s ({stages})"
    )
    at_most("Wall time, start-up included, beside the ideal", found.wall / ideal, limit)


def steady(data: Path) -> None:
    against_ideal(data, 1, 1.15, concurrency=32, users=1000)


def wide(data: Path) -> None:
    against_ideal(data, 2, 1.10, concurrency=96, users=2000)


def burst(data: Path) -> None:
    for workers in (1, 2):
        against_ideal(data, 1, 1.6, concurrency=128, users=512, workers=workers)


def cpu(data: Path) -> None:
    """From the first call to the end of the run, so turns, barriers and the store all count."""
    began = []

    def watch(now) -> None:
        if now.name == "warm-up" and not began:
            began.append(time.process_time())

    with serving(0.05) as (server, requests):
        more = {"users": 400, "concurrency": CONCURRENCY, "store": data.parent / "cpu.db"}
        calls = run(data, server, watch=watch, **more).summary.calls.made
        ours = (time.process_time() - began[0]) / calls
        bare = asyncio.run(_bare(server["base_url"], requests()))
    print(f"CPU for each of {calls:,} calls: {ours * 1e3:.1f} ms, and {bare * 1e3:.1f} ms bare")
    at_most("Beside a bare ChatOpenAI.ainvoke with the same prompts and schemas", ours / bare, 1.75)


async def _bare(url: str, requests: list[dict]) -> float:
    from langchain_openai import ChatOpenAI

    model, left = ChatOpenAI(model="stand-in", base_url=url, api_key="none"), iter(requests)

    async def lane() -> None:
        for body in left:
            await model.ainvoke(body["messages"], response_format=body["response_format"])

    started = time.process_time()
    await asyncio.gather(*(lane() for _ in range(CONCURRENCY)))
    return (time.process_time() - started) / len(requests)


PARTS = {part.__name__: part for part in (cpu, steady, wide, burst)}


def main(parts: list[str] | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        data = write(YELP, Path(folder, "data"))
        for part in parts or PARTS:
            PARTS[part](data)


if __name__ == "__main__":
    main(sys.argv[1:])
