"""Whole runs with the embedded mind, beside the last release."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from benchmarks.measuring import ROOT, Taken, beside_release, measure, ratio
from benchmarks.shapes import MANY, MILLION, YELP, Shape, write

MOVIELENS = ROOT.parent / "shared" / "data" / "ml-latest-small"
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
    """`harp` on the Yelp shape with the full trace; again; on two workers; and its tables."""
    then, now = measure("run", data(YELP, folder), settings=LOCAL, release=True), _yelp(folder)
    print(f"The release takes {then}; this takes {now}")
    ratio("Speed, by CPU", then.cpu / now.cpu)
    print(
        f"  Store, a user: {then.store / YELP.users:,.0f} and {now.store / YELP.users:,.0f} bytes"
    )
    tables = measure("trace", "yelp", "--tables", folder / "tables", store=folder / "yelp.db")
    print(f"Its tables take {tables}, for {tables.said[0]['rows']:,} messages")
    ratio("Time, beside the run's", tables.wall / now.wall)
    again = measure("run", data(YELP, folder), settings=LOCAL, store=folder / "yelp.db")
    print(f"A second run in the same store takes {again}")
    two = measure("run", data(YELP, folder), "--workers", 2, settings=LOCAL)
    print(f"With --workers 2 it takes {two}")
    ratio("Speed, beside one", now.wall / two.wall)
    with ThreadPoolExecutor() as pool:
        pair = pool.map(lambda _: measure("run", data(YELP, folder), settings=LOCAL), range(2))
        wall = max(each.wall for each in pair)
    print(f"Two runs at once, which share nothing, take {wall:.1f} s")
    ratio("Speed, beside one after the other", 2 * now.wall / wall)


def loop(folder: Path) -> None:
    """A `popularity` loop of 20 rounds on ml-latest-small, or without that on the demo."""
    words = "simulate", MOVIELENS if MOVIELENS.exists() else "demo", "--rounds", 20
    then = measure(*words, "--preset", "popularity", release=True)
    now = measure(*words, "--preset", "popularity", settings={"loop.user": "fixed"})
    print(f"The release takes {then}; this takes {now}")
    print(f"  Slates a second, start-up included: {20 * now.said['users'] / now.wall:,.0f}")
    ratio("Speed, by CPU", then.cpu / now.cpu)


def start(folder: Path) -> None:
    """A run of one user, and the two commands of `make run`."""
    then, now = beside_release("One user", "run", "demo", "--users", 1)
    ratio("Time", now.wall / then.wall)
    walls = [
        sum(
            measure(*words, release=release, store=folder / f"demo-{release}.db").wall
            for words in (["run", "demo"], ["ablate", "demo", "--study", "classics"])
        )
        for release in (True, False)
    ]
    print(f"make run: the release takes {walls[0]:.1f} s; this takes {walls[1]:.1f} s")
    ratio("Time", walls[1] / walls[0])


def hubs(folder: Path) -> None:
    """The Yelp shape, with an item that half of all users have and a user with 20,000 items."""
    skewed = YELP._replace(name="Hubs", hub=True, hoarder=20_000)
    ratio("CPU", measure("run", data(skewed, folder), settings=LOCAL).cpu / _yelp(folder).cpu)


def growth(folder: Path) -> None:
    """Ten times the users, items and edges of the Yelp shape."""
    small, large = _yelp(folder), measure("run", data(YELP.times(10), folder), settings=LOCAL)
    print(f"It takes {large}")
    ratio("CPU", large.cpu / small.cpu)


def million(folder: Path) -> None:
    """A million users, 200,000 items and 20 million edges, of whom 1,000 take turns."""
    print(f"It takes {measure('run', data(MILLION, folder), '--users', 1000, settings=LOCAL)}")


def many(folder: Path) -> None:
    """100,000 users and items, who all take turns, on two workers, with one in 100 traced."""
    found = measure(
        "run", data(MANY, folder), "--workers", 2, settings=LOCAL | {"trace_share": 0.01}
    )
    print(f"It takes {found}, and a store of {found.store / 1e9:.2f} GB")
    print(f"  The driver's peak: {found.driver_memory:.2f} GiB")
    print(f"  What the further worker has to itself: {found.worker_memory:.2f} GiB")
