"""Logs that a plain reading gets wrong. Each is read rightly, or warned of."""

import json

import numpy as np
import pandas as pd
import pytest

from harp.protocols import InputError
from tests.experiments.datasets.samples import (
    choices,
    framed,
    last_choices,
    load,
    load_text,
    said,
    targets,
    write,
)

STEPS = choices(users=30, each=6).sample(frac=1, random_state=0, ignore_index=True)
LAST = last_choices(STEPS)
USER, ITEM, STEP = (STEPS[name] for name in ("user", "item", "step"))
PAIRS = STEPS[["user", "item"]]
IN_ORDER = STEPS.sort_values(["user", "step"], ignore_index=True).drop(columns="step")
RANDOM = pd.Series(np.random.default_rng(0).integers(1, 20, len(STEPS)))


def after(days):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")


WHEN = after(USER + 23 * STEP)
DATED = PAIRS.assign(date=WHEN)
NUMBER = WHEN.rank(method="first").astype(int)
ORDER, ORDERED = USER * 10 + STEP // 2, after(USER + 23 * (STEP // 2))


def warned(dataset):
    return " ".join(dataset.about.warnings)


def folder(path, **frames):
    return load(write(path, {f"{n}.csv": each.to_csv(index=False) for n, each in frames.items()}))


def times_of(dataset):
    return pd.to_datetime(dataset.interactions["time"]).tolist()


@pytest.mark.parametrize("fixed", [after(USER), after(ITEM), "2025-01-01"])
@pytest.mark.parametrize("real", ["watched_on", "event_date"])
def test_a_time_that_never_changes_gives_way_unless_it_is_set(fixed, real):
    frame = PAIRS.assign(created_at=fixed, **{real: WHEN})
    dataset = framed(frame)
    assert targets(dataset) == LAST
    assert "data.columns.time='created_at'" in warned(dataset)
    assert framed(frame, columns={"time": "created_at"}).about.columns["time"] == "created_at"


@pytest.mark.parametrize("id", ["id", "order_id"])
@pytest.mark.parametrize("time", ["order_date", "created_at"])
@pytest.mark.parametrize("imported", [{}, {"created_at": "2025-01-01"}])
def test_lines_take_the_time_of_their_order(tmp_path, id, time, imported):
    orders = pd.DataFrame({id: ORDER, "user_id": USER, time: ORDERED}).drop_duplicates()
    lines = pd.DataFrame({"id": NUMBER, "order_id": ORDER, "product_id": ITEM, **imported})
    dataset = folder(tmp_path, orders=orders, order_items=lines)
    assert times_of(dataset) == ORDERED.tolist()
    assert bool(dataset.about.warnings) == bool(imported)


