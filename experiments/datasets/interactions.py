"""From a table of events to the interactions of a dataset."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from harp.experiments.datasets.columns import key, optional, require
from harp.experiments.datasets.reading import Reading, counted
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.tables.table import Mask
from harp.experiments.datasets.times import NO_TIME, times
from harp.experiments.datasets.values import BLANKS, Integers, Numbers, encoded, ids, numbers, texts
from harp.protocols import InputError

SCALES = (1, 5, 10, 100)
WITHIN_SCALE = 0.99
"""The share of ratings that a scale must hold, so that one typing error does not change it."""


def find_parts(names: Sequence[str], table: str, reading: Reading) -> dict[str, str]:
    """By part, the columns of a table of interactions."""
    columns = reading.settings.columns
    parts = {part: require(part, names, columns, table) for part in ("user", "item")}
    if parts["user"] == parts["item"]:
        raise InputError(f"{parts['user']!r} cannot be both the user and the item of {table}.")
    for part in ("time", "rating", "review"):
        if found := optional(part, names, columns, table):
            parts[part] = found
    clocks = [name for name in names if key(name) == "time"]
    if clocks and key(parts.get("time", "")) == "date":
        parts["time of day"] = clocks[0]
    return parts


def read_interactions(table: Table, reading: Reading) -> pd.DataFrame:
    """A row for each distinct pair, at its first time."""
    parts = find_parts(table.names, table.name, reading)
    reading.files["interactions"] = table.name
    reading.columns |= parts
    users, items = ids(table, parts["user"]), ids(table, parts["item"])
    kept = _identified(table, users, items, parts, reading)
    if not kept.any():
        raise InputError(f"{table.name} has no row with both a user and an item. Check the export.")
    if not kept.all():
        table, users, items = table.where(kept), users[kept], items[kept]
    rows = pd.DataFrame(
        {
            "user": users,
            "item": items,
            "time": _times(table, parts, reading),
            "rating": _ratings(table, parts.get("rating"), reading),
            "review": texts(table.frame[parts["review"]]) if "review" in parts else "",
        },
        copy=False,
    )
    untimed = rows["time"].to_numpy() == NO_TIME
    if untimed.any():
        table.count_skipped(untimed, "no readable time", reading)
        table, rows = table.where(~untimed), rows[~untimed]
    repeated = _repeats(rows)
    table.count_skipped(repeated, "repeats a user and item", reading)
    return (rows[~repeated] if repeated.any() else rows).reset_index(drop=True)


def _identified(
    table: Table,
    users: "pd.Series[str]",
    items: "pd.Series[str]",
    parts: dict[str, str],
    reading: Reading,
) -> Mask:
    lacking = ((users == "") | (items == "")).to_numpy(copy=True)
    # Joining exports end to end repeats the header.
    header = ((users == parts["user"]) & (items == parts["item"])).to_numpy()
    header = header & (not parts["user"].isdecimal())  # a position is no name
    kept: Mask = ~(lacking | header)
    if lacking.any():
        cells = table.frame[lacking]
        lacking[lacking.copy()] = np.any([texts(cells[name]) != "" for name in cells], axis=0)
        table.count_skipped(lacking, "no user or no item", reading)
    return kept


def _times(table: Table, parts: dict[str, str], reading: Reading) -> Integers:
    if name := parts.get("time"):
        if clock := parts.get("time of day"):
            hours = texts(table.frame[clock])
            if hours.str.match(r"\d?\d:\d\d|$").all():
                days = texts(table.frame[name]).str.removesuffix(" 00:00:00")
                table = replace(table, frame=pd.DataFrame({name: days + " " + hours}))
            else:
                del reading.columns["time of day"]
        found = times(table, name, reading.settings)
        unread = found == NO_TIME
        if unread.mean() <= 0.5:
            return found
        cells = texts(table.frame[name])
        if not cells.str.lower().isin(BLANKS).all():
            at = int(unread.argmax())
            raise InputError(
                f"{table.place(at)}: {cells.iloc[at][:60]!r} is not a time, nor is most of "
                f"{name!r}. Use dates like 2024-01-31 or Unix times, name another column with "
                "--set data.columns.time=NAME, or set that to none to keep the file's order."
            )
    reading.timed = False
    return np.arange(len(table.frame))


def _ratings(table: Table, name: str | None, reading: Reading) -> Numbers:
    """Out of 5, and NaN where there is none or they say nothing."""
    if name is None:
        return np.full(len(table.frame), np.nan)
    given = numbers(table.frame[name])
    rated = int(np.count_nonzero(~np.isnan(given)))

    def within(scale: float) -> Mask:
        return (given >= 0) & (given <= scale)

    fitting = (scale for scale in SCALES if rated - within(scale).sum() <= _strays(rated))
    scale = reading.settings.rating_scale or next(fitting, None)
    if scale is None or not rated:
        reading.note(
            f"{name!r} is not used: its values are not ratings from 0 to 1, 5, 10 or 100. "
            "If they are ratings, set data.rating_scale."
        )
        return np.full(len(given), np.nan)
    usable = within(scale)
    ratings = np.where(usable, given if scale == 5 else given * 5 / scale, np.nan)
    if not usable.all():
        reading.note(
            f"Kept with no rating: {counted(int((~usable).sum()), 'row')} whose {name!r} is not a "
            f"number from 0 to {scale:g} (first at {table.place(int(usable.argmin()))})."
        )
    if usable.sum() > 1 and np.nanmin(ratings) == np.nanmax(ratings):
        reading.note("Every rating is the same, so ratings are not used.")
        ratings[:] = np.nan
    elif scale != 5:
        reading.note(
            f"Ratings were taken as out of {scale:g} (data.rating_scale), and rescaled to 5."
        )
    return ratings


def _strays(rated: int) -> int:
    return int(rated * (1 - WITHIN_SCALE))


def _repeats(rows: pd.DataFrame) -> Mask:
    """Rows whose pair has an earlier one. Between equal times, the first in the file stays."""
    items, names = encoded(rows["item"])
    pairs = encoded(rows["user"])[0].astype(np.int64)
    pairs *= len(names)
    pairs += items
    repeated = np.zeros(len(rows), dtype=bool)
    in_order = np.sort(pairs)
    twice = in_order[1:][in_order[1:] == in_order[:-1]]
    del in_order
    if len(twice):
        suspects = np.flatnonzero(pd.Series(pairs, copy=False).isin(twice))
        suspects = suspects[np.argsort(rows["time"].to_numpy()[suspects], kind="stable")]
        repeated[suspects] = pd.Series(pairs[suspects]).duplicated().to_numpy()
    return repeated
