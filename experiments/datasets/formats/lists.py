"""A user and then its items on each line, as LightGCN, SASRec and Agent4Rec ship them."""

import re
from collections.abc import Iterable, Iterator

import pandas as pd

from harp.experiments.config.data import Columns
from harp.experiments.datasets.columns import recognised
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.formats.plain import from_tables, labelled
from harp.experiments.datasets.formats.survey import LISTINGS
from harp.experiments.datasets.items import item_id_column
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import File, Folder, Table, column_names, read_table
from harp.experiments.datasets.tables.folder import several
from harp.experiments.datasets.tables.opening import kind_of
from harp.experiments.datasets.tables.text import first_lines, lines

SUFFIXES = (".txt", ".dat", ".csv", ".tsv", ".negative")
WIDER_THAN_A_LOG = 6
_TOKEN = re.compile(r"""[^\s,;|"'()\[\]:]+""")


def read(folder: Folder, reading: Reading) -> Dataset:
    files = reading.settings.files
    found = find_files(folder, reading) or [f for f in folder.files if f.suffix in SUFFIXES]
    file = folder.named(files.interactions) if files.interactions else folder.chosen
    if file is None and len(found) != 1:
        raise several(folder, found or list(folder.files))
    reading.forget_columns("user", "item", "time", "rating")
    listings = (
        each
        for each in folder.files
        if not folder.chosen
        and LISTINGS.search(each.stem)
        and each.suffix != ".txt"
        and item_id_column(column_names(each, reading), reading)
    )
    listing = folder.named(files.items) if files.items else next(listings, None)
    items = read_table(listing, reading) if listing else None
    users = read_table(folder.named(files.users), reading) if files.users else None
    events = read_lists(file or found[0], reading)
    dataset = from_tables(events, items, users, reading, read=read_lists)
    return labelled(dataset, reading, folder.name, "lists")


def find_files(folder: Folder, reading: Reading) -> list[File]:
    tables = (f for f in folder.files if f.suffix in SUFFIXES and not LISTINGS.search(f.stem))
    return [file for file in tables if holds_lists(file, reading)]


def holds_lists(file: File, reading: Reading) -> bool:
    """No header, ids alone, a line for each user, and more or less of them on each."""
    aside = Reading(reading.settings)
    if kind_of(file, aside) != "delimited":
        return False
    start = first_lines(file, aside)[:200_000].decode(errors="ignore").split("\n")[:-1][:500]
    if any(recognised(re.split(r"[,;|\t ]", line), Columns()) > 1 for line in start[:50]):
        return False
    rows = [row for _, row in _rows(start)]
    cells = [cell for row in rows for cell in row[1:]]
    if len(rows) < 2 or len({row[0] for row in rows}) < len(rows):
        return False
    widths = set(map(len, rows))
    ids_alone = all(re.fullmatch(r"[\w-]*\d[\w-]*", cell) for cell in cells)
    by_position = reading.settings.columns.user.isdecimal()
    # In a whole log, some user would have a second line.
    whole = len(start) < 500 and file.suffix == ".txt" and "train" in file.stem
    return ids_alone and (
        (len(widths) > 1 and max(widths) > 4)
        or max(widths) >= WIDER_THAN_A_LOG + 2 * by_position
        or ((len(widths) > 1 or (whole and max(widths) > 2)) and not by_position)
    )


def read_lists(file: File, reading: Reading) -> Table:
    """A row for each item, under the number of its line."""
    reading.check_room_for_text(file, 3)
    numbers: list[int] = []
    users: list[str] = []
    items: list[str] = []
    for number, (user, *listed) in _rows(lines(file, reading)):
        listed = listed or [""]
        numbers += [number] * len(listed)
        users += [user] * len(listed)
        items += listed
    return Table(file.name, pd.DataFrame({"user": users, "item": items}, numbers, dtype="str"))


def _rows(text: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Titles and comments are passed over: the ids in a list have digits."""
    begun = False
    for number, line in enumerate(text, 1):
        row = _TOKEN.findall(line)
        if row and not line.startswith(("#", "sep=")):
            begun = begun or all(re.search(r"\d", cell) for cell in row[-2:] + row[1:2])
            if begun:
                yield number, row
