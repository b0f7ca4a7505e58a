"""What talking changes, with the embedded mind, over three seeds. It measures accuracy, not speed.

python -m benchmarks.talking speakers DATA
python -m benchmarks.talking friends RATINGS LINKS
"""

import sys
import tempfile
from pathlib import Path
from statistics import fmean

from harp.agents.stages import BoastfulSpeaker
from harp.experiments import Run, run, swap
from harp.protocols import Address

SEEDS = (1, 2, 3)


def against(bases: list[Run], changes: dict) -> list[Run]:
    swapped = [swap(base, changes) for base in bases]
    hits = [each.comparison.metrics["hit@1"] for each in swapped]
    print(
        f"{changes}: Hit@1 {fmean(h.a for h in hits):.3f} to {fmean(h.b for h in hits):.3f}:",
        ", ".join(f"{h.difference:+.3f} (p = {h.p:.2g})" for h in hits),
        flush=True,
    )
    return [each.run for each in swapped]


def speakers(store: Path, data: str) -> None:
    bases = [run(data, seed=seed, store=store) for seed in SEEDS]
    against(bases, {"understand.rank": "interview"})
    against(bases, {"transmit.speak": "tailored"})
    for name, runs in (
        ("honest", bases),
        ("boasting", against(bases, {"transmit.speak": "boastful"})),
    ):
        ranks = [
            rank
            for seed, each in zip(SEEDS, runs, strict=True)
            for result in each.results()
            for rank, item in enumerate(result.ranking, 1)
            if BoastfulSpeaker().boasts(seed, Address.item(item))
        ]
        print(
            f"The boasters, {name}: rank {fmean(ranks):.2f},",
            f"first in {ranks.count(1) / len(ranks):.1%}",
        )


def friends(store: Path, ratings: str, links: str) -> None:
    reading = {"data.columns.user": "1", "data.columns.item": "2", "data.columns.rating": "3"}
    bases = [
        run(ratings, reading | {"data.files.links": links}, seed=s, store=store) for s in SEEDS
    ]
    for method in ({}, {"preset": "harp-plus"}):
        bases = against(bases, method) if method else bases
        against(bases, {"transmit.neighbours": "friends"})
        if not method:
            against(bases, {"transmit.neighbours": "friends", "transmit.neighbours.users": 8})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"speakers": speakers, "friends": friends}[sys.argv[1]](
            Path(folder, "harp.db"), *sys.argv[2:]
        )
