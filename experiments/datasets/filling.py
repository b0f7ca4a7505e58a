"""Cells that a log states elsewhere: on another line of the order, or in several columns."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from harp.experiments.config.wording import counted
from harp.experiments.datasets.columns import key, words
from harp.experiments.datasets.ordering.clues import OF_AN_ORDER
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.tables.table import Mask
from harp.experiments.datasets.values import BLANKS, encoded, numbers, texts

_DATE, _CLOCK = ("year", "month", "day"), {"hour": 3600, "minute": 60, "second": 1}


def with_orders_filled(table: Table, parts: dict[str, str], reading: Reading) -> Table:
    """Reports often give the customer and the date on an order's first line alone."""
    named = (name for name in sorted(table.names) if re.search(OF_AN_ORDER, " ".join(words(name))))
    order = parts.get("order") or next(named, None)
    if not order or reading.published or reading.settings.columns.order == "none":
        return table
    for name in filter(None, map(parts.get, ("user", "time"))):
        column = table.frame[name]
        if not (blank := _blank(column)).any():
            continue
        orders, ids = encoded(texts(table.frame[order]))
        stated = np.flatnonzero(~blank & ~ids.str.lower().isin(BLANKS).to_numpy()[orders])
        source_of = np.full(len(ids), -1)
        source_of[orders[stated]] = stated
        sources = source_of[orders]
        if not (filled := blank & (sources >= 0)).any():
            continue
        values = encoded(texts(column))[0]
        if (values[stated] != values[sources[stated]]).any():
            continue  # an order has two, so its number does not settle it
        cells = column.array.take(np.where(filled, sources, np.arange(len(column))))
        table = replace(table, frame=table.frame.assign(**{name: cells}))
        reading.note(
            f"{name!r} is blank in {counted(int(filled.sum()), 'row')}, and was taken from "
            f"another row of the same {order!r}."
        )
    return table


def _blank(column: "pd.Series[Any]") -> Mask:
    is_text = isinstance(column.dtype, pd.StringDtype) or column.dtype == object
    return (texts(column) == "" if is_text else column.isna()).to_numpy(bool)


def with_dates_joined(table: Table, parts: dict[str, str], reading: Reading) -> Table:
    """Where the year, month and day have a column each, that of the day gets the whole date."""
    names = {key(name): name for name in table.names}
    if reading.published or not all(unit in names for unit in _DATE):
        return table
    day = names["day"]
    if parts.get("time", day) != day or reading.settings.columns.time == "none":
        return table
    fields = pd.DataFrame({unit: numbers(table.frame[names[unit]]) for unit in _DATE})
    if fields["day"].max() <= 7 and (fields["month"].nunique() > 1 or fields["day"].min() == 0):
        return table  # the day of the week
    sound = (fields > 0).all(axis=1) & (fields.max(axis=1) < 2200) & (fields["day"] < 32)
    dates = pd.to_datetime(fields.where(sound), errors="coerce")
    if dates.count() <= len(dates) / 2:
        return table
    units = [unit for unit in (*_DATE, *_CLOCK) if unit in names]
    for unit in units[len(_DATE) :]:
        count = np.nan_to_num(numbers(table.frame[names[unit]])).clip(0, 60)
        dates += pd.to_timedelta(count * _CLOCK[unit], "s")
    others = {unit: names[unit] for unit in units if names[unit] not in (day, *parts.values())}
    reading.columns |= others
    reading.note(f"{day!r} was read as one date with {', '.join(map(repr, others.values()))}.")
    frame = table.frame.drop(columns=list(others.values())).assign(**{day: dates.array})
    return replace(table, frame=frame)
