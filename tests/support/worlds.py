"""Tiny closed loops, whose people do what a test can work out by hand."""

from functools import cache
from pathlib import Path

import pandas as pd

from harp.experiments import DataSettings, from_frames, simulate
from harp.protocols import UserModel

EXAMPLES = Path(__file__).parents[2] / "examples" / "environments.py"


class Certain(UserModel):
    """Surely takes the items whose ids begin with `a`, and no other. It likes half of them."""

    def appeal(self, past, user, items):
        return [50 if i.id[0] == "a" else -50 for i in items]

    def skipping(self, past, user, pickiness):
        return 0

    def liking(self, past, user, items):
        return [0.5] * len(items)


@cache
def stall(users=4, repeats=False):
    """Users `u0` and on, who have only `p` items. Someone else has `a0` to `a5`, `b0` to `b11`."""
    rows = [(f"u{u}", f"p{(u + n) % 15}", n) for u in range(max(users, 15)) for n in range(3)]
    others = [*(f"a{n}" for n in range(6)), *(f"b{n}" for n in range(12))]
    rows += [(f"other{n // 2}", item, n) for n, item in enumerate(others)]
    kinds = {"a": "Apples", "b": "Bolts", "p": "Pens"}
    ids = [*others, *(f"p{n}" for n in range(15))]
    return from_frames(
        pd.DataFrame(rows, columns=["user", "item", "time"]),
        pd.DataFrame(
            [(id, f"{kinds[id[0]]} {id[1:]}", kinds[id[0]]) for id in ids],
            columns=["item", "title", "categories"],
        ),
        settings=DataSettings(repeats=repeats),
    )


def listing(*ids):
    """A recommender that gives everyone these items, in this order."""
    return lambda user, world, count: [id for id in ids if id in world.listings]


def play(settings=None, rounds=1, users=2, **more):
    given = {"loop.user": Certain, "users": [f"u{n}" for n in range(users)], **(settings or {})}
    return simulate(stall(users), given, rounds=rounds, **more)


def events_of(run, *kinds):
    with run.opened() as (store, record):
        return [e for e in store.log(record.id).events() if not kinds or e.kind in kinds]
