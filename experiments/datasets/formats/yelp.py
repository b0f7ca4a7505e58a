"""The Yelp Open Dataset, from 2014's spelling of its attributes to today's."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from harp.experiments.datasets.columns import key
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.formats.plain import labelled, read_surveyed
from harp.experiments.datasets.formats.survey import survey
from harp.experiments.datasets.items import Cells
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import Folder
from harp.experiments.datasets.tables.records import literal
from harp.experiments.datasets.values import as_text, phrases, prose
from harp.protocols import Item

_FLAGS = {
    "outdoorseating": ("amenities", "outdoor seating"),
    "delivery": ("amenities", "delivery"),
    "takeout": ("amenities", "takeout"),
    "reservations": ("amenities", "reservations"),
    "takesreservations": ("amenities", "reservations"),
    "drivethru": ("amenities", "drive-through"),
    "happyhour": ("amenities", "happy hour"),
    "open24hours": ("amenities", "open all night"),
    "goodforkids": ("good_for", "kids"),
    "goodforgroups": ("good_for", "groups"),
    "goodfordancing": ("good_for", "dancing"),
    "dogsallowed": ("good_for", "dog owners"),
}
_SETS = {"ambience": "ambience", "goodformeal": "meals", "goodfor": "meals"}
_PRICES = {"1": "cheap", "2": "mid-priced", "3": "expensive", "4": "luxury"}
_SPELLINGS = {"latenight": "late night"}


def read(folder: Folder, reading: Reading) -> Dataset:
    dataset = read_surveyed(survey(folder, reading), reading, business)
    return labelled(dataset, reading, folder.name, "yelp", "local")


def business(item_id: str, row: Cells, place: str) -> Item:
    """Stars and the count of reviews come with the catalogue, and are used as given."""
    attributes: dict[str, tuple[str, ...]] = {}
    city = ("city", prose(row.get("city"), place))
    for field, value in (city, *_attributes(row.get("attributes"), place)):
        if value and value not in attributes.get(field, ()):
            attributes[field] = (*attributes.get(field, ()), value)
    stars, count = _number(row.get("stars")), _number(row.get("review_count"))
    return Item(
        id=item_id,
        title=prose(row.get("title"), place),
        description=prose(row.get("description"), place),
        categories=phrases(row.get("categories"), place),
        attributes=dict(sorted(attributes.items())),
        rating=stars if stars is not None and stars <= 5 else None,
        rating_count=None if count is None else int(count),
    )


def _attributes(cell: Any, place: str) -> Iterator[tuple[str, str]]:
    for name, value in _entries(cell, place):
        name = name.removeprefix("restaurants")
        if name in _FLAGS and _is_true(value):
            yield _FLAGS[name]
        elif name.startswith("pricerange"):
            yield "price", _PRICES.get(as_text(value).strip()[:1], "")
        elif name in _SETS:
            chosen = (inner for inner, flag in _entries(value, place) if _is_true(flag))
            yield from ((_SETS[name], _SPELLINGS.get(inner, inner)) for inner in chosen)


def _entries(cell: Any, place: str) -> list[tuple[str, Any]]:
    """Those of a mapping, which Yelp often gives as the text of a Python literal."""
    if isinstance(cell, str):
        cell = literal(cell.strip(), place)
    pairs = cell.items() if isinstance(cell, Mapping) else ()
    return sorted(((key(str(name)), value) for name, value in pairs), key=lambda pair: pair[0])


def _is_true(value: Any) -> bool:
    return as_text(value).strip().lower() == "true"


def _number(cell: Any) -> float | None:
    try:
        number = float(as_text(cell).replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) and number >= 0 else None
