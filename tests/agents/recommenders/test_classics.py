"""The classics against their textbook forms, in dense NumPy, and on a large catalogue."""

import math
import tracemalloc

import numpy as np
import pytest

from harp.agents.domains import load_domain
from harp.agents.recommenders.bm25 import Bm25
from harp.agents.recommenders.classics import Ease, ItemKnn
from harp.agents.recommenders.model import model_in
from harp.experiments import run
from harp.graph.world import GraphWorld
from harp.protocols import Address, Interaction, Item
from harp.protocols.errors import Unavailable
from tests.support.data import write_movielens


def world_of(edges, titles):
    listings = {str(item): Item(id=str(item), title=title) for item, title in enumerate(titles)}
    world = GraphWorld(listings, load_domain("movies", ()), seed=0)
    world.join((Interaction(Address.user(str(u)), Address.item(str(i))) for u, i in edges), 0)
    return world


def scores_of(artifact, world, user, items, instruction=""):
    model, items = model_in(artifact).for_request(instruction), map(Address.item, map(str, items))
    return model.score(world.view, [Address.user(str(user))], list(items))[0].tolist()


def textbook_itemknn(table):
    lengths = np.maximum(np.linalg.norm(table, axis=0), 1)
    return table @ (table.T @ table / np.outer(lengths, lengths))


def textbook_ease(table, penalty=250):
    inverse = np.linalg.inv(table.T @ table + penalty * np.eye(table.shape[1]))
    weights = -inverse / np.diag(inverse)
    np.fill_diagonal(weights, 0)
    return table @ weights


@pytest.mark.parametrize("shape", [(12, 40), (40, 12), (520, 530)], ids=str)
@pytest.mark.parametrize(
    ("fitter", "textbook"),
    [(ItemKnn(), textbook_itemknn), (Ease(penalty=3), lambda table: textbook_ease(table, 3))],
    ids=["itemknn", "ease"],
)
def test_scores_are_the_textbook_ones(fitter, textbook, shape):
    table = (np.random.default_rng(1).random(shape) < 4 / min(shape)).astype(float)
    table[:, 5] = 0
    world = world_of(np.argwhere(table), [""] * shape[1])
    artifact, expected = fitter.fit(world, []), textbook(table)
    for user in range(12):
        unseen = np.flatnonzero(table[user] == 0)
        found = scores_of(artifact, world, user, unseen)
        assert found == pytest.approx(expected[user, unseen], abs=1e-7)


@pytest.mark.parametrize(
    ("preset", "textbook"),
    [
        ("itemknn", textbook_itemknn),
        ("ease", textbook_ease),
        ("popularity", lambda table: np.ones_like(table) * np.maximum(table.sum(axis=0), 1)),
        ("random", np.zeros_like),
    ],
)
def test_a_run_ranks_as_the_textbook_does_with_ties_left_shuffled(tmp_path, preset, textbook):
    cases = list(run(write_movielens(tmp_path, users=24), preset=preset).export())
    table = np.zeros((24, 120))
    for row, case in enumerate(cases):
        table[row, list(map(int, case["history"]))] = 1
    for case, scores in zip(cases, textbook(table).round(12), strict=True):
        assert case["ranking"] == sorted(case["candidates"], key=lambda item: -scores[int(item)])


def test_bm25_by_hand():
    world = world_of([(0, 0)], ["comet", "comet anchor", "meadow", "anchor meadow signal"])
    found = scores_of(Bm25().fit(world, []), world, 0, [1, 2, 3], instruction="signal")

    def weight(spread, length):
        # A title counts twice, so each term occurs 2 times, and the mean length is 3.5.
        idf = math.log(1 + (4 - spread + 0.5) / (spread + 0.5))
        return idf * 2 * 2.2 / (2 + 1.2 * (0.25 + 0.75 * length / 3.5))

    assert found == pytest.approx([weight(2, 4), 0, weight(1, 6)], rel=1e-6)


def test_bm25_ties_items_that_have_no_text():
    world = world_of([(0, 0)], ["", "", ""])
    assert scores_of(Bm25().fit(world, []), world, 0, [1, 2], instruction="comet") == [0, 0]


@pytest.fixture(scope="module")
def large():
    """Each of 1,000 users has 30 items of its own, and item 0. One item in ten has a title."""
    edges = [*((item // 30, item) for item in range(30_000)), *((u, 0) for u in range(1000))]
    return world_of(edges, (f"w{item % 5000}" * (item % 10 == 5) for item in range(30_000)))


@pytest.mark.parametrize("fitter", [ItemKnn(), Ease(), Bm25()], ids=["itemknn", "ease", "bm25"])
def test_30_000_items_take_little_memory(large, fitter):
    tracemalloc.start()
    try:
        scores = scores_of(fitter.fit(large, []), large, 1, [5055])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # Users by items would take 240 MB, and items by items 7 GB.
    assert peak < 60e6
    assert scores[0] > 0


def test_ease_refuses_a_matrix_that_is_too_large():
    world = world_of(((each, each) for each in range(12_001)), [])
    with pytest.raises(Unavailable, match=r"12,001 by 12,001, which takes 1\.1 GiB.*fit\.largest"):
        Ease().fit(world, [])
