"""What was paid, and for how many. All prices of a dataset are in one currency."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from harp.experiments.config.data import DataSettings
from harp.experiments.config.wording import counted
from harp.experiments.datasets.amounts import read_amounts
from harp.experiments.datasets.columns import find, key
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.values import BLANKS, Numbers, ids, texts
from harp.protocols import InputError, Item
from harp.protocols.base import slim

_IN_A_CURRENCY = "(in)?(usd|eur|gbp|cad|aud|chf|jpy|cny|inr|brl|sek|nok|dkk|pln)?"
_USUAL_NAMES = {
    "price": "unitprice price(each|perunit) price (lineitem|item|product|sale|selling)price",
    "total": "line(total|amount) salesvalue totalprice revenue sales",
}
_CURRENCY_COLUMN = r"(price|order|transaction)?(currency|ccy)(code|iso)?"
_SIGNS = {
    "£": "GBP EGP",
    "€": "EUR",
    "EURO": "EUR",
    "EUROS": "EUR",
    "$": "USD CAD AUD NZD SGD HKD MXN ARS CLP COP TWD",
    "US$": "USD",
    "R$": "BRL",
    "¥": "JPY CNY",
    "円": "JPY",
    "元": "CNY TWD",
    "₹": "INR",
    "RS": "INR PKR LKR NPR",
    "KR": "SEK NOK DKK ISK",
    "ZŁ": "PLN",
    "KČ": "CZK",
    "FR": "CHF",
}
"""The currencies that a sign may stand for. Any other stands for itself alone."""
_FEW_APART = 0.01
"""The share of lines whose totals may differ from price times quantity, as by a slip."""
_NOT_CURRENCIES = {"P", "C", "¢", "CT", "CENT", "CENTS", "PENCE", "K", "M", "%"}


def are_wanted(settings: DataSettings) -> bool:
    columns = settings.columns
    is_named = not {columns.price, columns.total} <= {"", "none"}
    return is_named or (settings.repeats and columns.price != "none")


def price_part(names: Sequence[str], settings: DataSettings) -> dict[str, str]:
    """The one column that tells prices: as `price` for a unit, or as the `total` of a line."""
    columns = settings.columns
    if named := [part for part in _USUAL_NAMES if getattr(columns, part) not in ("", "none")]:
        name = find(named[0], names, columns)
        return {named[0]: name} if name else {}
    found = (
        {part: name}
        for part, usual in _USUAL_NAMES.items()
        if "none" not in (columns.price, getattr(columns, part))
        for pattern in usual.split()
        for name in names
        if re.fullmatch(pattern + _IN_A_CURRENCY, key(name))
    )
    return next(found, {})


def read_quantities(table: Table, parts: Mapping[str, str], reading: Reading) -> Numbers:
    """A blank is one."""
    if "quantity" not in parts:
        return np.ones(len(table.frame))
    found = read_amounts(table, parts["quantity"], "quantity", reading.settings.decimal).values
    return np.where(np.isnan(found), 1, found)


def read_prices(table: Table, parts: Mapping[str, str], reading: Reading) -> Numbers:
    """For a unit. NaN where there is none."""
    part = "price" if "price" in parts else "total"
    prices, signs = read_amounts(table, parts[part], part, reading.settings.decimal)
    _check_one_currency(table, parts[part], signs)
    if "quantity" not in parts and "label" not in parts:
        reading.note("No quantity was read, so each line is one unit (data.columns.quantity).")
    if part == "price":
        _check_totals(table, parts, prices, reading)
        return prices
    reading.note(f"{parts[part]!r} was taken as the total of a line (data.columns.total).")
    quantities = read_quantities(table, parts, reading)
    return prices / np.where(quantities > 0, quantities, np.nan)


def _check_totals(
    table: Table, parts: Mapping[str, str], prices: Numbers, reading: Reading
) -> None:
    """A discount or a tax may set a line's total apart, and only the user knows which counts."""
    others = [name for name in table.names if name != parts["price"]]
    total = (
        None
        if reading.settings.columns.price
        else price_part(others, reading.settings).get("total")
    )
    if not total:
        return
    paid = read_amounts(table, total, "total", reading.settings.decimal).values
    listed = prices * read_quantities(table, parts, reading)
    is_apart = np.abs(paid - listed) > 0.01 * (1 + np.abs(listed))
    if is_apart.mean() > _FEW_APART:
        raise InputError(
            f"{table.place(int(is_apart.argmax()))}: {total!r} is not {parts['price']!r} times the "
            f"quantity, in {counted(int(is_apart.sum()), 'row')}. Say which tells what was paid: "
            f"--set data.columns.total={total!r}, or --set data.columns.price={parts['price']!r}."
        )


