"""Which of a folder's tables holds the interactions, the items and the instructions."""

import re
from typing import NamedTuple

from harp.experiments.datasets.columns import find
from harp.experiments.datasets.formats.orders import Orders, orders_of
from harp.experiments.datasets.interactions import find_parts
from harp.experiments.datasets.items import TEXT_PARTS, item_id_column, text_column
from harp.experiments.datasets.limits import LimitError
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import File, Folder, column_names
from harp.experiments.datasets.tables.folder import several, sheets
from harp.protocols import InputError

SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".txt", ".dat", ".inter", ".item", ".json", ".jsonl", ".ndjson"),
    *(".parquet", ".pq", ".xlsx", ".xlsm", ".xls"),
)
_COMPANIONS = (
    *(("review", "business"), ("review", "item")),
    *(("ratings", "movies"), ("interactions", "items")),
)
_EVENTS = re.compile(
    r"interaction|rating|review|event|purchase|order|transaction|history|(?<![a-z])logs?(?![a-z])"
)
LISTINGS = re.compile(r"(?<![a-z])(items?|meta(data)?|products|movies|books|business(es)?|catalog)")


class Survey(NamedTuple):
    interactions: File
    names: list[str]
    items: File | None
    item_names: list[str]
    users: File | None
    orders: Orders | None
    others: tuple[File, ...]
    """Tables that play none of those parts, and may yet fit the items."""


def survey(folder: Folder, reading: Reading) -> Survey:
    """Goes by settings first, then by columns, then by the files' names."""
    files = reading.settings.files
    pointed = folder.named(files.interactions) if files.interactions else folder.chosen
    if pointed:
        headers = {pointed: column_names(pointed, reading)}
        events = pointed
    else:
        headers = _headers(folder, reading)
        events = _interactions(folder, headers, reading)
    if pointed:
        headers = _headers(folder, reading, beside=pointed) | headers
    names = headers[events]
    if orders := orders_of(events, headers, reading.settings.columns):
        names = [*names, *orders.added]
        del headers[orders.file]
    reading.columns |= find_parts(names, events.name, reading)
    others = {file: each for file, each in headers.items() if file != events}
    items = folder.named(files.items) if files.items else _items(folder, events, others, reading)
    users = folder.named(files.users) if files.users else _users(others, reading)
    rest = tuple(file for file in others if file not in (items, users))
    if rest and (reading.published or files.items):
        reading.note(f"Tables that were not used: {', '.join(each.name for each in rest[:10])}.")
        rest = ()
    item_names = (headers.get(items) or column_names(items, reading)) if items else []
    return Survey(events, names, items, item_names, users, orders, rest)


def _headers(folder: Folder, reading: Reading, beside: File | None = None) -> dict[File, list[str]]:
    """Each table's columns, or none for one that cannot be read."""
    headers: dict[File, list[str]] = {}
    for file in folder.files:
        if file.suffix not in SUFFIXES or file == beside:
            continue
        if folder.chosen and beside and not _companion(file, beside):
            continue
        try:
            for sheet in sheets(file):
                headers[sheet] = column_names(sheet, reading)
        except LimitError:
            raise
        except InputError:
            headers[file] = []
    return headers


def _companion(file: File, events: File) -> bool:
    """A single file may lie among unrelated ones, so only these names go with it."""
    if file.stem.startswith("meta_"):
        return file.stem.removeprefix("meta_") in events.stem
    return any(
        one in events.stem and file.stem == events.stem.replace(one, other)
        for one, other in _COMPANIONS
    )


def _interactions(folder: Folder, headers: dict[File, list[str]], reading: Reading) -> File:
    columns, files = reading.settings.columns, reading.settings.files
    spoken_for = [folder.named(name) for name in (files.items, files.users) if name]
    tables = [file for file in headers if file not in spoken_for]
    if not tables:
        raise InputError(
            f"{folder.name} has no table of interactions. HARP reads CSV, TSV, JSON lines, Parquet "
            "and .xlsx files, plain or compressed, with a user and an item in each row."
        )
    found = [
        file
        for file in tables
        if find("user", headers[file], columns) and find("item", headers[file], columns)
    ]
    found = found or [file for file in tables if orders_of(file, headers, columns)]
    named = [file for file in tables if _EVENTS.search(file.stem)]
    # A damaged table must not be passed over for another, such as the tags or the tips.
    likeliest = [file for file in found if file in named] or [
        file for file in named if not headers[file]
    ]
    found = likeliest or [file for file in found if not LISTINGS.search(file.stem)] or found
    if len(found) > 1:
        raise several(folder, found)
    unlisted = [file for file in tables if not LISTINGS.search(file.stem)]
    if not (found or named or unlisted):
        raise InputError(
            f"{folder.name} has a table of items, {tables[0].name}, but none of interactions. "
            "Put the reviews or ratings beside it."
        )
    of_users = [file for file in unlisted if find("user", headers[file], columns)]
    best = (found or named or of_users or unlisted)[0]
    headers[best] = headers[best] or column_names(best, reading)
    return best


def _items(
    folder: Folder, events: File, others: dict[File, list[str]], reading: Reading
) -> File | None:
    columns = reading.settings.columns
    tables = {
        file: names
        for file, names in others.items()
        if columns.user.isdecimal() or not find("user", names, columns)
    }
    # A file that is named like an item table is read even if it looks wrong, to say what is.
    named = [file for file in tables if LISTINGS.search(file.stem) and not file.sheet]
    described = [
        file
        for file, names in tables.items()
        if not re.search("user|customer|member", file.stem)
        and item_id_column(names, reading)
        and any(text_column(part, names, reading) for part in TEXT_PARTS)
    ]
    found = [file for file in described if file in named] or described or named
    if any(file.stem.startswith("meta_") for file in found) and len(found) > 1:
        found = [file for file in found if _companion(file, events)] or found
    # Shards are joined, and so are tables that say different things. Rivals need a choice.
    titled = {shard_family(file) for file in found if text_column("title", tables[file], reading)}
    if len(titled) > 1 or (reading.published and len(found) > 1):
        raise several(folder, found, "items")
    return min(found, key=lambda file: shard_family(file) not in titled, default=None)


def shard_family(file: File) -> str:
    """What the names of files have in common that differ in their numbers alone."""
    return re.sub(
        r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\d+", "0", file.sheet or file.plain_name
    )


def has_a_log(folder: Folder, reading: Reading) -> bool:
    """Whether any table names a user and an item."""
    columns = reading.settings.columns
    return not columns.user.isdecimal() and any(
        find("user", names, columns) and find("item", names, columns)
        for names in _headers(folder, reading, folder.chosen).values()
    )


def _users(others: dict[File, list[str]], reading: Reading) -> File | None:
    columns = reading.settings.columns
    for file, names in others.items():
        if find("user", names, columns) and (
            find("instruction", names, columns) or find("persona", names, columns)
        ):
            return file
    return None
