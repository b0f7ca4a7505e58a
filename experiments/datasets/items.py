"""From a table of items, or of users, to a dataset's own."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import takewhile
from typing import Any

import pandas as pd

from harp.experiments.config.data import Columns
from harp.experiments.config.wording import counted
from harp.experiments.datasets.columns import USUAL_NAMES, field_name, find, key, optional, require
from harp.experiments.datasets.dataset import User
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.times import times
from harp.experiments.datasets.values import BLANKS, ids, phrases, prose, texts, untagged
from harp.protocols import Item, keyed_hash
from harp.protocols.base import slim

Cells = Mapping[str, Any]
"""Cells by field name. `title`, `description` and `categories` go by those names."""
ItemMaker = Callable[[str, Cells, str], Item]
"""Given the id, the row and its place in the file."""

TEXT_PARTS = ("title", "description", "categories")
LONGEST_ATTRIBUTE = 80
MOST_ATTRIBUTE_VALUES = 20
FEWEST_TITLES = 5
LONGEST_TITLE = 120
YEARS_IN_TITLES = range(1800, 2040)
DISTINCT_TITLES = 0.6
"""Chains and remakes share names too, but leave more than this share distinct."""

# These are computed from everyone's interactions, held-out ones included, or say nothing.
_WITHHELD = re.compile(
    r"(^|_)(also|related|similar|popular|best_?sell|top_?sell|unnamed|num(_|$)|number_of)"
    r"|(bought|rank(s|ed|ing)?|(?<!ope)ratings?|(?<!p)review(s|ed|ers?)?|(?<!whole)sales|sold"
    r"|votes?|stars|scores?|(?<![a-z]{2})count|(?<!p)views|clicks)(_|$)"
    r"|(url|image|video|link|thumbnail)s?(_?[sml\d])?$|^(sales|review|rating)|^\d*$"
)
_OF_CONTENT = re.compile(r"(age|content|maturity|parental|mpaa|esrb|pegi|energy|safety)_?rating")
_SUMS = re.compile(r"((grand|sub) ?)?(totals?|sum|count|average):?", re.IGNORECASE)
_DIGIT = re.compile(r"\d")
YEARS = ("year", "releaseyear", "publicationyear", "yearofpublication", "releasedate")
_YEAR_IN_TITLE = re.compile(r"\((\d{4})(?:[-–]\d{0,4})?\)\s*$")
_ALL_PARTS = frozenset(USUAL_NAMES["user"] + USUAL_NAMES["item_id"] + USUAL_NAMES["time"])


def make_item(item_id: str, row: Cells, place: str) -> Item:
    """An item from any table. Short text in other columns becomes attributes."""
    title = prose(row.get("title"), place)
    attributes = {}
    for name, cell in row.items():
        if _is_attribute(name) and (values := _short_values(name, cell, place)):
            attributes[name] = _shared(values)
    dated = (re.search(r"\b\d{4}\b", prose(row[name], place)) for name in row if key(name) in YEARS)
    if year := next(filter(None, dated), None):
        attributes["year"] = (year[0],)
    elif year := _YEAR_IN_TITLE.search(title):
        attributes["year"] = (year[1],)
    return Item(
        id=item_id,
        title=title,
        description=untagged(prose(row.get("description"), place)),
        categories=_shared(phrases(row.get("categories"), place)),
        attributes=attributes,
    )


def _shared(values: tuple[str, ...]) -> tuple[str, ...]:
    """Most values recur, and one copy of each will do."""
    return tuple(map(sys.intern, values))


def read_items(table: Table, reading: Reading, make: ItemMaker = make_item) -> dict[str, Item]:
    """Every listed item. Of rows that share an id, the first is used."""
    columns = reading.settings.columns
    id_name = item_id_column(table.names, reading) or require(
        "item_id", table.names, columns, table.name
    )
    reading.files["items"], reading.columns["item_id"] = table.name, id_name
    fields = {field_name(name): name for name in table.names if name != id_name}
    text_parts = _text_parts(table, id_name, reading, published=make is not make_item)
    fields = {
        field: name
        for field, name in fields.items()
        if field not in TEXT_PARTS and name not in text_parts.values()
    }
    fields |= text_parts
    reading.columns |= text_parts
    cells = [table.frame[name].tolist() for name in fields.values()]
    sellers: dict[Any, str] = {}
    if sold_by := optional("seller", table.names, columns, table.name):
        reading.columns["seller"] = sold_by
        named = texts(table.frame[sold_by])
        sellers = named.where(~named.str.lower().isin(BLANKS), "").to_dict()
    items: dict[str, Item] = {}
    listed = ids(table, id_name).tolist()
    below = table.frame.index[_end_of_rows(listed, cells) :]
    for number, item_id, *row in zip(table.frame.index, listed, *cells, strict=True):
        place = table.place_of(number)
        if item_id == id_name and not id_name.isdecimal():
            continue  # joining exports end to end repeats the header
        if item_id and len(below) and number in below:
            reading.skip("a remark below the table of items", place)
        elif item_id in items:
            reading.skip("repeats a listed item", place)
        elif item_id:
            items[item_id] = slim(make(item_id, dict(zip(fields, row, strict=True)), place))
            if sellers and (seller := sellers[number]):
                # A published layout's reader may have tidied it.
                seller = items[item_id].attributes.get(field_name(sold_by or ""), [seller])[0]
                items[item_id] = items[item_id].model_copy(update={"seller": seller})
        elif prose(row, place):
            reading.skip("a listed item with no id", place)
    if make is make_item:
        read = {*TEXT_PARTS, *(name for item in items.values() for name in item.attributes)}
        read.add(field_name(sold_by or ""))
        reading.unused += [n for f, n in fields.items() if f not in read and key(f) not in YEARS]
    return items | _without_model_numbers(items)


def _text_parts(table: Table, id_name: str, reading: Reading, published: bool) -> dict[str, str]:
    """By part, the columns of text. With no title by name, it is the one that reads like titles."""
    columns, found = reading.settings.columns, dict[str, str]()
    for part in TEXT_PARTS:
        stated = optional(part, table.names, columns, table.name)
        if name := stated or text_column(part, table.names, reading):
            found[part] = name
    if "title" not in found and not columns.title and not published:
        taken = {id_name, found.get("categories"), find("seller", table.names, columns)}
        taken.add(found.get("description") if columns.description else None)
        free = sorted(name for name in table.names if name not in taken)
        free.sort(key=lambda name: name != found.get("description"))
        for name in free:
            is_text = name == found.get("description") or _is_attribute(field_name(name))
            if is_text and reads_like_titles(texts(table.frame[name])):
                reading.note(f"{name!r} was taken as the title (data.columns.title).")
                found["title"] = name
                break
    if found.get("description") == found.get("title") and not columns.description:
        found.pop("description", None)
    return found


def reads_like_titles(cells: "pd.Series[str]") -> bool:
    """Given a cell for each item: short phrases, of which few are alike."""
    cells = cells[~cells.str.lower().isin(BLANKS)]
    if len(cells) < FEWEST_TITLES or cells.nunique() < 0.8 * len(cells):
        return False
    has_a_word = cells.str.contains(r"(?:^| )[^\x00-@\[-`{-~]{2,}[,.:]?(?: |$)")
    is_a_list = cells.str.contains(r"^[\[{]|\||://")
    is_a_title = has_a_word & ~is_a_list & (cells.str.len() <= LONGEST_TITLE)
    return bool(is_a_title.mean() > 0.8)


def _end_of_rows(listed: list[str], cells: list[list[Any]]) -> int:
    """Below it are sums, and remarks such as "(20 rows)": words alone, that are like no id."""
    rests = (prose([column[at] for column in cells], "") for at in reversed(range(len(listed))))
    end = len(listed)
    for rest in rests:
        if any(map(str.isalpha, rest)) if _SUMS.fullmatch(listed[end - 1]) else rest:
            break
        end -= 1
    above = listed[:end]  # the rows with more than an id, which show what an id looks like
    spaced = not above or any(" " in each for each in above)
    numbered = bool(above) and all(_DIGIT.search(each) for each in above if each)

    def is_remark(cell: str) -> bool:
        wordy = (" " in cell and not spaced) or (numbered and not _DIGIT.search(cell))
        return wordy or not cell or bool(_SUMS.fullmatch(cell))

    return len(listed) - len([*takewhile(is_remark, reversed(listed[end:]))])


def _without_model_numbers(items: Mapping[str, Item]) -> dict[str, Item]:
    """Where many of the numbers that end titles can be no year, none of them is one."""
    numbered = {
        item.id: int(number[1])
        for item in items.values()
        if "year" in item.attributes
        and (number := _YEAR_IN_TITLE.search(item.title))
        and item.attributes["year"] == (number[1],)
    }
    wrong = [item for item, number in numbered.items() if number not in YEARS_IN_TITLES]
    undated = map(items.__getitem__, numbered if len(wrong) > len(numbered) / 4 else wrong)
    return {
        item.id: item.model_copy(
            update={"attributes": {k: v for k, v in item.attributes.items() if k != "year"}}
        )
        for item in undated
    }


def text_column(part: str, names: list[str], reading: Reading) -> str | None:
    """A usual name, or one that begins as the item's id does: `Place_Name` for `Place_Id`."""
    columns = reading.settings.columns
    if (found := find(part, names, columns)) or getattr(columns, part):
        return found
    noun = re.sub(r"ids?$", "", key(reading.columns.get("item", "")))
    bare = {key(name).removeprefix(noun): name for name in names}
    return bare[found] if (found := find(part, list(bare), columns)) else None


