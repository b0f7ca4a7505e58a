"""What a visit of several pages costs, beside as many visits of one slate."""

import time
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmarks.loops import MOVIELENS
from benchmarks.measuring import ratio
from harp.experiments import load_dataset, simulate
from harp.protocols import Environment

PAGES = 5


class Pages(Environment):
    async def visit(self, session):
        for _ in range(PAGES):
            await session.choose(await session.recommend())


def cpu_a_round(data, preset: str, environment: object, rounds: int, store: Path) -> float:
    """The median, with its barrier. The first round, which fits the users, is left out."""
    began: dict[int, float] = {}

    def watch(progress) -> None:
        if progress.name == "offer":
            began.setdefault(progress.phase, time.process_time())

    given = {"preset": preset, "environment": environment}
    simulate(data, given, rounds=rounds + 2, store=store, watch=watch)
    times = list(began.values())[1:]
    return median(later - earlier for earlier, later in pairwise(times))


def visits(folder: Path) -> None:
    """Five pages in one visit against five slates, on ml-latest-small or else the demo."""
    data, store = load_dataset(MOVIELENS if MOVIELENS.exists() else "demo"), folder / "visits.db"
    for preset in ("popularity", "ease"):
        slates = cpu_a_round(data, preset, "slates", 3 * PAGES, store)
        pages = cpu_a_round(data, preset, Pages, 3, store)
        print(
            f"{preset}: a round takes {slates:.2f} s of CPU, and one of {PAGES} pages {pages:.2f} s"
        )
        ratio(f"A visit, beside {PAGES} slates", pages / (PAGES * slates))