def _check_one_currency(table: Table, name: str, signs: Mapping[str, int]) -> None:
    """`signs` are those in the column of prices, each with its first row."""
    for sign, row in signs.items():
        if sign.upper().rstrip(".") in _NOT_CURRENCIES or not _may_be_money(sign):
            raise InputError(
                f"{table.place(row)}: {table.frame[name].iloc[row]!r} in {name!r} is not a price. "
                "Write it as a number of pounds, dollars or the like, as in 0.45."
            )
    stated = [(row, word) for sign, row in signs.items() for word in sign.split()]
    for column in (each for each in table.names if re.fullmatch(_CURRENCY_COLUMN, key(each))):
        cells = texts(table.frame[column]).reset_index(drop=True).drop_duplicates()
        cells = cells[~cells.str.lower().isin(BLANKS)]
        stated += zip(cells.index.tolist(), cells.tolist(), strict=True)
    possible: set[str] = set()
    earlier = ""
    for row, sign in sorted(stated):
        plain = sign.upper().rstrip(".")
        meanings = set(_SIGNS.get(plain, plain).split())
        if possible and possible.isdisjoint(meanings):
            raise InputError(
                f"{table.place(row)}: this price is in {sign[:20]!r}, and an earlier one is in "
                f"{earlier[:20]!r}. Sums of mixed currencies mean nothing. Convert {name!r} to one "
                "currency, or keep only the rows of one."
            )
        if not possible or meanings < possible:
            possible, earlier = meanings, sign


def _may_be_money(sign: str) -> bool:
    has_a_symbol = any(unicodedata.category(letter) == "Sc" for letter in sign)
    return has_a_symbol or sign.upper() in _SIGNS or len(sign.rstrip(".")) <= 3


def listed_prices(table: Table, reading: Reading) -> dict[str, float]:
    """By id, those of a table of items."""
    if not (name := price_part(table.names, reading.settings).get("price")):
        return {}
    prices, signs = read_amounts(table, name, "price", reading.settings.decimal)
    _check_one_currency(table, name, signs)
    if (prices < 0).any():
        place = table.place(int((prices < 0).argmax()))
        raise InputError(f"{place}: the price in {name!r} is negative. Correct it, or blank it.")
    reading.columns.setdefault("price", name)
    reading.unused = [each for each in reading.unused if each != name]
    by_id = pd.Series(prices, ids(table, reading.columns["item_id"]).array).dropna()
    return {str(id): price for id, price in by_id[~by_id.index.duplicated()].items()}


def with_list_prices(dataset: Dataset) -> Dataset:
    """An item that its table gives no price is listed at the median of those in the log.

    Where a split holds rows out, they count only for an item that has no others.
    """
    rows = dataset.interactions
    if "price" not in rows:
        return dataset
    is_known = rows["split"] == "train" if "split" in rows else pd.Series(True, rows.index)
    sources = [rows[is_known], rows]
    if (shown := dataset.impressions) is not None:
        date = dataset.about.test_from
        sources.insert(0, shown if date is None else shown[shown["time"] < date])
    usual: dict[str, float] = {}
    for source in sources:
        paid = source[source["price"] > 0].groupby("item")["price"]
        medians = paid.quantile(0.5, interpolation="lower")
        usual = dict(zip(medians.index.tolist(), medians.tolist(), strict=True)) | usual
    usual = dict.fromkeys(sorted(rows.loc[rows["price"] == 0, "item"].unique()), 0.0) | usual
    items = dict(dataset.items)
    for id, price in usual.items():
        item = items.get(id) or Item(id=id)
        if item.price is None:
            items[id] = slim(Item(**item.model_dump(exclude_unset=True) | {"price": price}))
    return dataset if items == dataset.items else replace(dataset, items=items)


def mention_gaps(table: Table, prices: Numbers, name: str, reading: Reading) -> None:
    if (blank := np.isnan(prices)).any():
        reading.warn(
            f"{name!r} is blank in {counted(int(blank.sum()), 'row')}, first at "
            f"{table.place(int(blank.argmax()))}. The item's usual price stands in."
        )
    if (negative := prices < 0).any():
        reading.warn(
            f"{name!r} is negative in {counted(int(negative.sum()), 'row')}, first at "
            f"{table.place(int(negative.argmax()))}. Such a row is taken for a refund or a "
            "discount, and is skipped."
        )
