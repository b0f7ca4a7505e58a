"""From a table of events to the interactions of a dataset."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from harp.experiments.datasets import choices, prices
from harp.experiments.datasets.columns import find, optional, require, words
from harp.experiments.datasets.dataset import COLUMNS, OF_A_SALE, REPEATED, UNLABELLED
from harp.experiments.datasets.filling import with_dates_joined, with_orders_filled
from harp.experiments.datasets.guessing import guess_parts, other_id
from harp.experiments.datasets.impressions import slates_in
from harp.experiments.datasets.ordering.clues import OF_A_SESSION
from harp.experiments.datasets.ordering.moments import Moments, stated_times
from harp.experiments.datasets.placeholders import anonymous_users, unknown_items
from harp.experiments.datasets.ratings import ratings
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.repeats import also_in, as_orders, later_than_first, repeats
from harp.experiments.datasets.reviews import SetAside
from harp.experiments.datasets.rivals import item_column
from harp.experiments.datasets.spreading import with_histories_spread, with_lists_spread
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.tables.table import Mask
from harp.experiments.datasets.times import NO_TIME
from harp.experiments.datasets.twins import mention_twins
from harp.experiments.datasets.values import encoded, ids, texts
from harp.protocols import InputError

SPLIT_COLUMN = "split of the file"
_OPTIONAL = (
    *("time", "sequence", "order", "rating", "review"),
    *("label", "event", "quantity", "impression", "position", "split"),
)
_RESHAPINGS = (with_dates_joined, with_orders_filled, with_lists_spread, with_histories_spread)
_SIZEABLE_SHARE, _SIZEABLE_COUNT = 0.05, 5
_MANY_REPEATS, _WORTH_A_WARNING = 0.1, 100


class Log(NamedTuple):
    interactions: pd.DataFrame
    exposures: pd.DataFrame | None
    candidates: pd.DataFrame | None
    impressions: pd.DataFrame | None


def find_parts(names: Sequence[str], table: str, reading: Reading) -> dict[str, str]:
    """By part, the columns of a table of interactions."""
    columns = reading.settings.columns
    user = find("user", names, columns) or _session_for_user(names, reading)
    user = user or require("user", names, columns, table)
    item = find("item", names, columns) or (None if columns.item else other_id(names, user))
    parts = {"user": user, "item": item or require("item", names, columns, table)}
    if parts["user"] == parts["item"]:
        raise InputError(f"{parts['user']!r} cannot be both the user and the item of {table}.")
    for part in _OPTIONAL:
        if found := optional(part, names, columns, table):
            parts[part] = found
    return parts


def _session_for_user(names: Sequence[str], reading: Reading) -> str | None:
    sessions = [name for name in names if re.search(OF_A_SESSION, " ".join(words(name)))]
    if reading.settings.columns.user or len(sessions) != 1:
        return None
    reading.warn(
        f"No column of users was recognised, so each {sessions[0]!r} counts as a user. To name "
        "another: --set data.columns.user=NAME."
    )
    return sessions[0]


def read_log(table: Table, reading: Reading) -> Log:
    """Each row is an interaction, or is counted as skipped."""
    liked = choices.liking_column(table.names) if reading.is_truth else None
    if liked:
        reading.forget_columns("label")  # the log's, which may have another name
    settings, parts = reading.settings, find_parts(table.names, table.name, reading)
    if liked:
        parts["label"] = liked
    if prices.are_wanted(settings):
        parts |= prices.price_part(table.names, settings)
    if SPLIT_COLUMN in table.names:
        parts["split"] = SPLIT_COLUMN
    parts["item"] = item_column(table, parts, reading)
    for reshaped in _RESHAPINGS:
        table = reshaped(table, parts, reading)
    users, items = ids(table, parts["user"]), ids(table, parts["item"])
    (user_codes, user_ids), (item_codes, item_ids) = encoded(users), encoded(items)
    rows = pd.DataFrame(
        {"user": users, "item": items, "user_code": user_codes, "item_code": item_codes}, copy=False
    )
    del users, items, user_codes, item_codes
    kept = _identified(table, rows, {"user": user_ids, "item": item_ids}, parts, reading)
    if not kept.any():
        raise InputError(f"{table.name} has no row with both a user and an item. Check the export.")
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
    mention_twins(user_ids, parts["user"], reading)
    mention_twins(item_ids, parts["item"], reading)
    counts = np.bincount(rows["user_code"], minlength=len(user_ids))
    nobody = anonymous_users(user_ids, counts, table.names, reading)
    if nobody.any():
        drop(nobody[rows["user_code"]], "a user id that stands for nobody")
    counts = np.bincount(rows["item_code"], minlength=len(item_ids))
    nothing = unknown_items(item_ids, counts, reading)
    if nothing.any():
        drop(nothing[rows["item_code"]], "an item id that stands for nothing")

    parts = guess_parts(table, parts, reading)
    reading.files["interactions"] = table.name
    reading.columns |= parts
    drop(choices.returns(table, parts, reading), "a return")
    if reading.is_truth and "label" in parts:
        drop(choices.unlabelled(table, parts), UNLABELLED)
    if price_name := parts.get("price") or parts.get("total"):
        rows["price"] = paid = prices.read_prices(table, parts, reading)
        prices.mention_gaps(table, paid, price_name, reading)
        drop(paid < 0, "a negative price")
    split = choices.splits(table, parts["split"], reading) if "split" in parts else None
    held = np.zeros(len(rows), bool) if split is None else (split != "train").to_numpy()
    if split is not None and held.any():
        rows["split"] = split.array
    if (times := stated_times(table, parts, held, reading)) is not None:
        rows["time"] = times
        del times
        untimed = rows["time"].to_numpy() == NO_TIME
        remedy = "Write times like 2024-01-31, or name another column with data.columns.time."
        _warn_of_many(table, untimed, f"no readable time in {parts['time']!r}", remedy, reading)
        drop(untimed, "no readable time")
    chosen = choices.chosen(table, parts, reading)
    if chosen.any():
        rows["time"] = Moments(table, parts, rows, reading).of(chosen, item_ids)
    exposures = _exposures(rows[~chosen])
    candidates, impressions = slates_in(table, rows, chosen, parts, settings.repeats)
    drop(~chosen, "shown and not chosen, so kept as an exposure")

    rows["rating"] = ratings(table, parts.get("rating"), reading)
    if "split" in rows and not settings.repeats:
        for split_name, earlier in (("valid", "train"), ("test", "train"), ("test", "valid")):
            cause = f"a {split_name} pair that is also in {earlier}"
            drop(also_in(rows, split_name, earlier), cause)
        if (rows["split"] == "train").all():
            raise InputError(
                f"{table.name}: every held-out pair is also in train. Check the split."
            )
    if settings.repeats:
        rows["quantity"] = prices.read_quantities(table, parts, reading)
        rows, repeated = as_orders(table, rows, parts, reviews)
        cause = "a second line of an item in one order, so added to the first"
    else:
        repeated, cause = repeats(rows, reviews, reading.published), REPEATED
        _mention_repeats(rows, repeated, reading)
    rows = rows.drop(columns=["user_code", "item_code"])
    if repeated.any():  # not by `drop`, which would copy the table too
        table.count_skipped(repeated, cause, reading)
        rows = rows[~repeated]
    rows = rows.assign(review=reviews.take(rows["review"].to_numpy()).array if reviews else "")
    rows = rows[[name for name in (*COLUMNS, *OF_A_SALE, "split") if name in rows]]
    return Log(rows.reset_index(drop=True), exposures, candidates, impressions)


def _exposures(rows: pd.DataFrame) -> pd.DataFrame | None:
    if rows.empty:
        return None
    exposures = rows.filter(["user", "item", "time"]).reset_index(drop=True)
    if "split" in rows and (held_out := (rows["split"] != "train").to_numpy()).any():
        exposures["held_out"] = held_out
    return exposures


def _set_reviews_aside(table: Table, parts: dict[str, str], reading: Reading) -> SetAside | None:
    """The table gives them up, unless their column plays another part too."""
    if not (name := parts.get("review")):
        return None
    aside, columns = SetAside(table.frame[name]), reading.settings.columns
    of_users = (find(part, table.names, columns) for part in ("instruction", "persona"))
    if [*parts.values(), *of_users].count(name) == 1:
        table.frame[name] = ""
    return aside


def _mention_repeats(rows: pd.DataFrame, repeated: Mask, reading: Reading) -> None:
    """Where they are many. A second line of the same order is no repeat."""
    if reading.published or repeated.mean() < _MANY_REPEATS:
        return
    later = later_than_first(rows)
    if (count := int(later.sum())) >= max(_SIZEABLE_COUNT, _MANY_REPEATS * len(rows)):
        (reading.warn if count >= _WORTH_A_WARNING else reading.note)(
            f"{count:,} of {len(rows):,} choices ({later.mean():.0%}) are of an item that the user "
            "had chosen before, and were left out. To count them: --set data.repeats=true."
        )


def _identified(
    table: Table,
    rows: pd.DataFrame,
    distinct: Mapping[str, "pd.Series[str]"],
    parts: dict[str, str],
    reading: Reading,
) -> Mask:
    def holding(part: str, cell: str) -> Mask:
        codes = np.flatnonzero(distinct[part] == cell)
        return np.isin(rows[f"{part}_code"].to_numpy(), codes)

    lacking = holding("user", "") | holding("item", "")
    lacking |= holding("user", "-") & holding("item", "-")  # as in a row of units
    # Joining exports end to end repeats the header.
    header = holding("user", parts["user"]) & holding("item", parts["item"])
    header = header & (not parts["user"].isdecimal())  # a position is no name
    kept: Mask = ~(lacking | header)
    if lacking.any():
        cells = table.frame[lacking]
        lacking[lacking.copy()] = np.any(
            [texts(cells[n]) != "" for n in cells if n != SPLIT_COLUMN], axis=0
        )
        table.count_skipped(lacking, "no user or no item", reading)
        remedy = "If a blank means the same as above, as in merged cells, fill it in."
        _warn_of_many(
            table, lacking, f"no {parts['user']!r} or no {parts['item']!r}", remedy, reading
        )
    return kept


def _warn_of_many(table: Table, lost: Mask, lack: str, remedy: str, reading: Reading) -> None:
    if (count := int(lost.sum())) >= max(_SIZEABLE_COUNT, _SIZEABLE_SHARE * len(lost)):
        reading.warn(
            f"{count:,} of {len(lost):,} rows have {lack}, and were skipped. The first is "
            f"{table.place(int(lost.argmax()))}. {remedy}"
        )
