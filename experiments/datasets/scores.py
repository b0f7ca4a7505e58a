"""A table of scores from the user's own recommender."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from harp.experiments.config.data import Columns
from harp.experiments.datasets.columns import find, key
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import File, read_table
from harp.experiments.datasets.tables.folder import sheets
from harp.experiments.datasets.tables.table import numbered
from harp.experiments.datasets.values import BLANKS, ids, signed_numbers, texts
from harp.protocols import InputError

_SCORE = r"(pred(icted|iction)?)?(score|rating)|pred(iction)?|prob(ability)?|relevance"


def read_scores(source: Path | pd.DataFrame) -> dict[str, dict[str, float]]:
    """By user and item. Higher is better, unless the only figure is a column called `rank`."""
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
    scores = -scores if key(named[0]) == "rank" else scores
    found: dict[str, dict[str, float]] = {}
    rows = zip(users.tolist(), items.tolist(), scores.tolist(), filled & ~unread, strict=True)
    for at, (name, item_id, score, usable) in enumerate(rows):
        if usable and found.setdefault(name, {}).setdefault(item_id, score) != score:
            raise InputError(
                f"{table.place(at)}: user {name!r} has a second score for item {item_id!r}. "
                "Keep one."
            )
    return found
