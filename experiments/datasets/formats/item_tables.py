"""A folder's other tables. Those whose ids fit the items are joined to them, and the rest named."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from harp.experiments.datasets.columns import find, key
from harp.experiments.datasets.formats.leftovers import mention, share_among
from harp.experiments.datasets.items import item_id_column, text_column
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import File, Table, read_table
from harp.experiments.datasets.tables.opening import first_rows
from harp.experiments.datasets.tables.table import joined
from harp.experiments.datasets.times import times
from harp.experiments.datasets.values import BLANKS, ids, texts
from harp.protocols import InputError

_PROPERTY = re.compile(r"(property|attribute|field|feature|key)(name|id)?")
_CATEGORY_CODE = re.compile(r"(category|genre|cat)(id|code)")
_CODE = re.compile(r"(id|code)$")
_MOST_PROPERTIES = 50
_DEEPEST_TREE = 10


def with_more_tables(
    listing: Table | None,
    inline: Table | None,
    others: Sequence[File],
    interactions: pd.DataFrame,
    reading: Reading,
) -> Table | None:
    """One table of items, from the main one or the log's own columns, and from any that fit."""
    tables = _readable(others, listing or inline, reading)
    items = interactions["item"].unique().tolist() if tables else []
    if listing:
        shards = [each for each in tables if _same_columns(each, listing)]
        tables = [each for each in tables if not _same_columns(each, listing)]
        listing = joined([listing, *shards]) if shards else listing
        listing = _by_property(listing, reading) or listing
    listing = listing or inline
    unfit = []
    for group in _by_columns(tables):
        table = joined(group) if len(group) > 1 else group[0]
        more = _of_items(table, items, reading)
        if more:
            listing = _merged(listing, more, reading) if listing else more
        else:
            unfit += group
    for table in unfit:
        if looked_up := listing and _looked_up(listing, table, reading):
            listing = looked_up
        else:
            mention(table, interactions, reading)
    return listing and _with_categories_from_codes(listing, reading)


def _readable(files: Sequence[File], listing: Table | None, reading: Reading) -> list[Table]:
    """Whole where their columns could fit, and otherwise their first rows."""
    tables, codes = [], set(map(key, listing.names if listing else ()))
    for file in files:
        aside = Reading(reading.settings)
        try:
            table = first_rows(file, aside)
        except InputError as error:
            reading.note(f"Not used: {error}")
            continue
        shared = codes.intersection(map(key, table.names))
        could_fit = item_id_column(table.names, reading) or any(map(_CODE.search, shared))
        if could_fit and not _is_of_users(table, reading):
            table = read_table(file, reading)
        tables.append(table)
    return tables


def _is_of_users(table: Table, reading: Reading) -> bool:
    has_users = find("user", table.names, reading.settings.columns)
    return bool(has_users or re.search("user|customer|member", table.name.lower()))


def _same_columns(one: Table, other: Table) -> bool:
    return set(map(key, one.names)) == set(map(key, other.names))


def _by_columns(tables: list[Table]) -> list[list[Table]]:
    groups: dict[frozenset[str], list[Table]] = {}
    for table in tables:
        groups.setdefault(frozenset(map(key, table.names)), []).append(table)
    return list(groups.values())


def _of_items(table: Table, items: Sequence[str], reading: Reading) -> Table | None:
    """With a row for each item and its id in the log's own column, if it is a table of items."""
    item, id_name = reading.columns["item"], item_id_column(table.names, reading)
    if id_name is None or len(table.names) < 2 or _is_of_users(table, reading):
        return None
    # Small numbers fit any ids, so a table of something else must not pass by its `id` alone.
    if key(id_name) == "id" and not 0.8 < len(table.frame) / len(items) < 1.25:
        return None
    if share_among(items, table.frame[id_name]) < 0.1:
        return None
    table = _by_property(table, reading) or table
    frame = table.frame.assign(**{id_name: ids(table, id_name)}).rename(columns={id_name: item})
    if not frame[item].duplicated().any():
        return replace(table, frame=frame)
    # Several rows for an item may be its categories. Any other text may be people's reviews.
    if len(table.names) != 2 or not (name := text_column("categories", table.names, reading)):
        return None
    return replace(table, frame=texts(frame[name]).groupby(frame[item]).agg("|".join).reset_index())


