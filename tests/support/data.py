"""Small made-up datasets with a planted structure: each user favours one genre."""

import random
from pathlib import Path

import pandas as pd
import pytest

from tests.support import ROOT

SHARED = ROOT.parent / "shared" / "data"
GENRES = ["Comedy", "Horror", "Western", "Romance", "Documentary", "Animation", "War", "Musical"]
WORDS = ["Harbour", "Lantern", "Meadow", "Signal", "Orchard", "Comet", "Anchor", "Thistle", "Ember"]


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs the public dataset {name} in ../shared/data")
    return SHARED / name


def write_movielens(folder, users=40, items=120, history=(6, 14), seed=0):
    """A folder in the layout of MovieLens latest. Ids are `u0`, `u1`, ... and `0`, `1`, ..."""
    draw = random.Random(seed)
    films = [
        {
            "movieId": item,
            "title": f"{' '.join(draw.sample(WORDS, 2))} {item} ({draw.randrange(1960, 2020)})",
            "genres": "|".join(dict.fromkeys([GENRES[item % len(GENRES)], draw.choice(GENRES)])),
        }
        for item in range(items)
    ]
    ratings, tags = [], []
    for user in range(users):
        taste = [12 if item % len(GENRES) == user % len(GENRES) else 0.4 for item in range(items)]
        chosen = list(dict.fromkeys(draw.choices(range(items), taste, k=4 * history[1])))
        for step, item in enumerate(chosen[: draw.randint(*history)]):
            row = {"userId": f"u{user}", "movieId": item, "timestamp": 10**9 + 1000 * step + user}
            ratings.append({**row, "rating": draw.choice([2.0, 3.5, 4.0, 5.0])})
            if draw.random() < 0.2:
                tags.append({**row, "tag": draw.choice(["funny", "twist ending", "space"])})
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows, columns in [
        ("movies", films, ["movieId", "title", "genres"]),
        ("ratings", ratings, ["userId", "movieId", "rating", "timestamp"]),
        ("tags", tags, ["userId", "movieId", "tag", "timestamp"]),
    ]:
        pd.DataFrame(rows, columns=columns).to_csv(folder / f"{name}.csv", index=False)
    return folder
