"""A log in two tables: one of orders, with their users and times, and one of their lines."""

import re
from collections.abc import Mapping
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
    added: list[str]
    """The columns that the lines lack."""


def orders_of(lines: File, headers: Mapping[File, list[str]], columns: Columns) -> Orders | None:
    """The one table that gives these lines a user or a time that they lack."""
    own = {key(name): name for name in headers[lines]}
    lacking = [part for part in ("user", "time") if not find(part, headers[lines], columns)]
    found = []
    for file, names in headers.items():
        if find("item", names, columns) or not any(find(p, names, columns) for p in lacking):
            continue
        for name in (each for each in names if key(each) in own):
            if re.search(f"{OF_AN_ORDER}|{OF_A_SESSION}", " ".join(words(name))):
                added = [each for each in names if key(each) not in own]
                found.append(Orders(file, own[key(name)], name, added))
    return found[0] if len(found) == 1 and find("item", headers[lines], columns) else None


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
    by_number = table.frame[orders.added].set_axis(numbers)[(numbers != "").to_numpy()]
    matched = by_number.astype(object).reindex(ids(lines, orders.id_in_lines))
    added = {name: matched[name].to_numpy() for name in orders.added}
    return replace(lines, frame=lines.frame.assign(**added))
