"""Ids that stand for nobody, cells that hold many rows, and titles among the interactions."""

import json
from pathlib import Path

import pandas as pd
import pytest

from harp.experiments import known_interactions, load_dataset, run
from harp.protocols import InputError
from tests.experiments.datasets.samples import (
    choices,
    framed,
    last_choices,
    load,
    load_text,
    rows,
    said,
    targets,
    write,
)
from tests.support.command import harp

LOG = choices(users=12, each=5)
LAST = last_choices(LOG)
TIMED = LOG.rename(columns={"step": "time"})


def with_user(name, count, frame=TIMED):
    more = pd.DataFrame({"user": name, "item": range(count), "time": range(count)})
    return pd.concat([frame.astype({"user": str}), more])


@pytest.mark.parametrize("name", ["NA", "(not set)", "Gast", "匿名", "0", "-1"])
def test_a_placeholder_is_not_a_person(name):
    frame = with_user(name, 40).assign(session_id=lambda f: f["user"] + f["time"].astype(str))
    dataset = framed(frame)
    assert dataset.about.skipped == {"a user id that stands for nobody": 40}
    assert "data.columns.user='session_id'" in dataset.about.warnings[0]
    assert (name,) in rows(framed(frame, anonymous=[]), "user")


@pytest.mark.parametrize(("name", "count"), [("0", 6), ("pat", 6), ("NA", 6), ("77", 40)])
def test_an_odd_or_busy_user_is_a_person(name, count):
    assert not framed(with_user(name, count)).about.skipped


def test_among_names_only_a_crowd_is_nobody():
    named = TIMED.assign(user=TIMED["user"].map(lambda n: "abcdefghijklm"[n] * 3))
    assert not framed(with_user("Na", 5, named)).about.skipped
    assert framed(with_user("guest", 40, named)).about.skipped


def test_a_crowd_under_an_ordinary_id_is_named():
    assert "data.anonymous='77'" in framed(with_user("77", 60)).about.warnings[0]
    assert ("77",) not in rows(framed(with_user("77", 60), anonymous=77), "user")


def test_placeholders_and_fees_among_items():
    more = pd.DataFrame({"user": range(1, 13), "item": ["NULL"] * 10 + ["POST"] * 2, "time": 9})
    frame = pd.concat([TIMED, more]).assign(title=lambda f: "Thing " + f["item"].astype(str))
    assert framed(frame).about.skipped == {"an item id that stands for nothing": 10}
    assert "'POST'" in said(framed(frame)) and "data.exclude_items" in said(framed(frame))
    dataset = framed(frame, exclude_items="POST")
    assert targets(dataset) == LAST
    assert "POST" not in dataset.items
    assert dataset.about.skipped["removed by data.exclude_items"] == 2
    assert run(dataset, {"data.exclude_items": "POST"}, preset="random").summary.users == 12
    assert "'FEE'" in said(framed(frame, exclude_items="POST,FEE"))
    with pytest.raises(InputError, match="Did you mean 'POST'"):
        framed(frame, exclude_items="POSTS")


HISTORIES = {user: own.astype(str).tolist() for user, own in LOG.groupby("user")["item"]}


@pytest.mark.parametrize(
    ("name", "spell"),
    [("item_id_list", " ".join), ("history_item_id", json.dumps), ("vorher", "|".join)],
)
def test_the_items_before_each_one_are_interactions_too(name, spell):
    made = [(u, spell(own[:at]), own[at]) for u, own in HISTORIES.items() for at in range(1, 5)]
    dataset = framed(pd.DataFrame(made, columns=["user", name, "item"]))
    in_order = dataset.interactions.sort_values("time").groupby("user")["item"].agg(list)
    assert in_order.to_dict() == {str(user): own for user, own in HISTORIES.items()}
    assert not dataset.about.skipped and not dataset.about.warnings


def test_histories_with_a_split_a_time_and_ratings(tmp_path):
    header = "user_id:token\titem_id_list:token_seq\trating_list:float_seq\titem_id:token\t"
    header += "rating:float\ttimestamp:float\n"
    files = {
        "shop.train.inter": header + "1\t7 3\t1 2\t9\t3\t1700000005\n",
        "shop.test.inter": header + "1\t7 3 9 4\t1 2 3 4\t5\t5\t1700000009\n",
    }
    dataset = load(write(tmp_path, files))
    known = known_interactions(dataset)
    assert known[["item", "rating"]].to_numpy().tolist() == [["7", 1], ["3", 2], ["9", 3], ["4", 4]]
    assert rows(dataset, "item", "split")[-1] == ("5", "test")


def test_a_list_of_negatives_is_no_history():
    assert len(framed(TIMED.assign(negative_items="1 2 3")).interactions) == len(TIMED)


def events(own, item="aid"):
    return [{item: each, "ts": 1_700_000_000 + at} for at, each in enumerate(own)]


NESTED = {
    "sessions": [{"session": u, "events": events(own)} for u, own in HISTORIES.items()],
    "ids": [
        {"id": 1, "customer_id": u, "lines": events(own, "id")} for u, own in HISTORIES.items()
    ],
    "items": [{"user": u, "items": events(own, "sku")[::-1]} for u, own in HISTORIES.items()],
    "objects": [
        {"user": {"id": u}, "item": {"id": i}, "time": t} for u, i, t in TIMED.to_numpy().tolist()
    ],
}


@pytest.mark.parametrize("layout", NESTED)
def test_nested_events_get_a_row_each(tmp_path, layout):
    records = NESTED[layout]
    frame = pd.DataFrame(records)
    saved = ["\n".join(map(json.dumps, records)), json.dumps(records), frame.to_parquet()]
    for dataset in (*(load_text(tmp_path, content) for content in saved), framed(frame)):
        assert (len(dataset.interactions), targets(dataset)) == (60, LAST)


@pytest.mark.parametrize("name", ["title", "Description", "Bezeichnung"])
def test_an_items_title_is_what_its_rows_most_often_say(name):
    frame = TIMED.assign(**{name: "Egg Timer " + TIMED["item"].astype(str)}, land="Köln")
    commonest = frame["item"].mode()[0]
    odd = frame.index[frame["item"] == commonest][:3]
    frame.loc[odd, name] = ["damaged", f"Egg\xa0Timer  {commonest}", ""]
    titles = {id: (item.title, item.description) for id, item in framed(frame).items.items()}
    assert titles == {str(item): (f"Egg Timer {item}", "") for item in TIMED["item"]}


def test_a_description_that_is_named_as_the_title_is_one():
    frame = pd.DataFrame({"user": "a", "item": [1, 2], "Description": ["Mug", "Jug"]})
    assert framed(frame, columns={"title": "Description"}).items["2"].title == "Jug"


def test_what_users_write_is_no_title():
    assert not framed(TIMED.assign(meinung=[f"Sehr gut {n}" for n in range(60)])).items


def test_known_ids_are_no_formulas_and_come_back_as_they_were():
    frame = TIMED.astype(str).replace({"user": {"1": "-2Bs"}, "item": {"1": "=cmd()", "2": "@x"}})
    frame.to_csv("log.csv", index=False)
    harp("data", "log.csv", "--known", "known.csv")
    cells = [cell for line in Path("known.csv").read_text().split() for cell in line.split(",")]
    assert {"'=cmd()", "'@x", "'-2Bs"} <= set(cells)
    assert not [cell for cell in cells if cell.startswith(("=", "@", "-", "+"))]
    expected = known_interactions("log.csv")[["user", "item"]].to_numpy().tolist()
    assert rows(load_dataset("known.csv"), "user", "item") == list(map(tuple, expected))
