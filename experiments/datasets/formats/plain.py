"""A user's own tables, from files or from DataFrames."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from harp.experiments.datasets import prices
from harp.experiments.datasets.candidates import read_candidates
from harp.experiments.datasets.columns import field_name, find, key
from harp.experiments.datasets.dataset import PRICES_UNREAD, Dataset
from harp.experiments.datasets.formats.gathering import check_shards
from harp.experiments.datasets.formats.item_tables import with_more_tables
from harp.experiments.datasets.formats.orders import with_orders
from harp.experiments.datasets.formats.survey import Survey, survey
from harp.experiments.datasets.inline_items import inline_items, inline_names
from harp.experiments.datasets.interactions import SPLIT_COLUMN, find_parts, read_log
from harp.experiments.datasets.items import (
    ItemMaker,
    make_item,
    read_items,
    read_users,
    told_apart,
)
from harp.experiments.datasets.links import read_links
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import File, Folder, Table, column_names, read_table
from harp.experiments.datasets.tables.table import joined
from harp.experiments.datasets.user_columns import read_user_columns, user_column
from harp.protocols import InputError, Item
from harp.protocols.errors import unknown

_OF_USERS = r"(user|customer|member)s?([ _-]?(info|profiles?|features|list))?"
_DOMAIN_WORDS = {
    "movies": r"ml|movies?|movielens|movietv|films?|netflix|instant video",
    "books": r"books?|goodreads|kindle",
    "local": r"yelp\d*|restaurants?",
    "products": r"amazon",
}


def guess_domain(name: str, otherwise: str = "catalogue") -> str:
    """The shipped domain that a dataset's name points to."""
    spaced = field_name(name).replace("_", " ")
    found = (
        domain for domain, words in _DOMAIN_WORDS.items() if re.search(rf"\b({words})\b", spaced)
    )
    return next(found, otherwise)


def read(folder: Folder, reading: Reading) -> Dataset:
    return labelled(read_surveyed(survey(folder, reading), reading), reading, folder.name, "tables")


def labelled(
    dataset: Dataset, reading: Reading, name: str, format: str, domain: str = ""
) -> Dataset:
    return replace(dataset, about=reading.about(name, format, domain or guess_domain(name)))


def read_surveyed(
    found: Survey, reading: Reading, make: ItemMaker = make_item, fields: Collection[str] = ()
) -> Dataset:
    """Reads the tables of a survey. With `fields`, no other column of the items is kept."""
    columns = reading.settings.columns
    wanted = [
        *reading.columns.values(),
        columns.price,
        *([] if found.items else inline_names(found.names, reading)),
        *(find(part, found.names, columns) or "" for part in ("instruction", "persona")),
        # The other columns of a published layout are known to play no part, and are large.
        *(name for name in found.names if make is make_item or key(name) in ("split", "label")),
    ]

    def read(file: File, reading: Reading) -> Table:
        if found.orders:
            return with_orders(read_table(file, reading), found.orders, reading)
        names = found.names if file == found.interactions else column_names(file, reading)
        return read_table(file, reading, [name for name in names if key(name) in map(key, wanted)])

    events = read(found.interactions, reading)
    mapped = {field_name(name) for _, name in columns}
    listed = [name for name in found.item_names if field_name(name) in {*fields, *mapped}]
    items = read_table(found.items, reading, listed if fields else None) if found.items else None
    users = read_table(found.users, reading) if found.users else None
    others = found.others if make is make_item else ()
    dataset = from_tables(events, items, users, reading, make, read, others)
    reading.unused += [name for name in found.names if name not in events.names]
    return dataset


def from_tables(
    events: Table,
    items: Table | None,
    users: Table | None,
    reading: Reading,
    make: ItemMaker = make_item,
    read: Callable[[File, Reading], Table] = read_table,
    others: Sequence[File] = (),
) -> Dataset:
    """`read` reads the rest of the interactions' files. Of `others`, those that fit are used."""
    if reading.pieces:
        tables = [events, *(read(file, reading) for file, _ in reading.pieces[1:])]
        check_shards(tables, reading)
        events = together(tables, [split for _, split in reading.pieces], reading)
    log = read_log(events, reading)
    about_users = users or _table_of_users(others, reading)
    others = [file for file in others if not (about_users and file.name == about_users.name)]
    if make is make_item:
        inline = None if items else inline_items(events, reading)
        items = with_more_tables(items, inline, others, log.interactions, reading)
    else:
        items = items or inline_items(events, reading)
    listed = read_items(items, reading, make) if items else {}
    listed = _priced(listed, items, events, reading)
    people = read_users(users or events, reading)
    used = {*reading.columns.values(), *(items.names if items else ())}
    reading.unused[:0] = [name for name in events.names if name not in used]
    return Dataset(
        reading.about("tables", "tables", "catalogue"),
        log.interactions,
        told_apart(listed, log.interactions["item"].unique() if listed else (), reading),
        people,
        exposures=log.exposures,
        candidates=log.candidates,
        impressions=log.impressions,
        user_columns=read_user_columns(about_users, events, reading),
    )


def _priced(
    listed: dict[str, Item], items: Table | None, events: Table, reading: Reading
) -> dict[str, Item]:
    """With any prices that the table of items has."""
    settings, names = reading.settings, [*events.names, *(items.names if items else ())]
    if not prices.are_wanted(settings):
        for name in prices.price_part(names, settings).values() if not reading.published else ():
            reading.note(f"The prices in {name!r} {PRICES_UNREAD}.")
        return listed
    is_named = settings.columns.price not in ("", "none")
    if items and (is_named or not reading.published):
        for id, price in prices.listed_prices(items, reading).items():
            if id in listed:
                listed[id] = listed[id].model_copy(update={"price": price})
    for part in ("price", "total"):
        name = getattr(settings.columns, part)
        if name not in ("", "none") and not find(part, names, settings.columns):
            raise unknown("column", name, names, f"data.columns.{part} must name one.")
    return listed


def _table_of_users(others: Sequence[File], reading: Reading) -> Table | None:
    for file in (each for each in others if re.fullmatch(_OF_USERS, each.stem.lower())):
        with suppress(InputError):  # it is then noted among the tables that were not used
            if user_column(column_names(file, reading), reading):
                return read_table(file, reading)
    return None


def together(tables: Sequence[Table], splits: Sequence[str], reading: Reading) -> Table:
    """Shards, or the parts of a split, as one table."""
    first, pieces = find_parts(tables[0].names, tables[0].name, reading), []
    for table, split in zip(tables, splits, strict=True):
        parts = find_parts(table.names, table.name, reading)
        if split == "test" and table.frame.empty and splits.count(split) == 1:
            raise InputError(f"{table.name} has no rows. Fill it, or remove it to split afresh.")
        frame = table.frame.rename(columns={parts[p]: first[p] for p in parts if p in first})
        pieces.append(replace(table, frame=frame.assign(**{SPLIT_COLUMN: split} if split else {})))
    return joined(pieces)


def completed(
    dataset: Dataset, links: Table | None, candidates: Table | None, reading: Reading
) -> Dataset:
    """With the tables that refer to its users and items."""
    rows, about = dataset.interactions, dataset.about
    if links:
        dataset = replace(dataset, links=read_links(links, rows["user"], reading))
    if candidates:
        shown = () if dataset.exposures is None else dataset.exposures["item"].unique()
        known = {*dataset.items, *rows["item"].unique(), *shown}
        dataset = replace(dataset, candidates=read_candidates(candidates, known, reading))
    about = reading.about(about.name, about.format, about.domain, about.benchmark)
    return replace(dataset, about=about)
