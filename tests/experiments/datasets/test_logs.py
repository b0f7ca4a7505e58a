"""Logs as people have them: not every row is a choice, and not every column has a usual name."""

import shlex
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harp.experiments import from_frames, load_dataset
from harp.experiments.api.settings import resolve
from harp.experiments.cli.options import overrides
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.runner.populate import populate
from harp.protocols import Address, InputError
from tests.experiments.datasets.samples import SECOND, load, load_text, rows, write


def log(column, *cells):
    lines = (f"a,{item},{cell}" for item, cell in zip("wxyz", cells, strict=False))
    return "\n".join([f"user,item,{column}", *lines])


def items(frame):
    return "" if frame is None else "".join(frame["item"])


@pytest.mark.parametrize(
    ("content", "settings", "chosen", "shown"),
    [
        (log("label", 1, 0, 1), {}, "wy", "x"),
        (log("label", "1.0e+00", "0.0e+00"), {}, "w", "x"),
        (log("Is Clicked", "TRUE", "FALSE", "FALSE"), {}, "w", "xy"),
        (log("event_type", "impression", "click", "purchase", "refund"), {}, "xy", "w"),
        (log("action", "view", "cart", "buy"), {"positive": "cart,buy"}, "xy", "w"),
        (log("Quantity", 2, -1, "(3)", 1), {}, "wz", ""),
    ],
)
def test_what_was_shown_and_not_chosen_is_an_exposure(tmp_path, content, settings, chosen, shown):
    dataset = load_text(tmp_path, content, **settings)
    stored = Dataset.from_parts(dataset.to_parts())
    assert (items(stored.interactions), items(stored.exposures)) == (chosen, shown)
    assert stored.digest == dataset.digest


@pytest.mark.parametrize("name", ["time_ms", "utcTimestamp", "last_watch_dt", "read_at", "tstamp"])
def test_a_time_is_known_by_its_values(tmp_path, name):
    dataset = load_text(tmp_path, log(name, 1700000002000, 1700000001000))
    assert rows(dataset, "time") == [(1700000002 * SECOND,), (1700000001 * SECOND,)]


@pytest.mark.parametrize(
    ("name", "cells", "part"),
    [
        ("step", (3, 1, 2), "time"),
        ("bought", (1, 0, 1), "label"),
        ("fold", (1, 2, 3), "split"),
        ("my_grade", (4, 2, 5), "rating"),
    ],
)
def test_an_unused_column_that_may_matter_is_named_with_its_setting(tmp_path, name, cells, part):
    about = load_text(tmp_path, log(name, *cells)).about
    assert about.unused == (name,)
    assert f"data.columns.{part}='{name}'" in about.warnings[0]


@pytest.mark.parametrize(
    ("cells", "settings", "expected", "said"),
    [
        ((10, 0, 8), {}, [5, 0, 4], "data.unrated=0"),
        ((10, 0, 8), {"unrated": 0}, [5, None, 4], "out of 10"),
        ((10, -1, 8), {}, [5, None, 4], "no rating"),
        ((2, 0, 1), {}, [2, 0, 1], "data.rating_scale=2"),
        ((-1, 0, 1), {}, [0, 2.5, 5], "from -1 to 1"),
        ((-10, 5, 10), {}, [0, 3.75, 5], "from -10 to 10"),
    ],
)
def test_rating_codes_and_scales(tmp_path, cells, settings, expected, said):
    dataset = load_text(tmp_path, log("rating", *cells), **settings)
    assert [rating for (rating,) in rows(dataset, "rating")] == expected
    assert said in " ".join(dataset.about.notes)


def test_names_that_begin_as_the_id_does(tmp_path):
    files = {
        "ratings.csv": "User_Id,Place_Id,Place_Ratings\n1,7,4\n2,7,5",
        "places.csv": ",Place_Id,Place_Name,operating_system,age_rating,video_format\n"
        "0,7,Quay,Linux,Teen,DVD",
    }
    dataset = load(write(tmp_path, files))
    assert rows(dataset, "rating") == [(4,), (5,)]
    assert (dataset.items["7"].title, dataset.items["7"].description) == ("Quay", "")
    assert list(dataset.items["7"].attributes.values()) == [("Linux",), ("Teen",), ("DVD",)]


def test_a_quote_in_a_tab_separated_title_swallows_nothing(tmp_path):
    listing = 'item\ttitle\n1\t"Open\n2\tPlain\n3\tVinyl 12"'
    dataset = load(write(tmp_path, {"log.tsv": "user\titem\na\t1", "items.tsv": listing}))
    assert [item.title for item in dataset.items.values()] == ['"Open', "Plain", 'Vinyl 12"']


