"""From a table of events to the interactions of a dataset."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from harp.experiments.datasets import choices
from harp.experiments.datasets.columns import find, key, optional, require
from harp.experiments.datasets.dataset import COLUMNS
from harp.experiments.datasets.guessing import guess_parts, other_id
from harp.experiments.datasets.ratings import ratings
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.reviews import SetAside
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.tables.table import Mask
from harp.experiments.datasets.times import NO_TIME, times
from harp.experiments.datasets.values import BLANKS, Integers, encoded, id_list, ids, texts
from harp.protocols import InputError

SPLIT_COLUMN = "split of the file"
_OPTIONAL = ("time", "rating", "review", "label", "event", "quantity", "impression", "split")
_LISTS = re.compile(r".*ids|items|history|sequence")


class Log(NamedTuple):
    interactions: pd.DataFrame
    exposures: pd.DataFrame | None
    candidates: pd.DataFrame | None


def find_parts(names: Sequence[str], table: str, reading: Reading) -> dict[str, str]:
    """By part, the columns of a table of interactions."""
    columns = reading.settings.columns
    user = require("user", names, columns, table)
    item = find("item", names, columns) or (None if columns.item else other_id(names, user))
    parts = {"user": user, "item": item or require("item", names, columns, table)}
    if parts["user"] == parts["item"]:
        raise InputError(f"{parts['user']!r} cannot be both the user and the item of {table}.")
    for part in _OPTIONAL:
        if found := optional(part, names, columns, table):
            parts[part] = found
    clocks = [name for name in names if key(name) == "time"]
    if clocks and key(parts.get("time", "")) == "date":
        parts["time of day"] = clocks[0]
    return parts


def read_log(table: Table, reading: Reading) -> Log:
    """Each row is an interaction, or is counted as skipped. A pair counts at its first time."""
    parts = find_parts(table.names, table.name, reading)
    if SPLIT_COLUMN in table.names:
        parts["split"] = SPLIT_COLUMN
    table = _with_lists_spread(table, parts)
    parts |= guess_parts(table, parts, reading)
    reading.files["interactions"] = table.name
    reading.columns |= parts
    users, items = ids(table, parts["user"]), ids(table, parts["item"])
    kept = _identified(table, users, items, parts, reading)
    if not kept.any():
        raise InputError(f"{table.name} has no row with both a user and an item. Check the export.")
    rows = pd.DataFrame({"user": users, "item": items}, copy=False)
    if reviews := _set_reviews_aside(table, parts, reading):
        rows["review"] = np.arange(len(rows))

    def drop(lost: Mask, cause: str = "") -> None:
        nonlocal table, rows
        if lost.any():
            if cause:
                table.count_skipped(lost, cause, reading)
            table, rows = table.where(~lost), rows[~lost]
            if rows.empty:
                raise InputError(f"{table.name} has no interaction left: the last was {cause}.")

    drop(~kept)
    drop(choices.returns(table, parts, reading), "a return")
    split = choices.splits(table, parts["split"], reading) if "split" in parts else None
    held = np.zeros(len(rows), bool) if split is None else (split != "train").to_numpy()
    rows["time"] = _times(table, parts, held, reading)
    if split is not None and held.any():
        rows["split"] = split.array
    drop(rows["time"].to_numpy() == NO_TIME, "no readable time")
    chosen = choices.chosen(table, parts, reading)
    exposures = rows.loc[~chosen, ["user", "item", "time"]].reset_index(drop=True)
    if "split" in rows and (aside := (rows["split"] != "train").to_numpy()[~chosen]).any():
        exposures["held_out"] = aside
    shown = _impressions(table, rows, chosen, parts.get("impression") or parts.get("time"))
    drop(~chosen, "shown and not chosen, so kept as an exposure")
    rows.insert(3, "rating", ratings(table, parts.get("rating"), reading))
    if "split" in rows:
        for split_name, earlier in (("valid", "train"), ("test", "train"), ("test", "valid")):
            cause = f"a {split_name} pair that is also in {earlier}"
            drop(_also_in(rows, split_name, earlier), cause)
        if (rows["split"] == "train").all():
            raise InputError(
                f"{table.name}: every held-out pair is also in train. Check the split."
            )
    if (repeats := _repeats(rows)).any():  # not by `drop`, which would copy the table too
        table.count_skipped(repeats, "repeats a user and item", reading)
        rows = rows[~repeats]
    rows = rows.assign(review=reviews.take(rows["review"].to_numpy()).array if reviews else "")
    rows = rows[[name for name in (*COLUMNS, "split") if name in rows]]
    return Log(rows.reset_index(drop=True), exposures if len(exposures) else None, shown)


def _set_reviews_aside(table: Table, parts: dict[str, str], reading: Reading) -> SetAside | None:
    """The table gives them up, unless their column plays another part too."""
    if not (name := parts.get("review")):
        return None
    aside, columns = SetAside(table.frame[name]), reading.settings.columns
    of_users = (find(part, table.names, columns) for part in ("instruction", "persona"))
    if [*parts.values(), *of_users].count(name) == 1:
        table.frame[name] = ""
    return aside


def _with_lists_spread(table: Table, parts: dict[str, str]) -> Table:
    """A row for each item, where a cell lists several. Lists that run beside it are spread too."""
    name, sample = parts["item"], table.frame[parts["item"]].iloc[:100].tolist()
    spelled = r"[\s,;|]" if _LISTS.fullmatch(key(name)) else r"^\[[^]]*,.*]$"
    if not any(
        isinstance(cell, list | np.ndarray) or re.search(spelled, str(cell).strip())
        for cell in sample
    ):
        return table
    lists = {name: [id_list(cell, table.name) for cell in table.frame[name]]}
    for other in (each for each in table.names if each not in (name, parts["user"])):
        cells = [id_list(cell, table.name) for cell in table.frame[other]]
        if list(map(len, cells)) == list(map(len, lists[name])):
            lists[other] = cells
    spread = {other: pd.Series(cells, table.frame.index) for other, cells in lists.items()}
    return replace(table, frame=table.frame.assign(**spread).explode(list(lists)))


def _impressions(
    table: Table, rows: pd.DataFrame, chosen: Mask, name: str | None
) -> pd.DataFrame | None:
    """A user's rows that share a cell of `name`, where some were chosen and some were not."""
    if name is None or chosen.all():
        return None
    shown = rows[["user", "item"]].assign(list=texts(table.frame[name]).array, chosen=chosen)
    shown = shown[shown["list"] != ""].reset_index(drop=True)
    lists = shown.groupby(["user", "list"], sort=False)
    mixed = lists["chosen"].transform("nunique") > 1
    return shown.assign(list=lists.ngroup())[mixed].reset_index(drop=True) if mixed.any() else None


