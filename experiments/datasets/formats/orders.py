"""A log in two tables: one of orders, with their users and times, and one of their lines."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from harp.experiments.config.data import Columns
from harp.experiments.datasets.columns import find, key, words
from harp.experiments.datasets.ordering.clues import OF_A_SESSION, OF_AN_ORDER
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import File, Table, read_table
from harp.experiments.datasets.values import ids
from harp.protocols import InputError


class Orders(NamedTuple):
    file: File
    id_in_lines: str
    id_in_orders: str
    added: dict[str, str]
    """The columns that the lines lack, by the name that each gets among them."""


def orders_of(lines: File, headers: Mapping[File, list[str]], columns: Columns) -> Orders | None:
    """The one table that gives these lines a user or a time that they lack."""
    own = set(map(key, headers[lines]))
    lacking = [part for part in ("user", "time") if not find(part, headers[lines], columns)]
    found = []
    for file, names in headers.items():
        if find("item", names, columns) or not any(find(p, names, columns) for p in lacking):
            continue
        for in_lines, in_orders in _links(headers[lines], file, names):
            added = {each: each for each in names if key(each) not in own and each != in_orders}
            # The lines' own time may only tell when they were imported.
            if (time := find("time", names, columns)) and time not in added:
                added[f"{time} of the order"] = time
            found.append(Orders(file, in_lines, in_orders, added))
    return found[0] if len(found) == 1 and find("item", headers[lines], columns) else None


def _links(in_lines: list[str], file: File, names: list[str]) -> Iterator[tuple[str, str]]:
    """An order's id in both tables. In a database, `order_id` refers to the `id` of `orders`."""
    by_key, named_for = {key(name): name for name in names}, words(file.sheet or file.stem)
    for name in in_lines:
        if not re.search(f"{OF_AN_ORDER}|{OF_A_SESSION}", " ".join(words(name))):
            continue
        if key(name) in by_key:
            yield name, by_key[key(name)]
        elif "id" in by_key and key(name) in (f"{w.removesuffix('s')}id" for w in named_for):
            yield name, by_key["id"]


def with_orders(lines: Table, orders: Orders, reading: Reading) -> Table:
    table = read_table(orders.file, reading)
    numbers = ids(table, orders.id_in_orders)
    if (repeated := (numbers.duplicated() & (numbers != "")).to_numpy()).any():
        at = int(repeated.argmax())
        raise InputError(
            f"{table.place(at)}: {orders.id_in_orders} {numbers.iloc[at]!r} has a second row, so "
            f"its lines in {lines.name} cannot be matched. Keep one row for each."
        )
    reading.files["orders"] = table.name
    by_number = table.frame[list(orders.added.values())].set_axis(numbers)[
        (numbers != "").to_numpy()
    ]
    matched = by_number.astype(object).reindex(ids(lines, orders.id_in_lines))
    added = {name: matched[own].to_numpy() for name, own in orders.added.items()}
    return replace(lines, frame=lines.frame.assign(**added))
