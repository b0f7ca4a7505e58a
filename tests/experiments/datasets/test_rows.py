"""What becomes of awkward rows, items and users."""

import pytest

from harp.experiments.datasets.dataset import Dataset
from tests.experiments.datasets.samples import SECOND, load, load_text, rows, write


def test_a_repeated_pair_counts_once_at_its_first_time(tmp_path):
    dataset = load_text(tmp_path, "user,item,time,rating\na,x,9,5\na,x,2,1\na,y,3,4\na,y,3,2")
    assert rows(dataset, "item", "time", "rating") == [("x", 2 * SECOND, 1), ("y", 3 * SECOND, 4)]
    assert dataset.about.skipped == {"repeats a user and item": 2}
    assert dataset.about.first_skipped == {"repeats a user and item": "log.csv, line 2"}


def test_with_no_time_the_order_of_the_file_is_the_time(tmp_path):
    dataset = load_text(tmp_path, "user,item\na,z\na,b\na,z")
    assert rows(dataset, "item", "time") == [("z", 0), ("b", 1)]
    assert not dataset.about.timed


def test_a_dash_loses_a_rating_but_without_a_time_the_row_is_skipped(tmp_path):
    dataset = load_text(tmp_path, "user,item,time,rating\na,x,1,-\na,y,-,4\na,z,3,2\nb,z,4,5")
    assert rows(dataset, "item", "rating") == [("x", None), ("z", 2), ("z", 5)]
    assert dataset.about.first_skipped == {"no readable time": "log.csv, line 3"}
    assert "line 2" in dataset.about.notes[0]


def test_broken_rows_are_counted_and_named_by_their_real_line(tmp_path):
    dataset = load_text(tmp_path, 'Title\nuser,item,review\na,x,"1\n2"\nb,y,3,4\nTotal\nc,z')
    assert rows(dataset, "user") == [("a",), ("c",)]
    assert dataset.about.first_skipped == {
        "more cells than the header has": "log.csv, line 5",
        "no user or no item": "log.csv, line 6",
    }


@pytest.mark.parametrize(
    ("given", "settings", "expected"),
    [
        (["10", "5"], {}, [5, 2.5]),
        (["80", "30"], {}, [4, 1.5]),
        (["1", "0"], {}, [5, 0]),
        (["4", "2"], {"rating_scale": 4}, [5, 2.5]),
        (["4 stars", "3/5"], {}, [4, 3]),
        (["5", "5"], {}, [None, None]),
        (["2500", "3"], {}, [None, None]),
        (["4", "2"] * 100 + ["44"], {}, [4, 2] * 100 + [None]),
    ],
)
def test_ratings_are_out_of_five(tmp_path, given, settings, expected):
    lines = [f"a,{item},{rating}" for item, rating in enumerate(given)]
    dataset = load_text(tmp_path, "\n".join(["user,item,rating", *lines]), **settings)
    assert [rating for (rating,) in rows(dataset, "rating")] == expected


def test_an_item_table_gives_text_but_nothing_counted_from_interactions(tmp_path):
    items = (
        "id,Name,Genres,Description,Author,Year,also_bought,avg_rating,sales_rank\n"
        "x,Emma,Romance|Classics,\"['<b>Wit</b> &amp; tea', '']\",Austen,1815,y,good,top\n"
        "x,Second listing,,,,,,,\n"
    )
    dataset = load(write(tmp_path, {"log.csv": "user,item\na,x\na,y", "shelf.csv": items}))
    assert dataset.items["x"].model_dump(exclude_defaults=True) == {
        "id": "x",
        "title": "Emma",
        "description": "Wit & tea",
        "categories": ("Romance", "Classics"),
        "attributes": {"author": ("Austen",), "year": ("1815",)},
    }
    assert rows(dataset, "item") == [("x",), ("y",)]
    assert dataset.about.skipped == {"repeats a listed item": 1}


def test_a_column_describes_the_item_only_if_it_is_the_same_in_each_row(tmp_path):
    dataset = load_text(tmp_path, "user,item,title,genre\na,x,Loved it,Jazz\nb,x,Awful,Jazz")
    assert (dataset.items["x"].title, dataset.items["x"].categories) == ("", ("Jazz",))


def test_a_dataset_survives_its_stored_form(tmp_path):
    dataset = load_text(tmp_path, "user,item,genre,instruction\n007,x,Jazz,Swing\nNA,x,Jazz,")
    restored = Dataset.from_parts(dataset.to_parts())
    assert restored.users["007"].instruction == "Swing"
    assert (rows(restored), restored.digest) == (rows(dataset), dataset.digest)


def test_a_row_that_spells_the_columns_positions_is_data(tmp_path):
    dataset = load_text(tmp_path, "7,8,5\n1,2,5\n8,4,3", columns={"user": 1, "item": 2})
    assert rows(dataset, "user", "item") == [("7", "8"), ("1", "2"), ("8", "4")]


@pytest.mark.parametrize(("name", "kept"), [("log.csv", 4), ("shop.inter", 2)])
def test_of_a_pair_repeated_at_one_time_only_a_published_file_keeps_the_first(tmp_path, name, kept):
    dataset = load_text(tmp_path, "user,item,time,rating\na,x,3,2\na,x,3,4", name)
    assert rows(dataset, "rating") == [(kept,)]
