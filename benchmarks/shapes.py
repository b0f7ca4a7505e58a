"""Made-up data in the shapes of the paper's sets, with skewed popularity and full-length text."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from harp.agents.domains import load_domain

TITLE_WORDS, DESCRIPTION_WORDS, REVIEW_WORDS = 4, 80, 55
VOCABULARY = 20_000
TOPICS = 40


class Shape(NamedTuple):
    name: str
    users: int
    items: int
    history: int
    domain: str
    hub: bool = False
    """Whether one more item is had by half of all users."""
    hoarder: int = 0
    """The items of one more user."""
    reviews: bool = True

    def times(self, factor: float) -> "Shape":
        users, items = round(self.users * factor), round(self.items * factor)
        return self._replace(name=f"{self.name} x{factor:g}", users=users, items=items)


YELP = Shape("Yelp", 2_950, 31_600, 21, "local")
MILLION = Shape("A million", 1_000_000, 200_000, 20, "local", reviews=False)
MANY = Shape("100,000", 100_000, 100_000, 21, "local")


def write(shape: Shape, folder: Path) -> Path:
    """As in the paper's sets, only Yelp's items have categories. The rest have free text alone."""
    random = np.random.default_rng(42)
    users, items = _edges(shape, random)
    phrases = np.array(list(load_domain(shape.domain).lexicon["preference"]), object)
    by_topic = random.choice(phrases, (TOPICS, 12))

    def about(these: np.ndarray, count: int) -> np.ndarray:
        return by_topic[these[:, None] % TOPICS, random.integers(12, size=(len(these), count))]

    listed = np.arange(shape.items + shape.hub)
    catalogue = {
        "item_id": listed,
        "title": _text(random, TITLE_WORDS, about(listed, 0)),
        "description": _text(random, DESCRIPTION_WORDS, about(listed, 3)),
    }
    if shape.domain == "local":
        catalogue["categories"] = ["|".join(row) for row in about(listed, 3)]
        catalogue["city"] = [f"City {item % 11}" for item in listed]
    interactions = {
        "user_id": users,
        "item_id": items,
        "timestamp": random.integers(10**9, 17 * 10**8, len(users)),
        "rating": random.choice([2, 3, 4, 4, 5, 5], len(users)),
    }
    if shape.reviews:
        interactions["review"] = _text(random, REVIEW_WORDS, about(items, 1))
    folder.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(catalogue).to_parquet(folder / "items.parquet")
    pd.DataFrame(interactions).to_parquet(folder / "interactions.parquet")
    return folder


def _edges(shape: Shape, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Every item has a user. The other edges follow Zipf's law, mostly within the user's topic."""
    sizes = 5 + random.geometric(1 / (shape.history - 5), shape.users)
    users = np.repeat(np.arange(shape.users), sizes)
    ranks = np.arange(1, shape.items // TOPICS + 1) ** -1.0
    loyal = random.random(len(users)) < 0.7
    favourite, stray = (
        (TOPICS * random.random(n) ** 2).astype(int) for n in (shape.users, len(users))
    )
    topics = np.where(loyal, favourite[users], stray)
    items = topics + TOPICS * random.choice(len(ranks), len(users), p=ranks / ranks.sum())
    # Repeated pairs are the first to make way, so that histories keep their length.
    repeated = pd.DataFrame({"user": users, "item": items}).duplicated().to_numpy()
    places = np.lexsort((random.random(len(users)), ~repeated))[: max(shape.items, repeated.sum())]
    items[places] = random.permutation(len(places)) % shape.items
    if shape.hub:
        half = np.arange(0, shape.users, 2)
        users, items = np.append(users, half), np.append(items, [shape.items] * len(half))
    if shape.hoarder:
        own = random.choice(shape.items, shape.hoarder, replace=False)
        users, items = np.append(users, [shape.users] * len(own)), np.append(items, own)
    return users, items


def _text(random: np.random.Generator, length: int, phrases: np.ndarray) -> list[str]:
    """For each row of phrases, sentences of made-up words with those phrases among them."""
    syllables = np.array([c + v for c in "bdfgklmnprstvz" for v in "aeiou"], object)
    draw = np.random.default_rng(0)
    words = np.array(
        ["".join(draw.choice(syllables, 2 + (rank > 300))) for rank in range(VOCABULARY)], object
    )
    texts = []
    for start in range(0, len(phrases), 50_000):
        part = phrases[start : start + 50_000]
        ranks = (VOCABULARY ** random.random((len(part), length))).astype(int) - 1
        table = words[ranks]
        table[:, 5 : 5 + 12 * part.shape[1] : 12] = part
        table[:, 11::12] += "."
        texts += map(" ".join, table.tolist())
    return texts
