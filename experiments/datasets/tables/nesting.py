"""Records that hold their user, their item or a list of events inside them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from harp.experiments.config.data import Columns
from harp.experiments.datasets.columns import find, key
from harp.experiments.datasets.tables.table import Table

Record = Mapping[Any, Any]
SAMPLED_RECORDS = 100


def unnesting(
    sample: Sequence[Record], columns: Columns
) -> Callable[[Record], Iterator[Record]] | None:
    """How to make a row for each event of records like these. None if they are rows already."""
    outer = _names(sample)
    has_user = find("user", outer, columns) or any(re.match("session|visit", key(n)) for n in outer)
    opened = [
        name
        for name in (find(part, outer, columns) for part in ("user", "item"))
        if name and any(isinstance(record.get(name), Mapping) for record in sample)
    ]
    item = find("item", outer, columns)
    lists = [name for name in outer if _inner(sample, name)]
    if item not in (None, *lists) or not (has_user or item is None):
        lists = []
    if not has_user:  # unless the events name their own, this is a table of items
        lists = [name for name in lists if find("user", _inner(sample, name), columns)]
    lists = [name for name in lists if any(map(_is_an_id, _inner(sample, name)))]
    with_item = [name for name in lists if find("item", _inner(sample, name), columns)]
    lists = with_item or lists
    events = lists[0] if len(lists) == 1 else None
    holder = _holder_of_the_item(sample, columns) if has_user and not (item or events) else None
    if holder:
        opened.append(holder[0])
    elif not events and not (opened and has_user and item):
        return None

    def rows(record: Record) -> Iterator[Record]:
        row = {name: cell for name, cell in record.items() if name != events}
        for name in (each for each in opened if each != events):
            if isinstance(inner := row.pop(name, None), Mapping):
                row |= {f"{name}.{field}": cell for field, cell in inner.items()}
        if holder:
            row[holder[1]] = row.pop(".".join(holder), None)
        if events is None:
            yield row
            return
        # A record with no events stays, to be counted as a row with no item.
        for event in _events(record.get(events)) or [{}]:
            yield row | {_inner_name(name, bool(with_item)): cell for name, cell in event.items()}

    return rows


def unnested(table: Table, columns: Columns) -> Table:
    """The same for Parquet or a DataFrame."""
    frame = table.frame
    if not (rows_of := unnesting(frame.iloc[:SAMPLED_RECORDS].to_dict("records"), columns)):
        return table
    records = zip(frame.index, frame.to_dict("records"), strict=True)
    numbers, rows = zip(*((at, row) for at, each in records for row in rows_of(each)), strict=True)
    return replace(table, frame=pd.DataFrame(list(rows), index=list(numbers), dtype=object))


def _holder_of_the_item(sample: Sequence[Record], columns: Columns) -> tuple[str, str] | None:
    """The one object that names the item, and its field, as in `properties.product_id`."""
    found = []
    for name in _names(sample):
        fields = _names([each[name] for each in sample if isinstance(each.get(name), Mapping)])
        if field := find("item", fields, columns):
            found.append((name, field))
    return found[0] if len(found) == 1 else None


def _names(records: Sequence[Record]) -> list[str]:
    return list(dict.fromkeys(str(name) for record in records for name in record))


def _events(cell: Any) -> list[Record]:
    is_list = isinstance(cell, list | np.ndarray)
    return [each for each in cell if isinstance(each, Mapping)] if is_list else []


def _inner(sample: Sequence[Record], name: str) -> list[str]:
    return _names([event for record in sample for event in _events(record.get(name))])


def _is_an_id(name: str) -> bool:
    return key(name).endswith("id") or bool(find("item", [name], Columns()))


def _inner_name(name: str, has_item: bool) -> str:
    return "item_id" if name == "id" and not has_item else name
