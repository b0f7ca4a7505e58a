"""A row for each interaction, where a cell lists several."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from harp.experiments.datasets.choices import SPLITS
from harp.experiments.datasets.columns import key
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.sampling import SAMPLED_ROWS
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.values import Numbers, id_list, texts

STEP_COLUMN = "place in the history"
_OF_LISTS = re.compile(r".*ids|items|history|sequence")
_OF_A_HISTORY = re.compile(r"hist|past|prev|prior|seq|^item(id)?list$")
_FIRST_ROWS = 200
_FEWEST_LISTS = 5


def with_lists_spread(table: Table, parts: dict[str, str], reading: Reading) -> Table:
    """Where the item's cell is a list. Lists that run beside it are spread too."""
    name = parts["item"]
    spelled = r"[\s,;|]" if _OF_LISTS.fullmatch(key(name)) else r"^\[[^]]*,.*]$"
    if not _has_lists(table, name, spelled) and not _joins_ids(table, name, reading):
        return table
    lists = {name: _lists(table, name)}
    lengths = list(map(len, lists[name]))
    for other in (each for each in table.names if each not in (name, parts["user"])):
        if cells := _lists_of_lengths(table, other, lengths):
            lists[other] = cells
    spread = {other: pd.Series(cells, table.frame.index) for other, cells in lists.items()}
    return replace(table, frame=table.frame.assign(**spread).explode(list(lists)))


def _joins_ids(table: Table, name: str, reading: Reading) -> bool:
    """Whether cells like `p12|p40` are lists. In a key like `p12|red`, each part has its place."""
    if reading.published:
        return False
    cells = texts(table.frame[name].iloc[:SAMPLED_ROWS]).drop_duplicates()
    joined = cells[cells.str.fullmatch(r"[^\s,;|]+( ?[,;|] ?[^\s,;|]+)+")]
    if len(joined) < _FEWEST_LISTS or joined.str.fullmatch(r"\d{1,3}(,\d{3})+|\d+,0").all():
        return False
    lists = [each for cell in joined if (each := id_list(cell, table.name))]
    alone = set(cells) - set(joined)
    first, later = {each[0] for each in lists}, {id for each in lists for id in each[1:]}
    shares = (len(first & (later | alone)) / len(first), len(later & (first | alone)) / len(later))
    # Always two numbers may be a place on a grid, and titles with spaces would be cut up.
    is_a_pair = cells.str.fullmatch(r"[-\d.]+\D+[\d.]+").all()
    if min(shares) > 0.3 and not is_a_pair and not any(" " in cell for cell in alone):
        reading.note(f"Cells of {name!r} like {joined.iloc[0][:60]!r} were read as lists of items.")
        return True
    if sum(map(_are_alike, lists)) > len(cells) / 5:
        reading.warn(
            f"Each cell of {name!r} like {joined.iloc[0][:60]!r} counts as one item. If they are "
            "lists, rename the column to item_ids."
        )
    return False


def _lists_of_lengths(table: Table, name: str, lengths: list[int]) -> list[list[str]] | None:
    """A column's cells as lists, if they have these lengths by more than chance."""
    cells = table.frame[name].tolist()
    for split in (id_list, _split_at_marks):
        lists = [split(cell, table.name) for cell in cells]
        if list(map(len, lists)) != lengths:
            continue
        # A date and its hour are two words, as long as any list of two items.
        is_listed = _has_lists(table, name, r"^\[|[;|]") or len(set(lengths)) > 1
        if is_listed or all(map(_are_alike, lists[:_FIRST_ROWS])):
            return lists
    return None


def _split_at_marks(cell: object, place: str) -> list[str]:
    """For a list whose entries have spaces, as times do."""
    if not isinstance(cell, str):
        return id_list(cell, place)
    return [each.strip(" '\"") for each in re.findall(r"[^,;|\[\]]+", cell)]


def _are_alike(entries: list[str]) -> bool:
    """Whether they differ only in their numbers."""
    return len({re.sub(r"^-|[\d.]+", "", each) for each in entries}) <= 1


