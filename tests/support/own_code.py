"""Recommenders as people write them, as the text of a file, and a small shop for them to serve."""

import csv
import random
from pathlib import Path

SOURCE = '''
import collections
import functools
import itertools
import random


def top(user, world, count):
    has = world.interactions(user.address)
    items = [item for item in world.agents("item") if item not in has]
    items.sort(key=lambda item: (-len(world.interactions(item)), item.id))
    return [item.id for item in items]


def by_degree(user, world, count, most):
    return top(user, world, count)[:: 1 if most else -1]


def tail(user, world, count):
    return by_degree(user, world, count, False)


def unseen(seen, user, world):
    slate = [id for id in top(user, world, 5) if id not in seen][:5]
    seen.update(slate)
    return slate


shown = collections.defaultdict(set)


def in_a_global(user, world, count):
    return unseen(shown[user.address], user, world)


def in_a_default(user, world, count, memory={}):
    return unseen(memory.setdefault(user.address, set()), user, world)


def on_the_function(user, world, count):
    return unseen(vars(on_the_function).setdefault(user.address, set()), user, world)


@functools.cache
def seen_by(user):
    return set()


def in_a_cache(user, world, count):
    return unseen(seen_by(user.address), user, world)


def in_a_helper(user, world, count):
    import ledger

    return unseen(ledger.SEEN.setdefault(user.address, set()), user, world)


def make_closure():
    memory = {}
    return lambda user, world, count: unseen(memory.setdefault(user.address, set()), user, world)


in_a_closure = make_closure()


class OnTheClass:
    memory = {}

    def recommend(self, user, world, count):
        return unseen(self.memory.setdefault(user.address, set()), user, world)


class OnTheObject:
    def __init__(self):
        self.memory = {}

    def __call__(self, user, world, count):
        return unseen(self.memory.setdefault(user.address, set()), user, world)


on_an_object = OnTheObject()


class Observing:
    """The documented way."""

    def __init__(self):
        self.seen = collections.defaultdict(set)

    def observe(self, slates):
        for slate in slates:
            self.seen[slate.user].update(slate.items)

    def recommend(self, user, world, count):
        seen = self.seen.get(user.address.id, ())
        return [id for id in top(user, world, count) if id not in seen][:5]


trained = None


def trains_once(user, world, count):
    global trained
    if trained is None:
        trained = top(user, world, count)
    return trained


turns = itertools.count()


def rotating(user, world, count):
    return top(user, world, count)[next(turns) % 7 :]


places = (number % 7 for number in itertools.count())


def generating(user, world, count):
    return top(user, world, count)[next(places) :]


def shuffling(user, world, count):
    return random.sample(top(user, world, count), 10)


class Counts:
    def fit(self, known):
        self.count = known["item"].value_counts().to_dict()

    def score(self, user, items):
        return [self.count.get(item, 0) for item in items]


def by_id(user, items):
    return [int(item) % 17 for item in items]


async def by_id_later(user, items):
    return by_id(user, items)


def owned(user, world, count):
    return [item.id for item in world.interactions(user.address)]


def nothing(user, world, count):
    return []
'''
CAPS = [
    *("in_a_global", "in_a_default", "on_the_function", "in_a_cache", "in_a_helper"),
    *("in_a_closure", "OnTheClass", "OnTheObject", "on_an_object"),
]
"""Each never shows a user an item twice, as `Observing` does, but keeps its state another way."""
QUICK = {"loop.user": "fixed", "loop.pickiness": 0.8}


def write_code(folder="."):
    Path(folder, "ledger.py").write_text("SEEN = {}\n")
    Path(folder, "mine.py").write_text(SOURCE)
    return Path(folder, "mine.py")


def write_shop(folder="shop", users=12, items=48, seed=0):
    draw, folder = random.Random(seed), Path(folder)
    folder.mkdir(exist_ok=True)
    kinds = ["tea", "mugs", "lamps"]
    tables = {
        "items": [("item_id", "title", "categories", "brand", "price")]
        + [
            (100 + i, f"{kinds[i % 3]} no {i}", kinds[i % 3], f"b{i % 4}", 2 + i % 7)
            for i in range(items)
        ],
        "interactions": [("user_id", "item_id", "timestamp")]
        + [
            (f"u{user}", 100 + item, 1_700_000_000 + 600 * step + user)
            for user in range(users)
            for step, item in enumerate(draw.sample(range(items), 8))
        ],
    }
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return folder


def history(run):
    """All that a loop's users were shown and did, and its measures."""
    return list(run.export()), run.summary.rounds