def told_apart(items: Mapping[str, Item], used: Iterable[str], reading: Reading) -> dict[str, Item]:
    """Where many items share titles, as when a publisher's name stands in, each gains more."""
    titles = [items[each].title for each in used if each in items and items[each].title]
    if len(set(titles)) >= DISTINCT_TITLES * len(titles):
        return dict(items)
    reading.warn(
        f"{len(titles):,} items have only {counted(len(set(titles)), 'title')} between them, so "
        "those that share one gain their last category, or a number. If another column has their "
        "names, set data.columns.title."
    )
    # Unused items too, or a name would show that someone chose its item. And never the id, which
    # no mind may see.
    shared = Counter(item.title for item in items.values())
    namesakes: dict[str, list[Item]] = {}
    for item in sorted(items.values(), key=lambda item: keyed_hash(0, "title", item.id)):
        if item.title and shared[item.title] > 1:
            namesakes.setdefault(": ".join([item.title, *item.categories[-1:]]), []).append(item)
    return dict(items) | {
        item.id: item.model_copy(update={"title": f"{name} #{number}" if each[1:] else name})
        for name, each in namesakes.items()
        for number, item in enumerate(each, 1)
    }


def item_id_column(names: list[str], reading: Reading) -> str | None:
    """The one that was set, or else the one named as in the interactions, or else a usual one."""
    columns = reading.settings.columns
    shared = reading.columns.get("item", "")
    if not columns.item_id and not shared.isdecimal():
        return find("item", names, Columns(item=shared)) or find("item_id", names, columns)
    return find("item_id", names, columns)


