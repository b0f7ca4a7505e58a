"""Whole embedded runs: the paper's shapes, ten times the first, hubs, and two workers.

python -m benchmarks.population [shapes|growth|hubs|workers|USERS ...]

A number runs that many users and items, once, with a sampled trace.
"""

import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

from benchmarks.measuring import Taken, at_least, at_most, measure
from benchmarks.shapes import PAPER, YELP, Shape, write


@cache
def taken(shape: Shape, **settings: float) -> Taken:
    folder = Path(tempfile.mkdtemp())
    try:
        data = write(shape, folder / "data")
        found = measure(data, folder / "harp.db", {"domain": shape.domain, **settings})
    finally:
        shutil.rmtree(folder)
    stages = ", ".join(f"{name} {seconds:.1f}" for name, seconds in found.stages.items())
    print(
        f"{shape.name} {settings or ''}: {found.users:,} users in {found.wall:.1f} s, "
        f"{found.cpu:.1f} of CPU ({stages}), "
        f"{found.memory:,.0f} MiB, a store of {found.store / 1e6:,.0f} MB, "
        f"{found.store / found.users / 1e3:.1f} kB a user",
        flush=True,
    )
    return found


def shapes() -> None:
    runs = [taken(shape) for shape in PAPER]
    at_most("Peak memory, largest shape", max(run.memory for run in runs) / 1024, 2, " GiB")
    at_most("Store, a user, worst shape", max(r.store / r.users / 1e3 for r in runs), 40, " kB")


def growth() -> None:
    small, large = taken(YELP), taken(YELP.times(10))
    at_most("CPU time at 10x the users, items and edges", large.cpu / small.cpu, 11)
    at_most("Memory at 10x", large.memory / small.memory, 10)


def hubs() -> None:
    skewed = YELP._replace(name="Yelp with hubs", hub=True, hoarder=20_000)
    ratio = taken(skewed).cpu / taken(YELP).cpu
    at_most("An item that half have, and a user with 20,000 items", ratio, 1.5)


def workers() -> None:
    for shape in (YELP, PAPER[-1]):
        speed = taken(shape).wall / taken(shape, workers=2).wall
        at_least(f"Speed with --workers 2, {shape.name}", speed, 1.6)


PARTS = {part.__name__: part for part in (shapes, growth, hubs, workers)}


def main(parts: list[str] | None = None) -> None:
    for part in parts or PARTS:
        if part.isdecimal():
            many = YELP._replace(name="Many", users=int(part), items=int(part))
            taken(many, trace_share=0.01)
        else:
            PARTS[part]()


if __name__ == "__main__":
    main(sys.argv[1:])
