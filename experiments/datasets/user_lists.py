"""A file of user ids."""

import re
from pathlib import Path

from harp.experiments.config.data import Columns
from harp.experiments.datasets.columns import USUAL_NAMES, find, key
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import File, column_names, read_table
from harp.experiments.datasets.tables.records import document
from harp.experiments.datasets.tables.text import lines
from harp.experiments.datasets.values import as_text, ids
from harp.protocols import InputError


def read_user_ids(path: str | Path) -> list[str]:
    """The ids in `{"user_ids": [...]}`, a JSON array, a table's user column, or one a line."""
    file, reading = File(Path(path).expanduser()), Reading()
    if not file.path.is_file():
        raise InputError(f"There is no file of user ids at {path}.")
    binary = file.start().startswith((b"PK", b"PAR1"))
    rows = [] if binary else [row for line in lines(file, reading) if (row := line.strip())]
    found: list[str]
    if rows and rows[0][0] in "[{":
        found = list(map(_json_id, _json_values(document("\n".join(rows), file.name))))
    elif name := find("user", column_names(file, reading), Columns()):
        found = ids(read_table(file, reading), name).tolist()
    else:
        found = [cell.strip(' "') for row in rows for cell in re.split(r"[,;\t]", row)]
        found = found[1:] if found and key(found[0]) in (*USUAL_NAMES["user"], "id") else found
    if not any(found):
        raise InputError(
            f'{file.name} has no user ids. Write one on each line, or {{"user_ids": []}}.'
        )
    return list(dict.fromkeys(filter(None, found)))


def _json_values(values: list[object]) -> list[object]:
    if len(values) == 1 and isinstance(values[0], dict) and "user_ids" in values[0]:
        listed = values[0]["user_ids"]
        return listed if isinstance(listed, list) else []
    return values


def _json_id(value: object) -> str:
    if isinstance(value, dict):
        value = value.get(find("user", list(value), Columns()))
    return as_text(value).strip()