def read_users(table: Table, reading: Reading) -> dict[str, User]:
    """Instructions and personas. Of a user's rows, the latest that has one is used."""
    columns = reading.settings.columns
    found = {
        part: name
        for part in ("instruction", "persona")
        if (name := optional(part, table.names, columns, table.name))
    }
    if not found:
        return {}
    user = find("user", table.names, columns) or require("user", table.names, Columns(), table.name)
    reading.files["users"] = table.name
    reading.columns |= found
    frame = pd.DataFrame({part: texts(table.frame[name]) for part, name in found.items()})
    frame["user"] = ids(table, user).array
    if (time := reading.columns.get("time")) in table.names and reading.timed:
        frame["time"] = times(table, time, reading.settings)
        frame = frame.sort_values(["time", *found])
    said = frame[list(found)]
    latest = said.where(said != "").groupby(frame["user"].array, sort=False).last().fillna("")
    return {str(name): User.model_validate(row) for name, row in latest.to_dict("index").items()}


@lru_cache(maxsize=1024)
def _is_attribute(name: str) -> bool:
    plain = key(name)
    reserved = name in TEXT_PARTS or plain in YEARS or plain in _ALL_PARTS or name.endswith("_id")
    return not reserved and (bool(_OF_CONTENT.fullmatch(name)) or not _WITHHELD.search(name))


def _short_values(name: str, cell: Any, place: str) -> tuple[str, ...]:
    """Numbers and long text make no phrases. Only a plural column, like `authors`, is split."""
    is_list = name.endswith("s") or not isinstance(cell, str) or "|" in cell or cell[:1] == "["
    values = phrases(cell, place) if is_list else (prose(cell, place),)
    if any(len(value) > LONGEST_ATTRIBUTE for value in values):
        return ()
    return tuple(value for value in values if any(map(str.isalpha, value)))[:MOST_ATTRIBUTE_VALUES]
