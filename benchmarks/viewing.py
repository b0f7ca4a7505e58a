"""A user's page and `harp trace`, in a run of 1,000 users and in one of 10,000.

    python -m benchmarks.viewing [FOLDER]

The runs are of made-up data, with the embedded mind. Name a folder to keep them for next time.
Times are CPU milliseconds, without start-up, and are medians over the same users in both runs.
"""

import io
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd

from harp.experiments import from_frames, open_run, resume, run
from harp.experiments.cli.trace import trace
from harp.experiments.viewer.server import make_app

SIZES = (1_000, 10_000)
HISTORY = 6
USERS_TIMED = 40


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
    elif open_run("run", store).record.status != "done":
        resume("run", store=store)
    return store


def questions(store: Path) -> dict[str, Callable[[str], object]]:
    client = make_app(store).test_client()

    def page(user: str) -> None:
        assert client.get(f"/user?run=run&id={user}").status_code == 200

    def story(user: str) -> None:
        with redirect_stdout(io.StringIO()):
            trace("run", user, store=store)

    return {"A user's page": page, "harp trace": story}


def main(folder: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        Path(folder or scratch).mkdir(parents=True, exist_ok=True)
        small, large = (questions(build(Path(folder or scratch), size)) for size in SIZES)
        for name in small:
            times: tuple[list[float], list[float]] = ([], [])
            for user in range(USERS_TIMED):
                for ask, taken in zip((small[name], large[name]), times, strict=True):
                    start = time.process_time()
                    ask(str(user))
                    taken.append(1000 * (time.process_time() - start))
            few, many = map(statistics.median, times)
            print(
                f"{name}: {few:.0f} ms among {SIZES[0]:,} users and {many:.0f} ms among "
                f"{SIZES[1]:,}, which is {many / few:.2f}x (the target is at most 1.5x)."
            )


if __name__ == "__main__":
    main(*sys.argv[1:2])
