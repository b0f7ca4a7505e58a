"""Columns that tell the order of a user's rows, known by how their values lie among those rows."""

import numpy as np
import pandas as pd

from harp.experiments.datasets.ordering.numbering import numbered_ranks
from harp.experiments.datasets.sampling import Column, Sample, Verdict
from harp.experiments.datasets.times import DAY, NO_TIME
from harp.experiments.datasets.values import Integers, numbers

FEWEST_ROWS = 10
AN_ITEMS_ROWS = "all of an item's rows"
OF_A_SESSION = r"(^| )(session|visit) ?(id|no|nr|num|number|key|\d*)$"
OF_AN_ORDER = (
    r"(^| )(order|invoice|basket|cart|receipt|transaction|bill|checkout|purchase|trip)"
    r" ?(id|no|nr|num|number|code|key|ref)$|^(order|invoice|basket|receipt)$"
)
OF_ANOTHER_TIME = r"releas|publi|birth|regist|sign ?up|join|expir|duration|length|total"
_OF_A_STEP = r"\b(order|position|pos|step|seq|sequence)\b"
_OF_AN_OFFSET = (
    r"^((time|timeframe|elapsed|offset|hour|of|day|in|session|ms|us|millis|milliseconds|s|sec"
    r"|seconds)( |$))+$"
)
_OF_A_LIST = r"rank|line|slot|display|page"
"""A place in a ranking, on an invoice or on a screen, which is no order in time."""
_OF_A_ROW_NUMBER = r"^(\d*|unnamed \d+|index|row ?names)$"
_SECOND = 10**9
_FARTHEST_ZONE = 14 * 3600 * _SECOND


def fixed_within(column: Column) -> str | None:
    """The rows within which a column never changes, in words."""
    pairs = pd.DataFrame({part: column.beside(part) for part in ("user", "item")}).drop_duplicates()
    if len(pairs) < FEWEST_ROWS:
        return None
    if column.cells.nunique() == 1:
        return "every row"
    for part, scope in (("user", "all of a user's rows"), ("item", AN_ITEMS_ROWS)):
        # Repeats of one pair share a date in any log, so they are no evidence.
        if pairs[part].duplicated().sum() >= FEWEST_ROWS and column.describes(part):
            return scope
    return None


def finer_time(column: Column) -> Verdict:
    """A time that agrees with the log's own, and tells apart rows that are equal in that."""
    coarse = _times(column.sample)
    if coarse is None or not column.is_dated or column.times is None:
        return None
    known = (coarse != NO_TIME) & (column.times != NO_TIME)
    grain = _grain(coarse)
    tolerance = grain + _FARTHEST_ZONE if grain == DAY else grain
    agreeing = np.abs(column.times[known] - coarse[known]) < tolerance
    if known.mean() < 0.8 or agreeing.mean() < 0.95:
        return None
    return _splits_a_moment(column) or None


def time_of_day(column: Column) -> Verdict:
    """Hours and minutes beside whole dates."""
    dates = _times(column.sample)
    if dates is None or _grain(dates) != DAY or not column.cells.str.match(r"\d?\d:\d\d").all():
        return None
    return not (column.named(OF_ANOTHER_TIME) or column.describes("item")) or None


def session(column: Column) -> Verdict:
    """It groups a user's rows, which follow one another within a group."""
    if column.named(OF_AN_ORDER) or not _groups_rows(column):
        return None
    if column.named(OF_A_SESSION):
        return True
    rows = _rows(column)
    at_once = rows.groupby(["user", "cell"])["time"].transform("nunique") == 1
    return bool(at_once.mean() < 0.5) or None


def order(column: Column) -> Verdict:
    """It groups a user's rows that were chosen together."""
    return (not column.named(OF_A_SESSION) and _groups_rows(column)) or None


def numbered_order(column: Column) -> Verdict:
    """Orders of one line each group nothing, but their numbers order a log that has no times."""
    sample = column.sample
    if {"time", "sequence", "session"} & sample.parts.keys() or not column.named(OF_AN_ORDER):
        return None
    if sample.reading.settings.row_order != "auto" or not column.is_mostly_filled:
        return None
    ids = column.cells.drop_duplicates()
    if len(ids) < 0.9 * len(column.cells) or numbered_ranks(ids) is None:
        return None
    return len(column.cells) == len(sample.table.frame) or None


def counter(column: Column) -> Verdict:
    """A position in the session or in the history."""
    parts = column.sample.parts
    if "label" in parts or "impression" in parts or not _breaks_ties(column):
        return None
    rows = _rows(column).assign(cell=numbers(column.cells))
    scopes = (["user"], ["user", "time"], ["user", "group"])
    if not (column.named(_OF_A_STEP) or any(_counts_up(rows, scope) for scope in scopes)):
        return None
    if _repeats_and_skips(rows):
        return False  # such as the place on the page where it was clicked
    # Rows of one exact time, in no session, are more likely the lines of one purchase.
    times = _times(column.sample)
    is_coarse = times is None or _grain(times) == DAY or "session" in parts
    return is_coarse and not column.named(_OF_A_LIST)


