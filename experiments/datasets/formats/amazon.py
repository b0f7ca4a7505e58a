"""Amazon Reviews 2014, 2018 and 2023, by Julian McAuley's lab."""

import re
from dataclasses import replace
from functools import partial

from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.formats.plain import (
    from_tables,
    guess_domain,
    labelled,
    read_surveyed,
)
from harp.experiments.datasets.formats.survey import survey
from harp.experiments.datasets.items import LONGEST_ATTRIBUTE, Cells
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import File, Folder, read_table
from harp.experiments.datasets.tables.delimited import Dialect, read_delimited
from harp.experiments.datasets.values import phrases, prose, untagged
from harp.protocols import Item

# Nothing else is read: `also_buy`, the sales rank and 2023's ratings count held-out purchases.
FIELDS = (
    *("asin", "parent_asin", "title", "description", "feature", "features"),
    *("category", "categories", "brand", "store"),
)

_ASIN, _REVIEWER = rb"(?:B[0-9A-Z]{9}|\d{9}[\dX])", rb"A[0-9A-Z]{8,30}"
_RATINGS_ONLY = {
    ("user", "item", "rating", "timestamp"): _REVIEWER + b"," + _ASIN + rb",[\d.]+,\d+\s",
    ("item", "user", "rating", "timestamp"): _ASIN + b"," + _REVIEWER + rb",[\d.]+,\d+\s",
}
_BROKEN_TITLE = re.compile(r'^\s*<[a-z]+\s[^>]*$|"\s*/>\s*$|^\s*var \w+ ?=')


def read(folder: Folder, reading: Reading) -> Dataset:
    if headerless := ratings_only(folder, reading):
        file, dialect = headerless
        category = re.escape(file.stem.removeprefix("ratings_"))
        named = reading.settings.files.items
        meta = folder.named(named) if named else folder.first(rf"meta_{category}\.jsonl?")
        items = read_table(meta, reading, FIELDS) if meta else None
        items = items and replace(items, frame=items.frame.dropna(axis="columns", how="all"))
        bare = partial(read_delimited, dialect=dialect)
        dataset = from_tables(bare(file, reading), items, None, reading, _item, bare)
    else:
        found = survey(folder, reading)
        file = found.interactions
        # Without metadata, a review's own title and summary must not pass for the item's.
        names = found.names if found.items else list(reading.columns.values())
        dataset = read_surveyed(found._replace(names=names), reading, _item, FIELDS)
    return labelled(dataset, reading, folder.name, "amazon", guess_domain(file.stem, "products"))


def ratings_only(folder: Folder, reading: Reading) -> tuple[File, Dialect] | None:
    """The CSV with no header, whose first two columns changed places in 2018."""
    named = reading.settings.files.interactions
    if not named and folder.first(r"(?!meta_).+\.jsonl?") and not folder.chosen:
        return None
    tables = [folder.chosen] if folder.chosen else folder.matching(r".+\.csv")
    for file in [folder.named(named)] if named else tables if len(tables) == 1 else []:
        for names, first_line in _RATINGS_ONLY.items():
            if re.match(first_line, file.start()):
                return file, Dialect(",", names)
    return None


def _item(item_id: str, row: Cells, place: str) -> Item:
    brand = prose(row.get("brand") or row.get("store"), place).removeprefix("by ")
    brand = re.sub(r"^Visit Amazon's (.+) Page$", r"\1", brand)
    title = row.get("title")
    # The 2018 crawl often caught a piece of the page in place of the title.
    broken = isinstance(title, str) and _BROKEN_TITLE.search(title)
    categories = map(untagged, phrases(row.get("categories"), place))
    features = phrases(row.get("feature") or row.get("features"), place)
    texts = prose(row.get("description"), place), "; ".join(features)
    return Item(
        id=item_id,
        title=("" if broken else untagged(prose(title, place))) or brand,
        description=" ".join(filter(None, map(untagged, texts))),
        categories=tuple(name for name in categories if 0 < len(name) <= LONGEST_ATTRIBUTE),
        attributes={"brand": (brand,)} if 0 < len(brand) <= LONGEST_ATTRIBUTE else {},
    )
