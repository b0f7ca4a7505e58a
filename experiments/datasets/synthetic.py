"""A made-up population, whose true tastes are known."""

import numpy as np
import pandas as pd

from harp.experiments.config.data import Synthetic
from harp.experiments.datasets.dataset import About, Dataset
from harp.graph.edges import Floats, Ints
from harp.protocols import Address, Item, keyed_hash

FAVOURITE, SECOND = 5.0, 2.5
"""The utility of an item on a user's first topic, and on its second."""
QUIRKS = 4
CIRCLE = 12
ALIKE_FRIENDS = 0.8
RATING_NOISE = 0.5
"""The scale of the logistic noise around an expected rating, in stars."""
_CELLS_AT_ONCE = 4_000_000
_TOPICS = """jazz saxophone improvisation, football stadium tactics, baking pastry sourdough,
astronomy telescope planet, gardening compost orchid, sailing harbour regatta, chess gambit endgame,
poetry sonnet verse, robotics sensor circuit, climbing granite summit, pottery kiln glaze,
archaeology ruin excavation, cycling peloton bicycle, opera soprano libretto,
birding plumage wetland, finance dividend portfolio"""


def expected_rating(utilities: Floats) -> Floats:
    """About 4 on a user's first topic, and 2 off its topics."""
    return 1.8 + 0.45 * utilities


def synthetic(shape: Synthetic, seed: int) -> Dataset:
    def generator(purpose: str) -> np.random.Generator:
        return np.random.default_rng(keyed_hash(seed, "synthetic", purpose))

    draw, users, items = generator("tastes"), np.arange(shape.users), np.arange(shape.items)
    topic, first = draw.permutation(items) % shape.topics, draw.permutation(users) % shape.topics
    second = (first + draw.integers(1, shape.topics, shape.users)) % shape.topics
    on = np.eye(shape.topics)
    quirks = [draw.normal(0, 0.5, (size, QUIRKS)) for size in (shape.users, shape.items)]
    tastes = np.hstack(
        [FAVOURITE * on[first] + SECOND * on[second], quirks[0], np.ones((shape.users, 1))]
    )
    traits = np.hstack([on[topic], quirks[1], draw.normal(0, 0.5, (shape.items, 1))])

    chosen = _histories(shape, tastes, traits, generator("histories"), generator("circles"))
    utilities = np.stack([(tastes * traits[column]).sum(axis=1) for column in chosen.T], axis=1)
    noise = generator("ratings").logistic(0, RATING_NOISE, chosen.shape)
    interactions = pd.DataFrame(
        {
            "user": _ids(users.repeat(shape.history)),
            "item": _ids(chosen.ravel()),
            "time": np.tile(np.arange(shape.history), shape.users),
            "rating": np.clip(np.rint(expected_rating(utilities) + noise), 1, 5).ravel(),
            "review": "",
        }
    )
    sellers = generator("sellers").permutation(items) % shape.sellers
    listed = map(_item, items.tolist(), topic.tolist(), sellers.tolist())
    agents = [*map(Address.user, _ids(users)), *map(Address.item, _ids(items))]
    truth = pd.DataFrame(np.vstack([tastes, traits]).round(6)).add_prefix("factor ")
    return Dataset(
        About(name="synthetic", format="synthetic", timed=False),
        interactions,
        {item.id: item for item in listed},
        links=_friends(shape, first, generator("friends")) if shape.friends else None,
        truth=truth.assign(agent=list(map(str, agents))),
    )


def _histories(
    shape: Synthetic,
    tastes: Floats,
    traits: Floats,
    draw: np.random.Generator,
    deal: np.random.Generator,
) -> Ints:
    """Users by their items, oldest first. The last two, which a run holds out, are by taste."""
    seen = -shape.skew * np.log(draw.permutation(shape.items) + 1)
    shared = round(shape.misleading * (shape.history - 2))
    circle = deal.permutation(shape.users) // CIRCLE
    size = min(shared + shared // 4, shape.items)
    lists = np.array([deal.choice(shape.items, size, False) for _ in range(circle.max() + 1)])
    given = deal.permuted(lists[circle], axis=1)[:, :shared]
    own, parts, step = shape.history - shared, [], max(1, _CELLS_AT_ONCE // shape.items)
    for start in range(0, shape.users, step):
        appeal = tastes[start : start + step] @ traits.T + seen
        appeal += draw.gumbel(size=appeal.shape)
        np.put_along_axis(appeal, given[start : start + step], -np.inf, axis=1)
        parts.append(np.sort(np.argpartition(-appeal, own, axis=1)[:, :own]))
    wanted = draw.permuted(np.vstack(parts), axis=1)
    return np.hstack([deal.permuted(np.hstack([given, wanted[:, 2:]]), axis=1), wanted[:, :2]])


def _friends(shape: Synthetic, first: Ints, draw: np.random.Generator) -> pd.DataFrame:
    source, sizes = np.arange(shape.users).repeat(shape.friends), np.bincount(first)
    place = (np.cumsum(sizes) - sizes)[first[source]] + draw.integers(sizes[first[source]])
    alike, anyone = (
        np.argsort(first, kind="stable")[place],
        draw.integers(0, shape.users, len(source)),
    )
    target = np.where(draw.random(len(source)) < ALIKE_FRIENDS, alike, anyone)
    links = pd.DataFrame({"source": _ids(source), "target": _ids(target), "weight": 1.0})
    return links[links["source"] != links["target"]].drop_duplicates(ignore_index=True)


def _item(number: int, topic: int, seller: int) -> Item:
    named = _TOPICS.split(",")
    # Past the named topics, a few letters make other words of theirs.
    suffix = "".join("bcdfgklmnp"[int(digit)] + "o" for digit in str(topic // len(named) or ""))
    words = tuple(word + suffix for word in named[topic % len(named)].split())
    title = f"{words[number % 3].capitalize()} {number + 1}"
    return Item(id=str(number + 1), title=title, categories=words, seller=f"shop {seller + 1}")


def _ids(numbers: Ints) -> list[str]:
    return list(map(str, (numbers + 1).tolist()))
