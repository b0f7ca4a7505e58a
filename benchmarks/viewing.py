"""Questions about one user or one note, in a run of 1,000 users and in one of 10,000."""

import io
import statistics
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import ratio
from harp.experiments import from_frames, open_run, run
from harp.experiments.cli.trace import trace
from harp.experiments.viewer.server import make_app

SIZES = (1_000, 10_000)
HISTORY = 6
ASKED = 20
REACH = 35


def build(folder: Path, users: int) -> Path:
    """The catalogue grows with the users, so that a user's own story is as long in each run."""
    store = folder / f"{users}.db"
    if not store.exists():
        random, items = np.random.default_rng(42), users // 2
        rows = [
            (user, item, step)
            for user in range(users)
            for step, item in enumerate(random.choice(items, HISTORY, replace=False))
        ]
        catalogue = [(item, f"Film {item}", f"genre{item % 12}") for item in range(items)]
        data = from_frames(
            pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"]),
            pd.DataFrame(catalogue, columns=["item_id", "title", "categories"]),
        )
        run(data, name="run", store=store)
    return store


def questions(store: Path) -> dict[str, Callable[[int], object]]:
    client, finished = make_app(store).test_client(), open_run("run", store)

    def page(user: int) -> None:
        assert client.get(f"/user?run=run&id={user}").status_code == 200

    def story(user: int) -> None:
        with redirect_stdout(io.StringIO()):
            trace("run", str(user), store=store)

    written = (each.id for user in count() for each in finished.trace(str(user), kind="Write"))
    reach = {note: len(finished.spread(note)) for note in islice(written, 10 * ASKED)}
    notes = sorted(reach, key=lambda note: abs(reach[note] - REACH))[:ASKED]
    print(f"  The notes reach {statistics.fmean(map(reach.get, notes)):.0f} agents each")
    return {
        "A user's page": page,
        "harp trace RUN USER": story,
        "The spread of a note": lambda at: finished.spread(notes[at]),
    }


def viewing(folder: Path) -> None:
    """Medians of CPU time, without start-up. The notes are of like reach in both runs."""
    small, large = (questions(build(folder, size)) for size in SIZES)
    for name in small:
        times: tuple[list[float], list[float]] = ([], [])
        for at in range(ASKED):
            for ask, taken in zip((small[name], large[name]), times, strict=True):
                start = time.process_time()
                ask(at)
                taken.append(1000 * (time.process_time() - start))
        few, many = map(statistics.median, times)
        ratio(
            f"{name}, {few:.0f} ms among {SIZES[0]:,} users and {many:.0f} among {SIZES[1]:,}",
            many / few,
        )
