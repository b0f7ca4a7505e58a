"""The short benchmarks; or `long`; or those named: python -m benchmarks [long | NAME ...]"""

import sys
import tempfile
import time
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
    "workers": population.workers,
    "check": loops.check,
    "conversations": conversations.conversations,
    "shop": shop.seeds,
    "sellers": shop.sellers,
    "hubs": population.hubs,
    "million": population.million,
    "many": population.many,
    "wide": chat.wide,
    "classics": classics.classics,
    "verdicts": verdicts.error_rates,
    "audits": trust.audits,
    "reading": reading.reading,
}

if __name__ == "__main__":
    names = list(LONG) if sys.argv[1:] == ["long"] else sys.argv[1:] or list(SHORT)
    if strange := [name for name in names if name not in SHORT | LONG]:
        sys.exit(f"There is no benchmark {strange[0]!r}. Choose from {', '.join(SHORT | LONG)}.")
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            part, started = (SHORT | LONG)[name], time.monotonic()
            print(f"\n{name}: {part.__doc__}", flush=True)
            part(Path(folder))
            print(f"  (This part took {time.monotonic() - started:.0f} s)", flush=True)
    print(f"\nIn all: {(time.monotonic() - began) / 60:.1f} min")
