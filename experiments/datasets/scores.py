"""A table of scores from the user's own recommender."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harp.experiments.config.data import Columns
from harp.experiments.datasets.columns import find, key
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import File, read_table
from harp.experiments.datasets.tables.folder import sheets
from harp.experiments.datasets.tables.table import numbered
from harp.experiments.datasets.values import BLANKS, ids, signed_numbers, texts
from harp.protocols import InputError

_SCORE = r"(pred(icted|iction)?)?(score|rating)|pred(iction)?|prob(ability)?|relevance"
_LOWER_IS_BETTER = r"rank|^pos$|position|place|dist(ance)?$|loss|error|cost"


def read_scores(source: Path | pd.DataFrame) -> dict[str, dict[str, float]]:
    """By user and item. Higher is better: places and distances are negated."""
    reading = Reading()
    if isinstance(source, Path):
        table = read_table(sheets(File(source))[0], reading)
    else:
        table = numbered("The table of scores", source)
    if reading.skipped:
        cause, place = next(iter(reading.first_skipped.items()))
        raise InputError(f"{place}: {cause}. Correct the row.")
    user, item = (find(part, table.names, Columns()) for part in ("user", "item"))
    rest = [name for name in table.names if name not in (user, item) and name[0] != "#"]
    named = [name for name in rest if re.fullmatch(_SCORE, key(name))]
    named = [name for name in named if key(name) != "rating"] or named or rest
    if not (user and item and len(named) == 1):
        raise InputError(
            f"{table.name} needs three columns called user, item and score. It has: "
            f"{', '.join(repr(name[:40]) for name in table.names[:20])}."
        )
    users, items = ids(table, user), ids(table, item)
    scores = signed_numbers(table.frame[named[0]])
    filled = ((users != "") & (items != "") & (users != user)).to_numpy()
    if (unread := filled & np.isnan(scores)).any():
        cells = texts(table.frame[named[0]]).str.lower()
        if (wrong := unread & ~cells.isin([*BLANKS, "-inf"]).to_numpy()).any():
            at = int(wrong.argmax())
            raise InputError(f"{table.place(at)}: {cells.iloc[at][:60]!r} is not a number.")
    kept = filled & ~unread
    if _is_lower_better(table.name, named[0], users.to_numpy()[kept], scores[kept]):
        scores = -scores
    found: dict[str, dict[str, float]] = {}
    rows = zip(users.tolist(), items.tolist(), scores.tolist(), kept, strict=True)
    for at, (name, item_id, score, usable) in enumerate(rows):
        if usable and found.setdefault(name, {}).setdefault(item_id, score) != score:
            raise InputError(
                f"{table.place(at)}: user {name!r} has a second score for item {item_id!r}. "
                "Keep one."
            )
    return found


def _is_lower_better(table: str, column: str, users: NDArray[Any], figures: NDArray[Any]) -> bool:
    """By the column's name, and otherwise by its values: lists are written best first."""
    if re.fullmatch(_SCORE, key(column)) or "score" in key(column):
        return False
    by_user = pd.Series(figures).groupby(users)
    steps = by_user.diff().dropna()
    rises, falls = (steps > 0).any(), (steps < 0).any()
    if re.search(_LOWER_IS_BETTER, key(column)):
        if falls and not rises and (figures % 1).any():  # as in `pagerank`
            raise _either_end(table, column, "falls")
        return True
    if not rises:
        return False
    first = figures.min()
    if first in (0, 1) and (by_user.rank(method="first") - 1 + first == figures).all():
        return True  # each user's are 1, 2, 3 and so on
    if not falls:
        raise _either_end(table, column, "rises")
    return False


def _either_end(table: str, column: str, moves: str) -> InputError:
    return InputError(
        f"{table}: each user's {column!r:.40} {moves} from row to row, so either end could be "
        "best. Call the column score if higher is better, or rank if lower is, best row first."
    )
