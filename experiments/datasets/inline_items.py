"""Items that are described in the rows of their interactions."""

from dataclasses import replace

import pandas as pd

from harp.experiments.datasets.columns import find, key, optional
from harp.experiments.datasets.items import TEXT_PARTS, YEARS, reads_like_titles
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.values import BLANKS, encoded, ids, plain, texts

AGREEING_ROWS = 0.95
AGREEING_TITLES = 0.7
"""A shop renames things, and a column that names each item apart can tell of little else."""
_FIELDS = ("brand", "author", "authors", "artist", "city", *YEARS)
_SAMPLED_ROWS = 1000


def inline_names(names: list[str], reading: Reading) -> list[str]:
    """The columns of a table of interactions that are named as describing the item."""
    found = [find(part, names, reading.settings.columns) for part in (*TEXT_PARTS, "seller")]
    found += sorted(name for name in names if key(name) in _FIELDS)
    return [name for name in dict.fromkeys(found) if name]


def inline_items(table: Table, reading: Reading) -> Table | None:
    """A row for each item, with what its interactions most often say of it.

    A column that varies within an item, such as a review's title, is about the interaction. It
    would carry a held-out one to the agents, so it is left out.
    """
    item, columns = reading.columns["item"], reading.settings.columns
    free = [name for name in table.names if name not in reading.columns.values()]
    named = [name for name in inline_names(table.names, reading) if name in free]
    stated = {
        optional(part, table.names, columns, table.name)
        for part in TEXT_PARTS
        if getattr(columns, part)
    }
    has_title = columns.title or find("title", named, columns)
    unnamed = [] if has_title else [n for n in sorted(free) if n not in named and _wordy(table, n)]
    if not (named or unnamed or item in stated):
        return None
    item_ids = ids(table, item).reset_index(drop=True)
    kept: dict[str, pd.Series[str]] = {}
    for name in (*named, *unnamed):
        usual, agreeing, repeated = _usual(item_ids, texts(table.frame[name]))
        is_title = repeated > 0 and agreeing >= AGREEING_TITLES * repeated
        is_title = is_title and reads_like_titles(usual)
        if repeated:
            steady = agreeing >= AGREEING_ROWS * repeated or agreeing == repeated - 1 > 3
        else:
            steady = "review" not in reading.columns
        if name in stated or is_title or (steady and name in named):
            kept[name] = usual
        elif name in named:
            reading.warn(f"{name!r} is not used: it varies between the rows of one item.")
    if not kept and item not in stated:
        return None
    firsts = item_ids[~item_ids.isin(["", "-", item])].drop_duplicates().sort_values()
    frame = pd.DataFrame({item: firsts} | {n: firsts.map(usual) for n, usual in kept.items()})
    return replace(table, frame=frame.set_axis(table.frame.index[firsts.index]))


def _wordy(table: Table, name: str) -> bool:
    """A quick look, which spares the columns of numbers a full one."""
    step = max(1, len(table.frame) // _SAMPLED_ROWS)
    return bool(texts(table.frame[name].iloc[::step]).str.contains(r"[^\x00-@]{2}").any())


def _usual(
    item_ids: "pd.Series[str]", cells: "pd.Series[str]"
) -> tuple["pd.Series[str]", int, int]:
    """Each item's commonest text. Of the rows after an item's first, how many agree, and all."""
    codes, spellings = encoded(cells)
    tidy = spellings.map(plain).astype("str")
    counts = pd.DataFrame({"item": item_ids, "code": codes}).value_counts(sort=False).reset_index()
    counts["text"] = tidy.array[counts["code"].to_numpy()]
    counts = counts[~counts["text"].str.lower().isin(BLANKS)]
    counts["folded"] = counts["text"].str.lower()
    counts["alike"] = counts.groupby(["item", "folded"])["count"].transform("sum")
    ranked = counts.sort_values(["alike", "count", "text"], ascending=[False, False, True])
    best = ranked.drop_duplicates("item").set_index("item")
    items = len(best)
    return best["text"], int(best["alike"].sum()) - items, int(counts["count"].sum()) - items