def _by_property(table: Table, reading: Reading) -> Table | None:
    """From rows of an item, a property and its value, a column for each common property."""
    by_key = {key(name): name for name in table.names}
    named = next((name for each, name in by_key.items() if _PROPERTY.fullmatch(each)), None)
    if not (named and "value" in by_key and (id_name := item_id_column(table.names, reading))):
        return None
    rows = pd.DataFrame(
        {
            id_name: ids(table, id_name),
            "property": texts(table.frame[named]),
            "value": texts(table.frame[by_key["value"]]),
        }
    )
    if time := find("time", table.names, reading.settings.columns):
        # A later value may be later than a test item.
        rows = rows.iloc[times(table, time, reading.settings).argsort(kind="stable")]
    rows = rows.drop_duplicates([id_name, "property"])
    common = rows["property"].value_counts().index.difference([id_name], sort=False)
    rows = rows[rows["property"].isin(common[:_MOST_PROPERTIES])]
    wide = rows.pivot(index=id_name, columns="property", values="value").reset_index()
    return Table(table.name, wide.set_axis(wide.index + 1), "item")


def _merged(listing: Table, more: Table, reading: Reading) -> Table:
    """A column that both have is the first one's."""
    id_name, item = item_id_column(listing.names, reading), reading.columns["item"]
    if id_name is None:
        return listing  # reading it will say what is wrong
    known = set(map(key, listing.names))
    new = [name for name in more.names if name != item and key(name) not in known]
    added = more.frame.set_index(item)[new]
    return _with_columns(listing, ids(listing, id_name), added, more.name)


def _looked_up(listing: Table, table: Table, reading: Reading) -> Table | None:
    """With what a table says of some code that the items have, such as their category's."""
    id_name, by_key = item_id_column(listing.names, reading), {key(n): n for n in listing.names}
    for name in () if _is_of_users(table, reading) else table.names:
        own = by_key.get(key(name))
        if own is None or own == id_name or not _CODE.search(key(name)):
            continue
        codes, theirs = ids(listing, own), ids(table, name)
        if theirs.duplicated().any() or share_among(set(codes) - {""}, theirs) < 0.5:
            continue
        added = pd.DataFrame(index=theirs)
        for other in (each for each in table.names if each != name):
            cells = table.frame[other].set_axis(theirs)
            if "parent" in key(other):
                cells = _ancestors(ids(table, other).set_axis(theirs))
            # Its `name` is the category's, and not the item's.
            field = _CODE.sub("", key(name)) if key(other) in ("name", "title") else other
            if key(field) not in by_key:
                added[field] = cells
        return _with_columns(listing, codes, added, table.name)
    return None


def _ancestors(parents: "pd.Series[str]") -> "pd.Series[str]":
    line = above = parents
    for _ in range(_DEEPEST_TREE):
        above = above.map(parents).fillna("")
        line = line + "|" + above
    return line.str.strip("|")


def _with_columns(
    listing: Table, keys: "pd.Series[str]", added: pd.DataFrame, source: str
) -> Table:
    columns = {str(name): added[name].reindex(keys).array for name in added}
    return replace(listing, name=f"{listing.name}, {source}", frame=listing.frame.assign(**columns))


def _with_categories_from_codes(table: Table, reading: Reading) -> Table:
    """Items that share a category's code are alike, though nothing gives it a name."""
    coded = [name for name in table.names if _CATEGORY_CODE.fullmatch(key(name))]
    columns = reading.settings.columns
    if not coded or columns.categories or text_column("categories", table.names, reading):
        return table
    coded += [name for name in table.names if key(name) in ("parentid", "parentcategoryid")]
    paths = zip(*(texts(table.frame[name]).tolist() for name in coded), strict=True)
    categories = [
        [f"category {code}" for code in "|".join(path).split("|") if code.lower() not in BLANKS]
        for path in paths
    ]
    frame = table.frame.drop(columns=coded)
    return replace(table, frame=frame.assign(categories=pd.Series(categories, frame.index, object)))
