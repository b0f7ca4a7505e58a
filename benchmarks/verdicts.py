"""How often a verdict on closed loops is wrong, and what a fork saves.

Each verdict has seeds of its own: 30 synthetic users, 5 rounds, refitting and word of mouth.
"""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.measuring import side_by_side
from harp.agents.recommenders.model import FittedRetriever
from harp.experiments import LoopComparison, compare, simulate, swap
from harp.protocols import Address, Turn, World, keyed_random

WORLD = {
    "preset": "itemknn",
    "data.synthetic": {"users": 30, "items": 80, "topics": 4, "history": 8},
    "loop": {"rounds": 5, "refit_every": 2, "user": "truth", "pickiness": 0.9},
    "agents.user": {"use": "word-of-mouth", "notes": False},
    "understand.rank": "off",
    "trace_share": 0,
}
DECIDING = ("acceptance", "satisfaction", "gini")
"""Of these, `p_alone` is what `--on` goes by."""


class Explorer(FittedRetriever):
    """Puts a random item in some places. Two with different salts are equal, and draw apart."""

    count: int = 5
    explore: float = 0.3
    salt: int = 0

    def retrieve(self, turn: Turn, world: World) -> Sequence[Address]:
        draw = keyed_random(turn.seed, "explore", self.salt, turn.me.address, turn.round)
        best, items = super().retrieve(turn, world), world.agents("item")
        return [draw.choice(items) if draw.random() < self.explore else item for item in best]


def verdicts(number: int, seeds: int, folder: Path) -> tuple[LoopComparison, LoopComparison]:
    """Between equals, and against one that explores far more."""
    own, store = range(number * seeds, (number + 1) * seeds), folder / f"{number}.db"
    first, equal, worse = (
        simulate("synthetic", {**WORLD, "transmit.retrieve": each}, seeds=own, store=store)
        for each in (Explorer(), Explorer(salt=1), Explorer(salt=2, explore=0.9))
    )
    found = compare(first, equal), compare(first, worse)
    assert isinstance(found[0], LoopComparison) and isinstance(found[1], LoopComparison)
    return found[0], found[1]


def show(found: Sequence[tuple[LoopComparison, LoopComparison]]) -> None:
    equal, planted = zip(*found, strict=True)
    print(f"{len(found)} verdicts. Between equals, a difference is claimed in", end=" ")
    print(f"{fmean(bool(each.differing) for each in equal):.1%}.", end=" ")
    print(f"The planted effect is found in {fmean(bool(each.differing) for each in planted):.1%}.")
    for name in DECIDING:
        alone = fmean((each.measures[name].p_alone or 0) < 0.05 for each in equal)
        print(f"  --on {name}: between equals, a difference is claimed in {alone:.1%}.")
    for name in DECIDING:
        gaps = [each.measures[name] for each in planted]
        truth = fmean(gap.difference for gap in gaps)
        covered = fmean((gap.low or 0) <= truth <= (gap.high or 0) for gap in gaps)
        print(
            f"  {name}: the interval covers the mean of all, {truth:+.3f}, in {covered:.1%}.",
            flush=True,
        )


def fork(folder: Path) -> None:
    """The loop is timed from its first turn. The fork's own start-up counts against it."""
    began: list[float] = []

    def watch(progress: object) -> None:
        began.append(time.process_time())

    store = folder / "fork.db"
    simulate(
        "synthetic",
        {"loop.user": "truth"},
        rounds=10,
        users=100,
        name="loop",
        store=store,
        watch=watch,
    )
    whole, start = time.process_time() - began[0], time.process_time()
    swap("loop", {"understand.gate": "off"}, from_round=9, store=store)
    share = (time.process_time() - start) / whole
    print(
        f"A fork at round 9 of 10, with its copying and its verdict: {share:.2f}x the loop's CPU."
    )


def error_rates(folder: Path, count: int = 200, seeds: int = 4) -> None:
    """Verdicts between equal recommenders, and against one that is worse."""
    show(side_by_side(partial(verdicts, seeds=seeds, folder=folder), range(count)))
