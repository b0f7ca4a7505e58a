"""What a turn of a conversation costs, and how the conversations of LastFM* go."""

import time
from pathlib import Path

from benchmarks.measuring import ROOT, ratio
from benchmarks.visits import cpu_a_round
from harp.experiments import load_dataset, simulate

LASTFM = ROOT.parent / "shared" / "data" / "lastfm-star"
ROUNDS = 14
"""The most test items that a user has."""


def conversations(folder: Path) -> None:
    """A turn against a slate of `slates`, over all test pairs of LastFM*, by the rules of SCPR."""
    if not LASTFM.exists():
        print(f"Skipped: it needs {LASTFM}.")
        return
    data, store = load_dataset(LASTFM), folder / "conversations.db"
    users = data.interactions["user"].nunique()
    slate = cpu_a_round(data, "random", "slates", 3, store) / users
    print(f"A slate takes {1000 * slate:.2f} ms of CPU")
    for ask in ("never", "entropy"):
        given = {"preset": "random", "understand.ask": ask}
        given |= {"environment": "conversation", "environment.no_filters": False}
        began = time.process_time()
        held = simulate(data, given, rounds=ROUNDS, store=store).summary.conversations
        turn = (time.process_time() - began) / (held.held * held.turns)
        print(f"{ask}: {held.describe()}")
        ratio("A turn, with all of the run's set-up, beside a slate", turn / slate)
