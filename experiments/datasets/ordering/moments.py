"""A time for each row. A user's rows share one where nothing tells which came first."""

from dataclasses import replace

import numpy as np
import pandas as pd

from harp.experiments.config.wording import counted
from harp.experiments.datasets.columns import words
from harp.experiments.datasets.ordering.numbering import numbered_ranks
from harp.experiments.datasets.ordering.sorting import Sorting, is_sorted_within_users, sorting_of
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.sampling import SAMPLED_ROWS
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.tables.table import Mask
from harp.experiments.datasets.times import NO_TIME, times
from harp.experiments.datasets.values import (
    BLANKS,
    Integers,
    Numbers,
    encoded,
    id_ranks,
    numbers,
    texts,
)
from harp.protocols import InputError

_OF_A_PREFERENCE = {"weight", "count", "plays", "playcount", "score", "hours", "amount", "price"}
_YEAR_1990 = 631 * 10**15
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def stated_times(
    table: Table, parts: dict[str, str], held: Mask, reading: Reading
) -> Integers | None:
    """Those of the time column, with `NO_TIME` where it cannot be read. None if there are none."""
    if not (name := parts.get("time")):
        return None
    found = times(table, name, reading.settings, reading.warn)
    if not reading.published:
        found = _without_zeros(found, name, reading)
    if (date := parts.get("date")) and (found == NO_TIME).any():
        found = np.where(found == NO_TIME, times(table, date, reading.settings), found)
    if clock := parts.get("time of day"):
        hours = pd.DataFrame({clock: "1970-01-01 " + texts(table.frame[clock])})
        later = times(replace(table, frame=hours), clock, reading.settings)
        found = np.where((found == NO_TIME) | (later == NO_TIME), found, found + later)
    if held.any():
        # A file of test items often has no times, and they come last whatever it says.
        found = np.where(held & (found == NO_TIME), found.max(), found)
    unread = found == NO_TIME
    if unread.mean() <= 0.5:
        return found
    cells = texts(table.frame[name])
    if cells.str.lower().isin(BLANKS).all():
        return None
    at = int(unread.argmax())
    raise InputError(
        f"{table.place(at)}: {cells.iloc[at][:60]!r} is not a time, nor is most of "
        f"{name!r}. Use dates like 2024-01-31 or Unix times, name another column with "
        "--set data.columns.time=NAME, or set that to none."
    )


def _without_zeros(found: Integers, name: str, reading: Reading) -> Integers:
    """Among times of the last decades, a 0 stands for none."""
    zeros = found == 0
    if not 0 < zeros.sum() < len(found) / 2:
        return found
    others = found[~zeros & (found != NO_TIME)]
    # Steps that count 0, 1, 2 in a large unit begin at 0.
    if not len(others) or others.min() < _YEAR_1990 or not (others % others.min()).any():
        return found
    reading.warn(
        f"{name!r} is 0, or 1970, in {counted(int(zeros.sum()), 'row')}, which was taken to mean "
        "no time. To keep such rows, give them their times."
    )
    return np.where(zeros, NO_TIME, found)