def test_ids_as_numpy_saves_them(tmp_path):
    content = "# user_id,item_id\n1.000000000000000000e+00,2.500000000000000000e+01"
    assert rows(load_text(tmp_path, content), "user", "item") == [("1", "25")]


def test_items_that_share_a_title_are_told_apart(tmp_path):
    dataset = load_text(tmp_path, log("title,genre", "Acme,", "Acme,", "Acme,Golf", "Bolt,Golf"))
    titles = sorted(item.title for item in dataset.items.values())
    assert titles == ["Acme #1", "Acme #2", "Acme: Golf", "Bolt"]
    assert "only 2 titles" in dataset.about.warnings[0]


@pytest.mark.parametrize("content", ["0 7 8 9\n1 8 5\n2 9\n", "0,7,8,9\r\n1,8,5,\r\n2,9,,\r\n"])
def test_a_list_on_each_line(tmp_path, content):
    found = rows(load_text(tmp_path, content, "train.txt"), "user", "item")
    assert ["".join(row) for row in found] == ["07", "08", "09", "18", "15", "29"]


def test_mind(tmp_path):
    files = {
        "behaviors.tsv": "n/a\tU1\t11/13/2019 9:00:00 AM\tN1 N2\tN3-1 N4-0\n"
        "2\tU1\t11/13/2019 1:00:00 PM\tN1 N2\tN4-0 N5-1 N6-0\n",
        "news.tsv": 'N1\tsports\tgolf\t"Fore" he said\tA round.\tpage\t[]\t[]\n',
    }
    dataset = load(write(tmp_path, files))
    assert items(dataset.interactions.sort_values("time")) == "N1N2N3N5"
    assert items(dataset.exposures) == "N4N4N6"
    assert dataset.candidates.groupby("list")["item"].sum().tolist() == ["N3N4", "N4N5N6"]
    assert dataset.items["N1"].title == '"Fore" he said'


def test_shards_are_read_in_the_order_of_their_numbers(tmp_path):
    files = {f"day{day}.csv": f"user,item\na,{day}" for day in (1, 2, 10)}
    assert rows(load(write(tmp_path, files)), "item") == [("1",), ("2",), ("10",)]


def test_a_split_as_files_or_as_a_column(tmp_path):
    parts = {"train": "w", "valid": "x", "test": "y"}
    files = {f"f/{part}.csv": f"user,item\na,{item}" for part, item in parts.items()}
    as_files = load(write(tmp_path, files) / "f")
    as_column = load_text(tmp_path, log("Set", "Train", "val", "TEST"))
    assert rows(as_files, "split", "item") == rows(as_column, "split", "item") == [*parts.items()]


def test_a_test_pair_that_is_also_in_train_is_a_counted_skip(tmp_path):
    dataset = load_text(tmp_path, "user,item,split\na,x,test\na,x,train\na,y,test")
    assert rows(dataset, "item", "split") == [("x", "train"), ("y", "test")]
    assert dataset.about.first_skipped == {"a test pair that is also in train": "log.csv, line 2"}


def test_a_list_with_an_unknown_item_is_a_counted_skip(tmp_path):
    lists = "user,candidates\na,w x\nb,w q"
    dataset = load(write(tmp_path, {"log.csv": log("n", 1, 1), "candidates.csv": lists}))
    assert items(dataset.candidates) == "wx"
    assert dataset.about.skipped == {"a candidate list with an unknown item": 1}


@pytest.mark.parametrize(
    "lists",
    [
        "user,item\na,w\na,x",
        "user,c1,c2\na,w,x",
        'user,target,negatives\na,w,"[x]"',
        '{"user": "a", "candidates": ["w", "x"]}',
    ],
)
def test_the_layouts_of_candidates(tmp_path, lists):
    dataset = load(write(tmp_path, {"log.csv": log("n", 1, 1), "candidates.txt": lists}))
    assert (items(dataset.candidates), dataset.candidates["list"].nunique()) == ("wx", 1)


@pytest.mark.parametrize(("test", "said"), [("", "has no rows"), ("a,w", "also in train")])
def test_a_split_with_nothing_to_test_is_refused(tmp_path, test, said):
    with pytest.raises(InputError, match=said):
        load(write(tmp_path, {"train.csv": "user,item\na,w", "test.csv": f"user,item\n{test}"}))


@pytest.mark.parametrize(("title", "encoding"), [("中文书名", "gbk"), ("Война и мир", "cp1251")])
@pytest.mark.parametrize("end", ["", "\n"])
def test_another_encoding_points_to_its_setting(tmp_path, title, encoding, end):
    content = (log("title", *[f"{title}{n}" for n in range(4)]) + end).encode(encoding)
    assert "data.encoding" in load_text(tmp_path, content).about.warnings[0]
    assert load_text(tmp_path, content, encoding=encoding).items["w"].title == f"{title}0"


