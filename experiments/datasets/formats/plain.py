"""A user's own tables, from files or from DataFrames."""

import re
from collections.abc import Collection
from dataclasses import replace

from harp.experiments.datasets.columns import field_name, find
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.formats.survey import Survey, survey
from harp.experiments.datasets.interactions import read_interactions
from harp.experiments.datasets.items import (
    ItemMaker,
    inline_items,
    inline_names,
    make_item,
    read_items,
    read_users,
)
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import Folder, Table, read_table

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
        *([] if found.items else inline_names(found.names, reading)),
    ]
    wanted += filter(
        None, (find(part, found.names, columns) for part in ("instruction", "persona"))
    )
    events = read_table(found.interactions, reading, list(dict.fromkeys(wanted)))
    mapped = {field_name(name) for _, name in columns}
    listed = [name for name in found.item_names if field_name(name) in {*fields, *mapped}]
    items = read_table(found.items, reading, listed if fields else None) if found.items else None
    users = read_table(found.users, reading) if found.users else None
    return from_tables(events, items, users, reading, make)


def from_tables(
    events: Table,
    items: Table | None,
    users: Table | None,
    reading: Reading,
    make: ItemMaker = make_item,
) -> Dataset:
    interactions = read_interactions(events, reading)
    listed = read_items(items, reading, make) if items else inline_items(events, reading)
    people = read_users(users or events, reading)
    return Dataset(reading.about("tables", "tables", "catalogue"), interactions, listed, people)
