"""Columns about users, such as the country. No agent sees them: they only divide a verdict."""

from collections.abc import Sequence

import pandas as pd

from harp.experiments.config.data import Columns
from harp.experiments.datasets.columns import find
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.values import ids, texts

MOST_VALUES = 300
FEW_VALUES = 12
"""A column of text with more is kept only if users share its values, so names are not."""
ROWS_TRIED = 5000
STEADY_SHARE = 0.95
"""Of users, those who must have a single value. A few move, or are entered wrongly."""
_PLAIN_ID = Columns(user="id")


def read_user_columns(users: Table | None, log: Table, reading: Reading) -> pd.DataFrame | None:
    """`user` and each column, as text: from a table of users, or the log's spare ones."""
    found = _columns_of(log, reading.columns["user"], reading)
    if users and (user := user_column(users.names, reading)):
        found |= _columns_of(users, user, reading)
        reading.files["users"] = users.name
    if not found:
        return None
    return pd.DataFrame(found).fillna("").rename_axis("user").sort_index().reset_index()


def user_column(names: Sequence[str], reading: Reading) -> str | None:
    """Of a table of users, whose id need not be named as in the log."""
    tried = (find("user", names, each) for each in (reading.settings.columns, Columns(), _PLAIN_ID))
    return next(filter(None, tried), None)


def _columns_of(table: Table, user: str, reading: Reading) -> "dict[str, pd.Series[str]]":
    found, taken = {}, {user, "user", *reading.columns.values()}
    for name in table.names if user in table.names else ():
        if name not in taken and _is_steady(table.frame[:ROWS_TRIED], user, name):
            cells = pd.DataFrame({"user": ids(table, user), name: texts(table.frame[name])})
            if (values := _by_user(cells, name)) is not None:
                found[name] = values
    return found


def _is_steady(rows: pd.DataFrame, user: str, name: str) -> bool:
    """A quick look, so that a long log's other columns cost nothing."""
    cells = pd.DataFrame({"user": texts(rows[user]), name: texts(rows[name])})
    by_user = cells[cells[name] != ""].groupby("user")[name].agg(["nunique", "size"])
    tested = by_user[by_user["size"] > 1]
    is_steady = tested.empty or (tested["nunique"] == 1).mean() >= STEADY_SHARE
    return bool(is_steady) and (0 < cells[name].nunique() <= MOST_VALUES or _is_amount(cells[name]))


def _by_user(cells: pd.DataFrame, name: str) -> "pd.Series[str] | None":
    """Each user's commonest value; `None` if the column does not put users in groups."""
    cells = cells[(cells["user"] != "") & (cells[name] != "")]
    counts = cells.groupby(["user", name]).size().sort_values(ascending=False, kind="stable")
    values = counts.reset_index(name="rows of the value").groupby("user")[name]
    if not values.ngroups or (values.size() == 1).mean() < STEADY_SHARE:
        return None
    commonest = values.first()
    distinct = commonest.nunique()
    is_shared = distinct <= FEW_VALUES or distinct <= 0.8 * len(commonest)
    return commonest if (is_shared and distinct <= MOST_VALUES) or _is_amount(commonest) else None


def _is_amount(cells: "pd.Series[str]") -> bool:
    """Such as an age or an income, which a verdict cuts into quartiles. No phone number is one."""
    filled = cells[cells != ""]
    return not filled.empty and bool(filled.str.fullmatch(r"-?\d{1,7}(\.\d+)?").all())
