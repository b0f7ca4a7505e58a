"""Which column plays which part."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from harp.experiments.config.data import Columns
from harp.protocols import InputError
from harp.protocols.errors import unknown


def _ids(nouns: str) -> str:
    listed = nouns.split()
    endings = ("id", "no", "number", "code", "idx", "key")
    return " ".join([*(noun + ending for ending in endings for noun in listed), *listed])


_USERS = "user reviewer customer member visitor client buyer account reader profile person"
_ITEMS = "item movie business product book article track song game anime recipe venue content"
_USUAL = {
    "user": f"{_ids(_USERS)} uid username",
    "item": f"parentasin asin {_ids(_ITEMS)} iid sku isbn stockcode gmapid artistid videoid",
    "time": "timestamp unixreviewtime unixtime datetime eventtime createdat ts date time "
    "reviewtime reviewdate orderdate purchasedate invoicedate transactiondate eventdate ratedat "
    "purchasedat watchedat dateadded created tdat",
    "rating": "rating overall stars score starrating userrating reviewrating bookrating",
    "review": "review reviewtext reviewbody text comment comments body feedback",
    "title": "title name itemname itemtitle productname producttitle movietitle booktitle "
    "businessname moviename trackname songname gamename appname",
    "description": "description desc itemdescription productdescription overview synopsis plot "
    "abstract blurb summary about text",
    "categories": "categories category genres genre class categoryname productcategory "
    "itemcategory cuisines cuisine tags topics subjects department type",
    "instruction": "instruction instructions request",
    "persona": "persona",
}
USUAL_NAMES = {part: tuple(names.split()) for part, names in _USUAL.items()}
"""By part, the names that are recognised, the likeliest first."""
USUAL_NAMES["item_id"] = (*USUAL_NAMES["item"], "id")

_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?\s*$")
_UNIT = re.compile(r"(?<=.)[(\[][^()\[\]]*[)\]]\s*$")
_WORD_EDGE = re.compile(r"(?<=[a-z])(?=[A-Z0-9])")
_LETTER = re.compile(r"[^\W\d_]")
_LONGEST_NAME = 200
_MAY_SHARE = ("item", "item_id", "title")
"""One column can play all of these, where items go by their names."""


@lru_cache(maxsize=4096)
def field_name(column: str) -> str:
    """A column's name in lower case, without its type or unit: `Release Year` is `release_year`."""
    name = unicodedata.normalize("NFKC", column[:_LONGEST_NAME]).casefold()
    return "_".join(re.findall(r"[^\W_]+", _UNIT.sub("", _RECBOLE_TYPE.sub("", name))))


def key(column: str) -> str:
    """What `user_id`, `User ID`, `userId` and `user_id:token` have in common."""
    return field_name(column).replace("_", "")


@lru_cache(maxsize=4096)
def words(column: str) -> tuple[str, ...]:
    """`utcTimestamp` and `UTC timestamp` are both `utc` and `timestamp`."""
    spaced = _WORD_EDGE.sub(" ", column[:_LONGEST_NAME])
    return tuple(filter(None, field_name(spaced).split("_")))


def find(part: str, names: Sequence[str], columns: Columns) -> str | None:
    """The one of `names` that plays a part: the one set in `columns`, or else a usual one."""
    chosen: str = getattr(columns, part)
    if chosen in names and chosen:
        return chosen
    by_key = {key(name): name for name in reversed(names) if key(name)}
    if not chosen:
        taken = {key(name) for other, name in columns if other not in _MAY_SHARE}
        usual = (name for name in USUAL_NAMES.get(part, ()) if name in by_key and name not in taken)
        return by_key.get(next(usual, ""))
    if chosen.isdecimal() and key(chosen) not in by_key:
        return names[int(chosen) - 1] if 0 < int(chosen) <= len(names) else None
    return by_key.get(key(chosen))


def require(part: str, names: Sequence[str], columns: Columns, table: str) -> str:
    if (found := optional(part, names, columns, table)) is not None:
        return found
    if not names:
        raise InputError(f"{table} is empty. It needs a header and a row for each record.")
    listed = ", ".join(repr(name[:40]) for name in names[:20])
    raise InputError(
        f"{table} has no {part.replace('_', ' ')} column that HARP recognises. Its columns are: "
        f"{listed}. Name it with --set data.columns.{part}=NAME, or by its position from 1 if the "
        "file has no header."
    )


def optional(part: str, names: Sequence[str], columns: Columns, table: str) -> str | None:
    """Like `find`, but a column that was set and is not there is an error."""
    found, chosen = find(part, names, columns), getattr(columns, part)
    if found is None and chosen not in ("", "none"):
        raise unknown("column", chosen, names, f"data.columns.{part} must name one of {table}.")
    return found


def recognised(cells: Iterable[str], columns: Columns) -> int:
    """How many parts a row names. It tells a header from a title or from data."""
    keys = {key(cell) for cell in cells if _LETTER.search(cell)}
    if not (keys := keys - {""}):
        return 0
    return sum(
        not keys.isdisjoint(USUAL_NAMES.get(part, ()))
        or (not name.isdecimal() and key(name) in keys)
        for part, name in columns
        if part != "item"  # `item_id` has its usual names
    ) + (key(columns.item) in keys and not columns.item.isdecimal())