def with_histories_spread(table: Table, parts: dict[str, str], reading: Reading) -> Table:
    """Where each row has an item and the list of those before it, as next-item models train on.

    An item that is only in such lists gets a row too, just before the first row that lists it.
    """
    if not (name := _history_column(table, parts)):
        return table
    reading.columns["history"] = name
    histories = _lists(table, name)
    users, items = (texts(table.frame[parts[part]]).tolist() for part in ("user", "item"))
    seen: set[tuple[str, str]] = set()
    sources: list[int] = []
    places: list[int | None] = []  # in the source row's history, or None for its own item
    for at in _oldest_first(table, parts, histories):
        for place, item in [*enumerate(histories[at]), (None, items[at])]:
            if place is None or (users[at], item) not in seen:
                seen.add((users[at], item))
                sources.append(at)
                places.append(place)

    def column(own: str, lists: list[list[str]] | None, otherwise: str = "") -> list[str]:
        cells = texts(table.frame[own]).tolist()
        return [
            cells[at] if place is None else lists[at][place] if lists else otherwise
            for at, place in zip(sources, places, strict=True)
        ]

    frame = table.frame.iloc[sources].copy()
    frame[parts["item"]] = column(parts["item"], histories)
    for part, otherwise in (("rating", ""), ("review", ""), ("label", "1"), ("split", "train")):
        if own := parts.get(part):
            frame[own] = column(own, _beside(table, own, histories), otherwise)
    # The row's other cells are about its own item.
    about_the_item = [each for each in table.names if each not in parts.values()]
    frame[about_the_item] = frame[about_the_item].astype(object)
    frame.loc[np.array([place is not None for place in places]), about_the_item] = ""
    frame[STEP_COLUMN] = np.arange(len(frame))
    parts["sequence"] = STEP_COLUMN
    return replace(table, frame=frame.drop(columns=name))


def _history_column(table: Table, parts: dict[str, str]) -> str | None:
    """It lists items, and is named for the past or holds what the row above chose."""
    head = replace(table, frame=table.frame.iloc[:_FIRST_ROWS])
    items = texts(head.frame[parts["item"]]).tolist()
    for name in sorted(set(table.names) - set(parts.values())):
        if not _has_lists(head, name, r"^[^.]+[\s,;|][^.]+$"):
            continue
        lists = _lists(head, name)
        continued = sum(each[-1:] == [item] for item, each in zip(items, lists[1:], strict=False))
        if continued > len(lists) / 3 and any(len(each) > 2 for each in lists):
            return name
        listed = {item for each in lists for item in each}
        is_of_items = "item" in key(name) or _holds_any(table, parts["item"], listed)
        if _OF_A_HISTORY.search(key(name)) and is_of_items and not _is_of_more(name):
            return name
    return None


def _is_of_more(name: str) -> bool:
    return bool(re.search("rating|time|title|name|cat|neg|len", key(name)))


def _holds_any(table: Table, name: str, ids: set[str]) -> bool:
    return bool(texts(table.frame[name]).isin(ids).any())


def _oldest_first(table: Table, parts: dict[str, str], histories: list[list[str]]) -> list[int]:
    """By part of the split, then by length of history, and then as they are in the file."""
    stages: Numbers = np.zeros(len(histories))
    if split := parts.get("split"):
        named = texts(table.frame[split]).str.lower().map(SPLITS)
        stages = np.asarray(named.map({"train": 0, "valid": 1, "test": 2}), float)
    order: list[int] = np.lexsort(np.array([list(map(len, histories)), stages])).tolist()
    return order


def _beside(table: Table, own: str, histories: list[list[str]]) -> list[list[str]] | None:
    """The lists that run beside the histories, as `rating_list` does for `rating`."""
    for name in sorted(table.names):
        if name != own and key(own) in key(name):
            lists = _lists(table, name)
            if list(map(len, lists)) == list(map(len, histories)):
                return lists
    return None


def _has_lists(table: Table, name: str, spelled: str) -> bool:
    return any(
        isinstance(cell, list | np.ndarray) or re.search(spelled, str(cell).strip())
        for cell in table.frame[name].iloc[:_FIRST_ROWS].tolist()
    )


def _lists(table: Table, name: str) -> list[list[str]]:
    return [id_list(cell, table.name) for cell in table.frame[name]]
