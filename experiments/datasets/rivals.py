"""Other columns that could be the user or the item."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from harp.experiments.datasets.columns import USUAL_NAMES, key
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.sampling import SAMPLED_ROWS, Column, Sample
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.values import Integers, texts

FEWEST_ROWS = 20
"""With fewer, chance can make one column seem to follow from another, or not to."""


def item_column(table: Table, parts: dict[str, str], reading: Reading) -> str:
    """An `item_id` that differs in every row is the line's own id, if a rival has repeats."""
    name = parts["item"]
    if reading.published or reading.settings.columns.item or len(table.frame) < FEWEST_ROWS:
        return name
    rivals = _usual("item", set(table.names) - set(parts.values()))
    if not rivals or not texts(table.frame[name].iloc[:SAMPLED_ROWS]).is_unique:
        return name
    cells = texts(table.frame[rivals[0]])
    if not 1 < cells[cells != ""].nunique() < 0.9 * (cells != "").sum():
        return name
    if not texts(table.frame[name]).is_unique:
        return name
    reading.warn(
        f"{name!r} is different in every row, so {rivals[0]!r} was taken as the item. To change "
        f"that: --set data.columns.item={name!r}."
    )
    return rivals[0]


def names_items(name: str) -> bool:
    """Whether it is the plural of a usual name, as a column of lists has."""
    return key(name).endswith("s") and key(name)[:-1] in USUAL_NAMES["item"]


def is_a_guess(item: str, reading: Reading) -> bool:
    """Whether the items' column was neither named by a setting nor has a usual name."""
    is_usual = re.sub("ids$", "id", key(item)) in USUAL_NAMES["item"]
    return not is_usual and not reading.settings.columns.item


def mention_rivals(sample: Sample) -> None:
    reading, free = sample.reading, {column.name: column for column in sample.free()}
    for part in ("user", "item"):
        if getattr(reading.settings.columns, part):
            continue
        name = sample.parts[part]
        if part == "item" and is_a_guess(name, reading):
            _mention_a_guess(sample)
            continue
        for rival in _usual(part, free):
            if _cuts_across(free[rival], part):
                reading.warn(
                    f"{name!r} was taken as the {part}, but {rival!r} could be too, and the two "
                    f"disagree. To use that one: --set data.columns.{part}={rival!r}."
                )


def _mention_a_guess(sample: Sample) -> None:
    item = Column(sample.parts["item"], sample)
    taken = f"No column of items was recognised, so {item.name!r} was taken as the item."
    others = [repr(column.name) for column in sample.free() if _could_be_items(column)]
    is_private = len(item.cells) >= FEWEST_ROWS and not _is_shared(item)
    if others:
        taken += f" It could also be {' or '.join(others[:5])}."
    elif is_private:
        taken += " Hardly any two users share one."
    tell = sample.reading.warn if others or is_private else sample.reading.note
    tell(f"{taken} To name another: --set data.columns.item=NAME.")


def _usual(part: str, names: Iterable[str]) -> list[str]:
    """Those that are usual for a part, the likeliest first. Beside an id, `content` is a text."""
    by_key = {key(name): name for name in sorted(names) if key(name) != "content"}
    return [by_key[usual] for usual in USUAL_NAMES[part] if usual in by_key]


def _cuts_across(column: Column, part: str) -> bool:
    """A product's variants and a user's account are no rivals, since one lies within the other."""
    own, other = column.codes[column.cells.index], column.beside(part)
    return len(own) >= FEWEST_ROWS and not _settles(own, other) and not _settles(other, own)


def _could_be_items(column: Column) -> bool:
    return names_items(column.name) or (
        column.cells.nunique() > 10
        and column.cells.str.fullmatch(r"-?\d+[.,]\d*[1-9]\d*").mean() < 0.5
        and not column.is_dated
        and _is_shared(column)
        and not column.describes("user")
        and not column.describes("item")
    )


def _is_shared(column: Column) -> bool:
    return not _settles(column.codes[column.cells.index], column.beside("user"), 0.02)


def _settles(one: Integers, other: Integers, but_for: float = 0.1) -> bool:
    """Whether rows that agree in one column agree in the other, but for a share of them."""
    values = len(np.unique(one))
    pairs = len(pd.DataFrame({"one": one, "other": other}).drop_duplicates())
    return pairs - values <= but_for * (len(one) - values)