def offset(column: Column) -> Verdict:
    """The time since a day or a session began, or any other number that could be one."""
    if "order" in column.sample.parts:
        return None
    if not _breaks_ties(column):
        is_part_of_one = column.named(r"\b(hours?|minutes?|seconds?)$") and _splits_a_moment(column)
        return False if is_part_of_one else None
    if "time" in column.sample.parts:
        return column.named(_OF_AN_OFFSET)
    # A row's id tells when it was written, unless it only repeats the order of the file.
    in_file_order = (np.diff(numbers(column.cells)) > 0).all()
    return False if column.cells.is_unique and column.named("id$") and not in_file_order else None


def _times(sample: Sample) -> Integers | None:
    column = sample.playing("time")
    return None if column is None else column.times


def _grain(times: Integers) -> int:
    """The unit to which times are rounded."""
    known = times[times != NO_TIME]
    units = (DAY, 3600 * _SECOND, 60 * _SECOND, _SECOND)
    return next((unit for unit in units if not (known % unit).any()), 1)


def _rows(column: Column) -> pd.DataFrame:
    """Each cell with its user, time and order or session. What the log lacks is constant."""
    times, filled = _times(column.sample), column.cells.index
    return pd.DataFrame(
        {
            "user": column.beside("user"),
            "cell": column.codes[filled],
            "time": 0 if times is None else times[filled],
            "group": column.beside("session" if "session" in column.sample.parts else "order"),
        }
    )


def _groups_rows(column: Column) -> bool:
    is_named = column.named(OF_AN_ORDER) or column.named(OF_A_SESSION)
    if not (is_named or _is_like_an_order_id(column)):
        return False
    rows = _rows(column).sort_values(["user", "time", "cell"])[["user", "cell"]]
    groups = len(rows.drop_duplicates())
    if groups == len(rows) or column.cells.isin(["0", "1", "true", "false"]).all():
        return False
    # Each group is one stretch of its user's history.
    return bool((rows != rows.shift()).any(axis=1).sum() <= 1.2 * groups)


def _is_like_an_order_id(column: Column) -> bool:
    """Each value is one user's, for several of its rows, and users have several values."""
    users, cells = column.beside("user"), column.codes[column.cells.index]
    owner = np.zeros(cells.max() + 1, users.dtype)
    owner[cells[np.argsort(users)]] = np.sort(users)
    if len(cells) < FEWEST_ROWS or (owner[cells] == users).mean() < 0.95:
        return False
    owners = pd.Index(owner[np.unique(cells)])
    return bool(
        (np.bincount(cells)[cells] > 1).mean() > 0.3
        and owners.duplicated().mean() > 0.1
        and column.cells.str.fullmatch(r"[\w#/-]*\d[\w/-]*(\.0)?").all()
        and not column.describes("item")
        and not (column.is_dated and column.named("time|date|stamp|at$"))
    )


def _splits_a_moment(column: Column) -> bool:
    moments = _rows(column)[["user", "time", "cell"]].drop_duplicates()
    return bool(moments.duplicated(["user", "time"]).any())


def _breaks_ties(column: Column) -> bool:
    if column.named(_OF_A_ROW_NUMBER) or column.named(OF_ANOTHER_TIME):
        return False
    rows, moment = _rows(column), ["user", "time", "group"]
    tied = rows[rows.duplicated(moment, keep=False)]
    if len(tied) < FEWEST_ROWS or tied.duplicated([*moment, "cell"]).mean() > 0.25:
        return False
    is_whole = column.cells.str.fullmatch(r"\d+([.,]0)?").all()
    may_order = is_whole or column.is_dated or (column.named(_OF_AN_OFFSET) and column.is_numeric)
    return bool(may_order and not column.describes("item"))


def _repeats_and_skips(rows: pd.DataFrame) -> bool:
    """Steps repeat where rows come together, and skip where some were left out, but seldom both."""
    found = rows.groupby(["user", "time", "group"])["cell"].agg(["min", "max", "size", "nunique"])
    found = found[found["size"] > 1]
    skips = found["max"] - found["min"] + 1 > found["nunique"]
    return bool((skips & (found["nunique"] < found["size"])).mean() > 0.1)


def _counts_up(rows: pd.DataFrame, scope: list[str]) -> bool:
    """Whether the cells run 1, 2, 3 or 0, 1, 2 in most scopes that have several rows."""
    found = rows.groupby(scope)["cell"].agg(["min", "max", "size", "nunique"])
    found = found[found["size"] > 1]
    unbroken = (found["max"] - found["min"] + 1 == found["size"]) & (found["min"] <= 1)
    return bool((unbroken & (found["nunique"] == found["size"])).mean() > 0.8)