def _also_in(rows: pd.DataFrame, split: str, earlier: str) -> Mask:
    pairs = _pairs(rows)
    found: Mask = pd.Series(pairs).isin(pairs[(rows["split"] == earlier).to_numpy()]).to_numpy()
    return found & (rows["split"] == split).to_numpy()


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
        lacking[lacking.copy()] = np.any(
            [texts(cells[n]) != "" for n in cells if n != SPLIT_COLUMN], axis=0
        )
        table.count_skipped(lacking, "no user or no item", reading)
    return kept


def _times(table: Table, parts: dict[str, str], held: Mask, reading: Reading) -> Integers:
    if name := parts.get("time"):
        if clock := parts.get("time of day"):
            hours = texts(table.frame[clock])
            if hours.str.match(r"\d?\d:\d\d|$").all():
                days = texts(table.frame[name]).str.removesuffix(" 00:00:00")
                table = replace(table, frame=pd.DataFrame({name: days + " " + hours}))
            else:
                del reading.columns["time of day"]
        found = times(table, name, reading.settings)
        # A file of test items often has no times, and they come last whatever it says.
        found = np.where(held & (found == NO_TIME), found.max(), found) if held.any() else found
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


def _pairs(rows: pd.DataFrame) -> Integers:
    items, names = encoded(rows["item"])
    pairs = encoded(rows["user"])[0].astype(np.int64)
    pairs *= len(names)
    pairs += items
    return pairs


def _repeats(rows: pd.DataFrame) -> Mask:
    """Rows whose pair has an earlier one. Between equal times, the first in the file stays."""
    pairs = _pairs(rows)
    repeated = np.zeros(len(rows), dtype=bool)
    in_order = np.sort(pairs)
    twice = in_order[1:][in_order[1:] == in_order[:-1]]
    del in_order
    if len(twice):
        suspects = np.flatnonzero(pd.Series(pairs, copy=False).isin(twice))
        suspects = suspects[np.argsort(rows["time"].to_numpy()[suspects], kind="stable")]
        repeated[suspects] = pd.Series(pairs[suspects]).duplicated().to_numpy()
    return repeated