class Moments:
    """Works from `rows`, which has `user_code`, `item_code`, and `time` if the log states any."""

    def __init__(
        self, table: Table, parts: dict[str, str], rows: pd.DataFrame, reading: Reading
    ) -> None:
        self._table, self._parts, self._rows, self._reading = table, parts, rows, reading
        self._users: Integers = rows["user_code"].to_numpy()
        hold_out = reading.settings.hold_out
        self._by_basket = hold_out == "basket" or (hold_out == "auto" and not reading.published)

    def of(self, chosen: Mask, item_ids: "pd.Series[str]") -> Integers:
        reading, parts = self._reading, self._parts
        reading.timed = "time" in self._rows
        order = parts.get("order")
        if reading.timed or "sequence" in parts:
            found = self._from_columns()
        else:
            order = order or parts.get("session") or parts.get("impression")
            if order and not _has_several(self._users, self._groups(order)):
                order = None
            found = self._from_rows(order, chosen, item_ids)
        if reading.unordered or not self._by_basket:
            return found
        if order:
            found = self._one_for_each(order, found)
        if reading.timed or order or "sequence" in parts:
            self._decide_on_baskets(found, chosen)
        return found

    def _from_columns(self) -> Integers:
        rows, reading = self._rows, self._reading
        found: Integers = np.zeros(len(rows), np.int64)
        if reading.timed:
            found = rows["time"].to_numpy()
        session = self._parts.get("session")
        if reading.settings.row_order != "auto":
            reading.note("data.row_order has no effect, since the log's columns give its order.")
        if name := self._parts.get("sequence"):
            found = self._in_sequence(name, found)
        if session and self._by_basket:
            sessions = pd.Series(found).groupby([self._users, self._groups(session)])
            if (sessions.min() < sessions.max()).any():
                reading.note(
                    f"Earlier rows of a test item's {session!r} count as its history. To hold "
                    f"them out with it: --set data.columns.order={session!r}."
                )
        return found

    def _in_sequence(self, name: str, found: Integers) -> Integers:
        steps = pd.Series(times(self._table, name, self._reading.settings)).rank(method="dense")
        # Positions begin again in each session.
        if group := self._parts.get("session") or self._parts.get("order"):
            steps += self._groups(group) * steps.max()
        # A nanosecond for each step keeps a row within its stated time.
        places = steps.groupby([self._users, found]).rank(method="dense")
        return np.asarray(found + places.to_numpy(np.int64) - 1)

    def _from_rows(self, order: str | None, chosen: Mask, item_ids: "pd.Series[str]") -> Integers:
        reading, meaning = self._reading, self._reading.settings.row_order
        if meaning == "auto":
            if order and (numbered := self._numbered(order)) is not None:
                reading.note(
                    f"There are no times, so a higher {order!r} was taken as later. To go by the "
                    "order of the rows instead: --set data.row_order=time."
                )
                return numbered
            meaning = "time" if self._rows_follow_time(chosen, item_ids) else "none"
        if meaning == "time":
            return np.arange(len(self._rows))
        if order:
            return self._groups(order)
        reading.unordered = True
        return np.where(chosen, 0, -1)  # what was passed over is known, as the rest of a history is

    def _rows_follow_time(self, chosen: Mask, item_ids: "pd.Series[str]") -> bool:
        reading, items = self._reading, self._rows["item_code"].to_numpy()
        if "split" in self._rows:
            chosen = chosen & (self._rows["split"] == "train").to_numpy()
        measures = {name: values[chosen] for name, values in self._measures().items()}
        sorting = sorting_of(self._users[chosen], items[chosen], item_ids, measures)
        if sorting is None and not reading.published:
            sorting = self._by_an_unused_column()
        assumed = "There are no times, so the order of the rows was taken as the order in time"
        remedy = "If it is not: --set data.row_order=none."
        if sorting is None:
            reading.note(f"{assumed}. {remedy}")
        elif not sorting.certain:
            reading.warn(f"{assumed}, though a user's rows mostly go by {sorting.by}. {remedy}")
        else:
            reading.note(
                f"There are no times, and the rows are sorted by {sorting.by}, so the log has no "
                "order and the seed draws what is held out. If the rows are in order of time "
                "after all: --set data.row_order=time."
            )
        return sorting is None or not sorting.certain

    def _measures(self) -> dict[str, Numbers]:
        """The columns by which a log is sorted to show what each user likes best."""
        names = [
            name
            for name in self._table.names
            if name in map(self._parts.get, ("rating", "quantity", "price"))
            or (name not in self._parts.values() and _OF_A_PREFERENCE.intersection(words(name)))
        ]
        return {name: numbers(self._table.frame[name]) for name in sorted(names)}

    def _by_an_unused_column(self) -> Sorting | None:
        """It may as well grow with time, as a running total does, so this is never certain."""
        head, warned = self._table.frame.iloc[:SAMPLED_ROWS], " ".join(self._reading.warnings)
        for name in sorted(set(self._table.names) - set(self._parts.values())):
            if repr(name) in warned:
                continue
            values = numbers(head[name])
            if np.isnan(values).mean() > 0.5:
                values = pd.factorize(texts(head[name]).str.lower(), sort=True)[0].astype(float)
            if is_sorted_within_users(self._users[:SAMPLED_ROWS], values):
                return Sorting(repr(name), False)
        return None

    def _numbered(self, order: str) -> Integers | None:
        codes, ids = encoded(texts(self._table.frame[order]))
        ranks = numbered_ranks(ids)
        return None if ranks is None else ranks[codes] + 1

    def _groups(self, name: str) -> Integers:
        """Numbers from 1 in the order of a column's ids, and 0 for a blank."""
        codes, ids = encoded(texts(self._table.frame[name]))
        return np.where(ids.str.lower().isin(BLANKS), 0, id_ranks(ids) + 1)[codes]

    def _one_for_each(self, order: str, found: Integers) -> Integers:
        """An order's rows all take its last time, so that no date can part them."""
        groups = self._groups(order)
        last = pd.Series(found).groupby([self._users, groups]).transform("max").to_numpy()
        together: Integers = np.where(groups > 0, last, found)
        if _has_several(self._users, together):
            return together
        self._reading.warn(
            f"No user has more than one {order!r}, so the rest of a test item's counts as history."
        )
        return found

    def _decide_on_baskets(self, found: Integers, chosen: Mask) -> None:
        users = self._users
        if not chosen.all():
            users, found = users[chosen], found[chosen]
        moments = users.astype(np.uint64)
        moments *= _ODD_MULTIPLIER
        moments += found.view(np.uint64)
        moments.sort()
        if not (moments[1:] == moments[:-1]).any():
            return
        self._reading.baskets = _has_several(users, found)
        if not self._reading.baskets and "split" not in self._rows:
            self._reading.warn(
                "Each user's rows all have one time, so the log has no order. The seed draws what "
                "is held out, and the rest counts as its history."
            )


def _has_several(users: Integers, values: Integers) -> bool:
    """Whether any user has two different values."""
    first = slice(10_000)
    if ((np.diff(users[first]) == 0) & (np.diff(values[first]) != 0)).any():
        return True
    one_of_each = np.zeros(users.max() + 1, values.dtype)
    one_of_each[users] = values
    return bool((one_of_each[users] != values).any())