@pytest.mark.parametrize(
    "spelled",
    [
        *map(WHEN.dt.strftime, ("%d%m%Y", "%m%d%Y", "%y-%m-%d", "%y/%m/%d %H:%M", "%Y年%m月%d日")),
        WHEN.dt.strftime("%d%m%Y").astype(int),
        WHEN.dt.strftime("%a %b %d %Y 01:00:00 GMT+0100 (Central European Standard Time)"),
        WHEN.dt.strftime("%d-%b-%y 12.00.00.000000 AM").str.upper(),
        WHEN.dt.strftime("%Y-%m-%d 02:00:00 CEST"),
        WHEN.map(lambda time: {"$date": time.isoformat() + "Z"}),
        WHEN.map(lambda time: {"$date": {"$numberLong": str(time.value // 10**6)}}),
        WHEN.map(lambda time: {"_nanoseconds": 0, "_seconds": time.value // 10**9}),
        WHEN.dt.strftime("%d/%m/%Y").where(WHEN.dt.day > 12, WHEN.dt.strftime("%Y-%m-%d")),
    ],
    ids=lambda cells: str(cells[0]),
)
def test_spellings_of_a_date(spelled):
    dataset = framed(PAIRS.assign(date=spelled))
    assert times_of(dataset) == WHEN.tolist()
    assert not dataset.about.warnings


@pytest.mark.parametrize(
    "columns",
    [
        {"date": "2024." + (STEP + 6).astype(str)},
        {"date": STEP.map(lambda step: f"{(step + 8) % 12 + 1}.{2023 + (step + 8) // 12}")},
        {"period": "2024-W0" + (STEP + 1).astype(str)},
        {"year": WHEN.dt.year, "month": WHEN.dt.month, "day": WHEN.dt.day},
        {"order_id": "#" + (NUMBER + 950).astype(str)},
        {"invoice": "INV-2024-" + NUMBER.astype(str)},
        {"invoice": NUMBER.map(lambda n: f"{n % 100}/{2023 + n // 100}")},
    ],
)
def test_periods_and_numbers_give_the_order(columns):
    dataset = framed(PAIRS.assign(**columns))
    assert targets(dataset) == LAST
    assert not dataset.about.warnings


def test_dates_that_a_spreadsheet_swapped_are_swapped_back():
    cells = WHEN.dt.strftime("%d/%m/%Y").where(WHEN.dt.day > 12, WHEN.dt.strftime("%Y-%d-%m"))
    dataset = framed(PAIRS.assign(date=cells))
    assert times_of(dataset) == WHEN.tolist()
    assert "swapped back" in warned(dataset)


@pytest.mark.parametrize(
    ("spelling", "doubt"), [("%y-%m-%d", "year first or last"), ("%d%m%Y", "day or the month")]
)
def test_a_few_dates_settle_nothing(spelling, doubt):
    frame = PAIRS.assign(date=after(STEP).dt.strftime(spelling))
    with pytest.raises(InputError, match=doubt):
        framed(frame)
    assert targets(framed(frame, date_order="day-first")) == LAST


def test_daily_files_are_joined_by_their_dates(tmp_path):
    days = PAIRS.groupby(after(22 * STEP).dt.strftime("log-%d-%m-%Y"))
    assert targets(folder(tmp_path, **dict(list(days)))) == LAST


def test_an_orders_first_line_gives_the_rest_their_user_and_time():
    later = ORDER.duplicated()
    frame = pd.DataFrame({"user": USER.mask(later), "item": ITEM, "date": ORDERED.mask(later)})
    dataset = framed(frame.assign(order_id=ORDER))
    assert times_of(dataset) == ORDERED.tolist()
    assert dataset.interactions["user"].tolist() == USER.astype(str).tolist()
    # Everyone has a first order, so that number tells nothing.
    assert "90 of 180 rows" in warned(framed(frame.assign(order_number=STEP // 2)))


@pytest.mark.parametrize(("name", "mark"), [("sku", "|"), ("sku", ", "), ("product_ids", ";")])
def test_an_order_on_one_row_keeps_its_time_whole(name, mark):
    time = ORDERED + pd.Timedelta(hours=8)
    lists = ("p" + ITEM.astype(str)).groupby([USER, time.astype(str).rename("date")]).agg(mark.join)
    dataset = framed(lists.rename(name).reset_index())
    assert sorted(times_of(dataset)) == sorted(time)


def test_a_column_of_items_may_list_them_and_their_times():
    lists = DATED.astype(str).assign(date=WHEN.dt.strftime("%F %T")).groupby("user").agg("|".join)
    assert targets(framed(lists.rename(columns={"item": "items"}).reset_index())) == LAST


def test_the_item_may_lie_inside_an_object(tmp_path):
    records = [
        {"anonymousId": f"a{user}", "userId": user, "properties": {"product_id": item}, "ts": step}
        for user, item, step in STEPS.to_numpy().tolist()
    ]
    assert targets(load_text(tmp_path, "\n".join(map(json.dumps, records)))) == LAST


def test_a_lines_own_id_is_no_item():
    dataset = framed(DATED.rename(columns={"item": "product_id"}).assign(item_id=NUMBER))
    assert targets(dataset) == LAST
    assert "data.columns.item='item_id'" in warned(dataset)


def respelled(name, spelling):
    """A third of the cells."""
    cells = STEPS[name] + 1000
    return DATED.assign(**{name: cells.astype(str).mask(STEP % 3 == 0, cells.map(spelling.format))})


def test_a_whole_number_is_one_id_with_or_without_its_point():
    assert framed(respelled("item", "{}.0")).interactions["item"].nunique() == ITEM.nunique()


BY_MINUTES = PAIRS.assign(minutes=RANDOM).sort_values(["user", "minutes"])
WARNED = {
    "such as '001001' and '1001'": respelled("user", "{:06}"),
    "such as '1,001' and '1001'": respelled("user", "{:,}"),
    "30 of 60 ids": DATED.assign(user=np.where(STEP % 2, "u", "U") + USER.astype(str)),
    "data.columns.user='customer_id'": DATED.rename(columns={"user": "customer_id"}).assign(
        user_id=RANDOM % 3
    ),
    "data.columns.item='sku'": DATED.assign(item=STEP, sku=ITEM),
    "could also be 'ean'": DATED.rename(columns={"item": "ean"}).assign(store_id=RANDOM),
    "rename the column": DATED.assign(item=NUMBER.map(lambda n: f"p{n}|p{n + 500}")),
    "counts as one item": DATED.assign(item=ITEM.map(lambda n: f"{n % 8},{n // 8}")),
    "'day' is not used": IN_ORDER.assign(year=2024, month=STEP + 1, day=RANDOM % 7 + 1),
    "the item's own date": PAIRS.assign(created_at=after(ITEM), shop="a"),
    "30 of 180 rows have no readable time": DATED.assign(
        date=WHEN.astype(str).mask(STEP == 2, "02. Mär 2024")
    ),
    "is 0, or 1970, in 1 row": DATED.assign(date=WHEN.mask(NUMBER == 9, pd.Timestamp(0))),
    "data.columns.quantity='amount'": DATED.assign(amount=np.where(STEP == 5, -9.99, 9.99)),
    "'deleted_at' has a time": IN_ORDER.assign(deleted_at=WHEN.where(STEP == 5)),
    "'position' is not used": IN_ORDER.assign(position=RANDOM),
    "count back in time": PAIRS.assign(days_ago=9 - STEP),
    "go by 'minutes'": BY_MINUTES,
    "go by 'shelf'": BY_MINUTES.assign(shelf=(RANDOM + 64).map(chr)).drop(columns="minutes"),
}


@pytest.mark.parametrize("warning", WARNED)
def test_a_doubt_gets_a_warning(warning):
    assert warning in warned(framed(WARNED[warning]))


SOUND = {
    "an account of several users": DATED.assign(account_id=USER // 3),
    "variants of an item": DATED.assign(sku=ITEM * 10 + STEP % 2),
    "a key of two parts": DATED.assign(item=ITEM.astype(str) + np.where(STEP % 2, "|red", "|blue")),
    "the only other id": DATED.rename(columns={"item": "place_id"}).assign(price=ITEM + 0.5),
    "a temperature": DATED.assign(celsius=RANDOM - 5),
    "codes in both cases": DATED.assign(
        user=np.where(USER % 2, "aB", "Ab") + (USER // 2).astype(str)
    ),
    "a row's number": IN_ORDER.assign(id=range(len(STEPS))),
    "a few gaps": DATED.assign(date=WHEN.mask(NUMBER < 4)),
}


@pytest.mark.parametrize("log", SOUND)
def test_a_sound_log_gets_no_warning(log):
    dataset = framed(SOUND[log])
    assert not dataset.about.warnings
    assert "lists of items" not in said(dataset)