def one_of(*cells):
    return st.sampled_from(cells)


@given(
    st.lists(
        st.tuples(
            one_of("a", "b", ""),
            one_of("x", "y", "z", "1", ""),
            one_of("1700000000", "1700000001", "1700000002", "-"),
            one_of("1", "1", "0"),
            one_of("1", "2", "-1"),
            one_of("train", "train", "valid", "test"),
            one_of("4", "-1", "", "4,extra"),
        ),
        max_size=25,
    ),
    st.integers(1, 3),
)
def test_every_row_is_read_skipped_or_a_repeat(tmp_path_factory, drawn, shards):
    names = ["user", "item", "time", "label", "quantity", "split", "rating"]
    sound = [("c", str(at), "1700000000", "1", "1", "train", "5") for at in range(30)]
    sound.append(("c", "last", "1700000009", "1", "1", "test", "4"))
    table = pd.Series([",".join(row) for row in [*sound, *drawn]])
    files = {f"log{n}.csv": "\n".join([",".join(names), *table[n::shards]]) for n in range(shards)}
    dataset = load(write(tmp_path_factory.mktemp("rows"), files))
    assert len(dataset.interactions) + sum(dataset.about.skipped.values()) == len(table)


def test_a_word_that_is_no_part_of_a_split_is_named(tmp_path):
    with pytest.raises(InputError, match="line 3: 'tset' in 'part' is not train"):
        load_text(tmp_path, log("part", "train", "tset"), columns={"split": "part"})


def test_an_exposure_of_the_test_split_reaches_no_agent_however_early_it_came():
    made = [("a", "held", 0, 0, "test"), ("a", "passed", 0, 0, "train"), ("a", "t", 0, 1, "test")]
    made += [(user, f"{user}{at}", at, 1, "train") for user in "abcd" for at in range(1, 6)]
    dataset = from_frames(pd.DataFrame(made, columns=["user", "item", "time", "label", "split"]))
    stored = Dataset.from_parts(dataset.to_parts())
    world = populate(stored, resolve({"candidates": 3})).world
    assert world.user(Address.user("a")).passed_over == (world.card(Address.item("passed")),)
    assert len(stored.exposures) == 2


@pytest.mark.parametrize(
    ("column", "cells", "chosen", "splits"),
    [
        ("is_return", (0, 1, 0), "wy", None),
        ("Cancelled", ("no", "no", "yes"), "wx", None),
        ("Refunded", ("FALSE", "TRUE", "FALSE"), "wy", None),
        ("liked", (0, 1, 1), "xy", None),
        ("x_label", (0, 0, 1, 2), "wxyz", ["train", "train", "valid", "test"]),
    ],
)
def test_the_setting_that_a_warning_names_reads_it_rightly(column, cells, chosen, splits):
    Path("log.csv").write_text(log(column, *cells))
    (warning,) = load_dataset("log.csv").about.warnings
    words = shlex.split(warning.partition("To use it: ")[2].removesuffix("."))
    found = load_dataset("log.csv", resolve(overrides(words[1::2])).data).interactions
    assert (items(found), found["split"].tolist() if splits else None) == (chosen, splits)


@pytest.mark.parametrize(
    ("table", "listed", "skipped"),
    [
        ("```csv\nitem,title\nw,W\nx,\n```\n\n", ["w", "x"], 0),
        ("item,title\nw,W\nitem,title\nx,X\n", ["w", "x"], 0),
        ("item,title\nw,W\nx,X\n\n(2 rows)\nExported in May\n", ["w", "x"], 2),
        ("item,title\nw,W\nx,\nTotal\n", ["w", "x"], 1),
        ("item,title,price\nw,W,2\nx,X,3\n\nGrand Total:,2,5.00\n", ["w", "x"], 1),
        ("item,title\n1,W\n2,\nConfidential\n", ["1", "2"], 1),
        ("item,title\nw,W\ntotal,Total Recall\n", ["w", "total"], 0),
        ("item,title\nw w,W\nx x,\n", ["w w", "x x"], 0),
    ],
)
def test_what_surrounds_a_table_is_no_item(table, listed, skipped):
    Path("items.csv").write_text(table)
    Path("interactions.csv").write_text(f"```\n{log('time', 1, 2)}\n```")
    dataset = load_dataset(".")
    assert (list(dataset.items), sum(dataset.about.skipped.values())) == (listed, skipped)
