"""Prices, quantities and orders, as shops write them."""

import csv
from pathlib import Path

import pandas as pd
import pytest

from harp.experiments import DataSettings, from_frames, load_dataset
from harp.protocols import InputError
from tests.support.shops import invoices

HEADER = ["customer", "sku", "date", "price"]


def read(rows, header=HEADER, **settings):
    with Path("log.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return load_dataset("log.csv", DataSettings(**{"repeats": True, **settings}))


def priced(*cells, **settings):
    rows = [("ann", f"s{n}", f"2024-01-{n + 13}", cell) for n, cell in enumerate(cells)]
    return read(rows, **settings)


@pytest.mark.parametrize(
    "cells",
    [
        ("1234.5", "0.95"),
        ("£1,234.50", "£.95"),
        ("1.234,50 €", "0,95 EUR"),
        ("1\u202f234,50\xa0zł", "0,95 zł"),
        ("CHF 1'234.50", "Fr. 0.95"),
        ("US$ 1,234.50", "USD0.95"),
        ("R$ 1.234,50", "R$0,95"),
        ("1.2345E+03", "9.5e-1"),
        ("1,234.50", "0,95"),
    ],
)
def test_a_price_in_any_usual_spelling(cells):
    assert priced(*cells).interactions["price"].tolist() == [1234.5, 0.95]


def test_other_cells_or_a_setting_settle_what_a_lone_mark_is():
    assert priced("1,250", "2,50").interactions["price"].tolist() == [1.25, 2.5]
    assert priced("1,250", "2.50", "free").interactions["price"].tolist() == [1250, 2.5, 0]
    assert priced("₹1,23,456", "₹1,250").interactions["price"].tolist() == [123456, 1250]
    assert priced("1.250", "980", decimal="comma").interactions["price"].tolist() == [1250, 980]


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (("980", "1,250"), r"line 3: '1,250'.*data.decimal"),
        (("£2", "€3"), r"line 3: this price is in '€', and an earlier one is in '£'"),
        (("$2", "3 USD", "4 CAD"), r"line 4: this price is in 'CAD'.*'USD'"),
        (("2", "ask us"), r"line 3: 'ask us' in 'price' is not a price"),
        (("2", "3-4"), r"line 3: '3-4' in 'price' is not a price"),
        (("2", "1e999"), r"line 3: '1e999' in 'price' is not a price"),
        (("£2", "45p"), r"line 3: '45p' in 'price' is not a price"),
    ],
)
def test_a_price_that_cannot_be_read_gets_one_message(cells, said):
    with pytest.raises(InputError, match=said):
        priced(*cells)
    assert len(priced(*cells, repeats=False).interactions) == len(cells)


def test_a_column_of_currencies_must_have_one():
    rows = [("ann", "a", "2024-01-13", 2, "GBP"), ("bo", "a", "2024-01-14", 2, "eur")]
    with pytest.raises(InputError, match=r"line 3: this price is in 'eur'.*Convert 'price'"):
        read(rows, [*HEADER, "Currency"])


@pytest.mark.parametrize("cell", ["-3", "(3.00)", "3.00-", "-£3", "£-3", "−3"])
def test_a_negative_price_is_a_refund(cell):
    found = priced("2", cell)
    assert found.interactions["price"].tolist() == [2]
    assert found.about.first_skipped == {"a negative price": "log.csv, line 3"}
    assert any("negative in 1 row" in each for each in found.about.warnings)


def test_lines_add_up_within_an_order_and_two_orders_of_one_minute_stay_two():
    rows = [
        ("ann", "mug", "2024-01-13 10:00", 2.0, "1,000", "A1"),
        ("ann", "mug", "2024-01-13 10:00", 1.0, "3,000", "A1"),
        ("ann", "mug", "2024-01-13 10:00", 3.0, "2.5", "A2"),
        ("ann", "mug", "2024-01-20 10:00", "", "", "A3"),
    ]
    found = read(rows, [*HEADER, "qty", "invoice"], columns={"order": "invoice"})
    assert found.interactions["order"].nunique() == 3
    assert found.interactions["quantity"].tolist() == [4000, 2.5, 1]
    assert found.interactions["price"].tolist()[:2] == [1.25, 3]
    assert found.items["mug"].price == 1.25


def test_a_total_is_divided_by_the_quantity():
    rows = [("ann", "mug", "2024-01-13", "7.50", 3), ("ann", "tea", "2024-01-14", "4", 1)]
    found = read(rows, ["customer", "sku", "date", "line_total", "quantity"])
    assert found.interactions["price"].tolist() == [2.5, 4]


def test_a_price_in_the_table_of_items_is_the_listed_one():
    items = pd.DataFrame({"StockCode": ["s0", "s1"], "List": ["£9.99", ""]})
    settings = DataSettings(columns={"price": "List"})
    assert from_frames(invoices(), items, settings=settings).items["s0"].price == 9.99
    with pytest.raises(InputError, match=r"Unknown column 'Lost'"):
        from_frames(invoices(), items, settings=DataSettings(columns={"price": "Lost"}))


def test_a_price_after_the_date_is_not_listed():
    rows = [("ann", "mug", f"2024-01-{13 + n}", price) for n, price in enumerate([2, 9, 9])]
    assert read(rows, test_from="2024-01-14").items["mug"].price == 2


def test_unless_they_are_asked_for_prices_change_nothing():
    log = invoices()
    assert from_frames(log).content == from_frames(log.drop(columns="UnitPrice")).content


def test_credit_notes_pieces_and_discounted_totals():
    header = [*HEADER, "Pcs", "type", "Line Total"]
    rows = [("ann", f"s{n}", f"2024-01-{n + 13}", 10, 2, "Invoice", 15) for n in range(3)]
    rows += [("ann", "s1", "2024-01-20", 10, 2, "Credit note", 15)]
    with pytest.raises(InputError, match=r"line 2: 'Line Total' is not 'price' times the quantity"):
        read(rows, header)
    for column, price in (({"total": "Line Total"}, 7.5), ({"price": "price"}, 10)):
        found = read(rows, header, columns=column).interactions
        assert found[["price", "quantity"]].to_numpy().tolist() == [[price, 2]] * 3
