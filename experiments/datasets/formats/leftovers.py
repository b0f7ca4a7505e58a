"""Files that play no part are named, with the setting that would give them one."""

import re
from collections.abc import Iterable

import pandas as pd

from harp.experiments.datasets.columns import find
from harp.experiments.datasets.formats.survey import SUFFIXES
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import File, Folder, Table, column_names
from harp.experiments.datasets.values import texts
from harp.protocols import InputError

_MOST_NAMED = 10
_SAMPLED_ROWS = 2000


def share_among(wanted: Iterable[str], cells: "pd.Series[str]") -> float:
    """The share of some ids that a column has."""
    ids = pd.Series(list(wanted), dtype="str")
    return float(ids.isin(texts(cells).str.removesuffix(".0")).mean()) if len(ids) else 0.0


def mention(table: Table, interactions: pd.DataFrame, reading: Reading) -> None:
    """A warning, if the table's columns or ids fit the log's."""
    columns, name = reading.settings.columns, repr(table.name)
    of_users, of_items = (_fitting(table, interactions[part]) for part in ("user", "item"))
    has_users = find("user", table.names, columns)
    uses = []
    if has_users and find("item", table.names, columns):
        uses.append(f"To read it as the log: --set data.files.interactions={name}.")
        uses.append(f"To test on it: --set data.files.test={name}.")
    if len(of_users) > 1 and (not uses or columns.user.isdecimal()):
        uses.append(f"If it links users: --set data.files.links={name}.")
    if of_items and not has_users:
        uses.append(
            f"If it describes items: --set data.files.items={name} "
            f"--set data.columns.item_id={of_items[0]!r}."
        )
    if uses:
        reading.warn(f"{table.name} fits the log, and is not used. {' '.join(uses)}")


def _fitting(table: Table, ids: "pd.Series[str]") -> list[str]:
    """The columns that mostly hold these ids."""
    known, found = ids.drop_duplicates(), []
    for name in table.names:
        cells = texts(table.frame[name].iloc[:_SAMPLED_ROWS]).unique().tolist()
        if len(cells) > 5 and share_among(cells, known) > 0.7:
            found.append(name)
    return found


def mention_the_rest(folder: Folder, reading: Reading) -> None:
    """The tables in a folder, and in those inside it, that the account does not name yet."""
    read = {file for file, _ in reading.pieces}
    account = " ".join([*reading.files.values(), *reading.notes])
    rest = [
        file.name
        for file in folder.files
        if file not in read
        and not re.search(rf"(?<![\w.-]){re.escape(file.name)}", account)
        and (file.suffix in (*SUFFIXES, ".zip") or _has_items(file, reading))
    ]
    for inner in folder.inner:
        files = (File(path) for path in sorted(inner.glob("*"))[:_MOST_NAMED] if path.is_file())
        tables = [file for file in files if file.suffix in SUFFIXES and _has_items(file, reading)]
        logs = [file for file in tables if reading.columns["user"] in column_names(file, reading)]
        if logs and not reading.published:
            reading.warn(
                f"{inner.name}/{logs[0].name} has the log's columns, and is not used. If it is "
                "more of the log, put both in one folder, with names that differ only in a number."
            )
        elif tables:
            rest.append(f"{inner.name}/")
    if rest:
        more = f" and {len(rest) - _MOST_NAMED:,} more" if len(rest) > _MOST_NAMED else ""
        reading.note(f"Not used: {', '.join(rest[:_MOST_NAMED])}{more}.")


def _has_items(file: File, reading: Reading) -> bool:
    try:
        names = column_names(file, reading)
    except InputError:
        return False
    return len(names) > 1 and reading.columns["item"] in names
