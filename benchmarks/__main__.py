"""The short benchmarks; or `long`; or those named: python -m benchmarks [long | NAME ...]"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks import (
    chat,
    classics,
    conversations,
    loops,
    population,
    reading,
    shop,
    trust,
    verdicts,
    viewing,
    visits,
)

SHORT = {
    "rounds": loops.rounds,
    "seeds": loops.seeds,
    "late": loops.late,
    "yelp": population.yelp,
    "copies": population.copies,
    "again": population.again,
    "visits": visits.visits,
    "start": population.start,
    "burst": chat.burst,
    "call": chat.call,
    "viewing": viewing.viewing,
    "fork": verdicts.fork,
    "peers": trust.peers,
}
LONG = {
    "growth": population.growth,
    "growth-before": partial(population.growth, release=True),
    "workers": population.workers,
    "workers-before": partial(population.workers, release=True),
    "check": loops.check,
    "conversations": conversations.conversations,
    "shop": shop.seeds,
    "sellers": shop.sellers,
    "hubs": population.hubs,
    "million": population.million,
    "million-before": partial(population.million, release=True),
    "many": population.many,
    "wide": chat.wide,
    "classics": lambda _: classics.main(),
    "verdicts": lambda _: verdicts.main(),
    "audits": trust.audits,
    "reading": lambda _: reading.main(),
}

if __name__ == "__main__":
    names = list(LONG) if sys.argv[1:] == ["long"] else sys.argv[1:] or list(SHORT)
    if strange := [name for name in names if name not in SHORT | LONG]:
        sys.exit(f"There is no benchmark {strange[0]!r}. Choose from {', '.join(SHORT | LONG)}.")
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            part = (SHORT | LONG)[name]
            print(f"\n{name}: {getattr(part, 'func', part).__doc__ or ''}", flush=True)
            part(Path(folder))
    print(f"\nIn all: {(time.monotonic() - began) / 60:.1f} min")
