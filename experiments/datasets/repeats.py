"""Rows whose user and item another row has too."""

from collections.abc import Mapping
from itertools import islice

import numpy as np
import pandas as pd

from harp.experiments.datasets.reviews import SetAside
from harp.experiments.datasets.tables.table import Mask, Table
from harp.experiments.datasets.values import BLANKS, Integers, texts
from harp.protocols import Address, Order, Purchase


def repeats(rows: pd.DataFrame, reviews: SetAside | None, published: bool) -> Mask:
    """All but the earliest of each pair.

    Between equal times the content decides. A published file has one order, so its first stays.
    """
    return _all_but_first(_pairs(rows), rows, reviews, published)


def later_than_first(rows: pd.DataFrame) -> Mask:
    """The rows whose user had chosen the item at an earlier time."""
    first = rows["time"].groupby(_pairs(rows)).transform("min")
    later: Mask = (rows["time"] > first).to_numpy()
    return later


def as_orders(
    table: Table, rows: pd.DataFrame, parts: Mapping[str, str], reviews: SetAside | None
) -> tuple[pd.DataFrame, Mask]:
    """The rows with an `order`, and those of them that only add to another line of their order.

    An order is a user's rows that share the column of orders or of impressions, or else a time.
    """
    name = parts.get("order") or parts.get("impression")
    named = texts(table.frame[name]) if name else pd.Series("", rows.index)
    named = named.where(~named.str.lower().isin(BLANKS), "")
    keys = pd.DataFrame({"user": rows["user"], "name": named})
    keys["time"] = rows["time"].where(named == "", 0)
    keys["split"] = rows.get("split", "")
    orders = keys.groupby(list(keys)).ngroup().to_numpy()
    lines = (orders << 32) + rows["item_code"].to_numpy()
    merged = rows.assign(order=orders, quantity=rows["quantity"].groupby(lines).transform("sum"))
    if "price" in rows:
        weights = rows["quantity"].where(rows["price"].notna(), 0)
        paid = (weights * rows["price"]).groupby(lines).transform("sum")
        merged["price"] = (paid / weights.groupby(lines).transform("sum")).round(9)
    return merged, _all_but_first(lines, rows, reviews, published=False)


def orders_in(rows: pd.DataFrame) -> list[Order]:
    """Of a dataset's interactions, oldest first. With no column of orders, a time is one."""
    rows = rows.assign(
        order=rows.get("order", rows["time"]),
        quantity=rows.get("quantity", 1.0),
        price=rows.get("price", np.nan),
    )
    rows = rows.assign(time=rows.groupby(["user", "order"])["time"].transform("max"))
    rows = rows.sort_values(["time", "user", "order", "item"])
    items = {id: Address.item(id) for id in rows["item"].unique()}
    prices = [price if price == price else None for price in rows["price"].tolist()]
    lines = map(
        Purchase, map(items.__getitem__, rows["item"].tolist()), rows["quantity"].tolist(), prices
    )
    sizes = rows.groupby(["time", "user", "order"], sort=False).size()
    return [
        Order(Address.user(user), time, tuple(islice(lines, size)))
        for (time, user, _), size in zip(sizes.index.tolist(), sizes.tolist(), strict=True)
    ]


def _all_but_first(
    pairs: Integers, rows: pd.DataFrame, reviews: SetAside | None, published: bool
) -> Mask:
    repeated = np.zeros(len(rows), dtype=bool)
    in_order = np.sort(pairs)
    twice = in_order[1:][in_order[1:] == in_order[:-1]]
    del in_order
    if not len(twice):
        return repeated
    at = np.flatnonzero(pd.Series(pairs, copy=False).isin(twice))
    keys = [rows["time"].to_numpy()[at]]  # the last key decides first
    if not published:
        keys.insert(0, -rows["rating"].to_numpy()[at])
    if reviews and not published:
        written = reviews.read(rows["review"].to_numpy()[at])
        keys.insert(0, -pd.factorize(written, sort=True)[0])
    at = at[np.lexsort(keys)]
    repeated[at] = pd.Series(pairs[at]).duplicated().to_numpy()
    return repeated


def also_in(rows: pd.DataFrame, split: str, earlier: str) -> Mask:
    """The rows of one part of a split whose pair an earlier part has."""
    pairs = _pairs(rows)
    found: Mask = pd.Series(pairs).isin(pairs[(rows["split"] == earlier).to_numpy()]).to_numpy()
    return found & (rows["split"] == split).to_numpy()


def _pairs(rows: pd.DataFrame) -> Integers:
    pairs = rows["user_code"].to_numpy().astype(np.int64)
    pairs <<= 32
    pairs += rows["item_code"].to_numpy()
    return pairs
