"""Whole runs with the embedded mind."""

import hashlib
import shutil
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from benchmarks.measuring import ROOT, Taken, measure, ratio
from benchmarks.shapes import MANY, MILLION, YELP, Shape, write
from harp.experiments import open_run

LOCAL = {"domain": YELP.domain}


@cache
def data(shape: Shape, folder: Path) -> Path:
    return write(shape, folder / shape.name)


@cache
def _yelp(folder: Path) -> Taken:
    return measure(
        "run", data(YELP, folder), "--name", "yelp", settings=LOCAL, store=folder / "yelp.db"
    )


def yelp(folder: Path) -> None:
    """`harp` on the Yelp shape, with the full trace."""
    taken = _yelp(folder)
    print(f"It takes {taken}, and stores {taken.store / YELP.users:,.0f} bytes a user")


def again(folder: Path) -> None:
    """After that run: its trace as tables, and a second run in the same store."""
    first = _yelp(folder)
    tables = measure("trace", "yelp", "--tables", folder / "tables", store=folder / "yelp.db")
    print(f"Its tables take {tables}, for {tables.said[0]['rows']:,} messages")
    ratio("Time, beside the run's", tables.wall / first.wall)
    second = measure("run", data(YELP, folder), settings=LOCAL, store=folder / "yelp.db")
    print(f"A second run in the same store takes {second}")


def copies(folder: Path) -> None:
    """Half the Yelp shape, with copies of agents/user.py and item.py outside the package."""
    # Naming any agent adds a phase, which moves the messages' ids, so both runs name theirs.
    named, own = {}, {}
    for kind, name in (("user", "UserAgent"), ("item", "ItemAgent")):
        copy = shutil.copy(ROOT / "agents" / f"{kind}.py", folder / f"my_{kind}.py")
        named[f"agents.{kind}"], own[f"agents.{kind}"] = kind, f"{copy}:{name}"
    words = "run", data(YELP.times(0.5), folder), "--name", "half"
    shipped = measure(*words, settings=LOCAL | named, store=folder / "shipped.db")
    copied = measure(*words, settings=LOCAL | own, store=folder / "copied.db")
    print(f"The shipped agents take {shipped}; their copies take {copied}")
    ratio("CPU", copied.cpu / shipped.cpu)
    if _digest(folder / "shipped.db") != _digest(folder / "copied.db"):
        raise SystemExit("The copies gave other results or messages.")
    print("  Results and messages are the same bytes")


def _digest(store: Path) -> str:
    digest = hashlib.sha256(repr(list(open_run("half", store).export())).encode())
    with closing(sqlite3.connect(store)) as connection:
        for (turn,) in connection.execute("SELECT body FROM turns ORDER BY phase, agent"):
            digest.update(turn)
    return digest.hexdigest()


def workers(folder: Path) -> None:
    """Three times the Yelp shape, in one process and with --workers 2."""
    words = "run", data(YELP.times(3), folder), "--workers"
    one, two = (measure(*words, count, settings=LOCAL) for count in (1, 2))
    print(f"One takes {one}; two take {two}")
    ratio("Speed, by wall time", one.wall / two.wall)


def start(folder: Path) -> None:
    """A run of one user, and what `make run` does here and in the release."""
    print(f"One user takes {measure('run', 'demo', '--users', 1)}")
    study = ["ablate", "demo", "--study", "classics"]
    commands = {True: [["run", "demo"], study], False: [[*study, "--workers", 2]]}
    walls = [
        sum(measure(*words, release=old, store=folder / f"demo-{old}.db").wall for words in each)
        for old, each in commands.items()
    ]
    print(f"make run: the release takes {walls[0]:.1f} s; this takes {walls[1]:.1f} s")
    ratio("Time", walls[1] / walls[0])


def hubs(folder: Path) -> None:
    """The Yelp shape, with an item that half of all users have and a user with 20,000 items."""
    skewed = YELP._replace(name="Hubs", hub=True, hoarder=20_000)
    ratio("CPU", measure("run", data(skewed, folder), settings=LOCAL).cpu / _yelp(folder).cpu)


def growth(folder: Path) -> None:
    """Ten times the users, items and edges of the Yelp shape, beside that shape."""
    small, large = _yelp(folder), measure("run", data(YELP.times(10), folder), settings=LOCAL)
    print(f"The Yelp shape takes {small}; ten times that takes {large}")
    ratio("CPU", large.cpu / small.cpu)


def million(folder: Path) -> None:
    """A million users, 200,000 items and 20 million edges, of whom 1,000 take turns."""
    words = "run", data(MILLION, folder), "--users", 1000
    print(f"It takes {measure(*words, settings=LOCAL)}")


def many(folder: Path) -> None:
    """100,000 users and items, who all take turns, on two workers, with one in 100 traced."""
    found = measure(
        "run", data(MANY, folder), "--workers", 2, settings=LOCAL | {"trace_share": 0.01}
    )
    print(f"It takes {found}, and a store of {found.store / 1e9:.2f} GB")
    print(f"  The driver's peak: {found.driver_memory:.2f} GiB")
    print(f"  What the further worker has to itself: {found.worker_memory:.2f} GiB")
