"""Prints each round's CPU time in a default loop: python timed_rounds.py DATA PRESET ROUNDS"""

import json
import sys
import time
from itertools import pairwise

from harp.experiments import simulate


def round_times(data: str, preset: str, rounds: int) -> list[float]:
    """From the start of one round to the start of the next, so with the barrier between."""
    starts: dict[int, float] = {}

    def watch(now) -> None:
        if now.name == "offer":
            starts.setdefault(now.phase, time.process_time())

    simulate(data, preset=preset, rounds=rounds + 1, watch=watch)
    return [end - start for start, end in pairwise(starts.values())]


if __name__ == "__main__":
    print(json.dumps(round_times(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
