import random

import networkx as nx
import pandas as pd
import pytest

from harp.experiments.datasets.loading import from_frames
from harp.experiments.datasets.user_lists import read_user_ids
from harp.protocols import InputError
from tests.experiments.datasets.samples import load, load_text, rows, write

LOG = """user,item,time,rating,review,title,genre
ann,x,1,5,,Emma,Romance
ann,y,2,2,Dune has great worms,Dune,Sci-Fi
bob,y,1,1,Too long,Dune,Sci-Fi
"""


@pytest.fixture(scope="module")
def crowd():
    draw = random.Random(1).randrange
    pairs = [(f"u{draw(60)}", f"i{draw(60)}") for _ in range(260)]
    return from_frames(pd.DataFrame(pairs, columns=["user", "item"]))


def test_the_k_core_is_that_of_networkx(crowd):
    core = nx.k_core(nx.Graph(rows(crowd, "user", "item")), 3)
    prepared = load(crowd, k_core=3)
    assert set(map(frozenset, rows(prepared, "user", "item"))) == set(map(frozenset, core.edges))
    assert set(prepared.removed_users) == set(crowd.interactions["user"]) - set(core)
    assert "data.k_core=3" in next(iter(prepared.removed_users.values()))


def test_a_sample_depends_on_the_seed_and_not_on_the_order(crowd):
    def drawn(dataset, seed):
        return set(load(dataset, seed, sample_users=10).interactions["user"])

    backwards = from_frames(crowd.interactions[::-1])
    assert len(drawn(crowd, 1)) == 10
    assert drawn(crowd, 1) == drawn(backwards, 1) != drawn(crowd, 2)


def test_a_minimum_rating_says_whom_it_removed(tmp_path):
    dataset = load_text(tmp_path, LOG, min_rating=2)
    assert rows(dataset, "user", "item") == [("ann", "x"), ("ann", "y")]
    assert dataset.removed_users == {"bob": "data.min_rating=2: all their ratings are below 2"}
    assert dataset.about.skipped == {"removed by data.min_rating=2": 1}


def test_a_filter_that_leaves_nothing_is_named(crowd):
    with pytest.raises(InputError, match=r"data\.k_core=50 leaves no"):
        load(crowd, k_core=50)
    with pytest.raises(InputError, match="needs ratings"):
        load(crowd, min_rating=4)


@pytest.mark.parametrize(
    "content",
    [
        "007\r\n\r\n12\r\n",
        "007, 12",
        "User ID\n007\n12".encode("utf-16"),
        "name,user_id\nBond,007\nPat,12",
        '{"seed": 1, "user_ids": ["007", 12]}',
        '[\n "007",\n 12\n]',
        '{"user": "007"}\n{"user": 12}',
    ],
)
def test_a_file_of_user_ids(tmp_path, content):
    assert read_user_ids(write(tmp_path, {"ids": content}) / "ids") == ["007", "12"]


def test_keeping_users_reports_those_not_found(tmp_path):
    ids = str(write(tmp_path, {"ids": "ann\nbob"}) / "ids")
    dataset = load_text(tmp_path, LOG, keep_users=ids, min_rating=2)
    assert "'bob' (data.min_rating=2" in dataset.about.notes[-1]


def test_made_instructions_describe_the_last_item_and_say_so(tmp_path):
    assert load_text(tmp_path, LOG).users == {}
    by_item = load_text(tmp_path, LOG, make_instructions="item")
    assert by_item.users["ann"].instruction.endswith(": sci-fi.")
    assert by_item.about.instructions_from == "the held-out item"
    by_review = load_text(tmp_path, LOG, make_instructions="review")
    assert by_review.users["ann"].instruction.endswith(": it has great worms")
    assert by_review.about.instructions_from == "the held-out review"
