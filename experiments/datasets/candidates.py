"""A table of candidate lists: on each row an item, a list, or numbered columns of items."""

import re
from collections.abc import Set
from dataclasses import replace

import numpy as np
import pandas as pd

from harp.experiments.config.data import Columns
from harp.experiments.config.wording import counted
from harp.experiments.datasets.choices import truths
from harp.experiments.datasets.columns import find, key, require
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.values import id_list, ids
from harp.protocols import InputError


def read_candidates(table: Table, known: Set[str], reading: Reading) -> pd.DataFrame:
    """In the shape of `Dataset.candidates`. A list that names an unknown item is left out."""
    reading.files["candidates"] = table.name
    rows = _rows(table, reading)
    rows = rows[(rows["user"] != "") & (rows["item"] != "")]
    rows = rows.assign(list=rows.groupby(["user", "list"], sort=False).ngroup())
    strange = ~rows["item"].isin(known)
    if strange.any():
        first = rows[strange].iloc[0]
        place, spoiled = table.place(first["at"]), rows["list"].isin(rows["list"][strange])
        cause = f"{place}: item {first['item']!r} is in neither the interactions nor the item table"
        if spoiled.all():
            raise InputError(f"{cause}, and every list has such an item. Spell the ids alike.")
        lists = rows["list"][spoiled].nunique()
        reading.skip("a candidate list with an unknown item", place, lists)
        reading.warn(f"{cause}. Left out: {counted(lists, 'candidate list')}.")
        rows = rows[~spoiled]
    if rows.empty:
        raise InputError(f"{table.name} has no candidates. Give a user and an item in each row.")
    return rows[["user", "list", "item", "chosen"]].reset_index(drop=True)


def _rows(table: Table, reading: Reading) -> pd.DataFrame:
    def called(pattern: str) -> str | None:
        return next((name for name in table.names if re.fullmatch(pattern, key(name))), None)

    def shared(part: str) -> str | None:
        name = reading.columns.get(part, "")
        same = None if name.isdecimal() else find(part, table.names, Columns(**{part: name}))
        return same or find(part, table.names, Columns())

    user = shared("user") or require("user", table.names, Columns(), table.name)
    target = called(r"(target|positive|pos|test|true)(item)?(id)?")
    listed = called(r"(candidate|negative|neg|ranked)(item|list|sample)?(id)?s?|item(id)?s|list")
    item = shared("item")
    if len(wide := [n for n in table.names if re.fullmatch(r"[a-z]+\d+", key(n))]) > 1:
        listed = "negatives" if key(wide[0]).startswith("neg") else "candidates"
        each_row = zip(*(ids(table, name).tolist() for name in wide), strict=True)
        lists = pd.Series(map(list, each_row), table.frame.index)
        table = replace(table, frame=table.frame.assign(**{listed: lists}))
    if listed:
        target = target or item
    item = listed or item or require("item", table.names, Columns(), table.name)
    cells = [id_list(cell, table.name) for cell in table.frame[item]] if listed else []
    group = called(r"(impression|list|case|slate|query)(id)?")
    rows = pd.DataFrame({"user": ids(table, user), "at": np.arange(len(table.frame))})
    rows["target"] = ids(table, target) if target else ""
    rows["list"] = ids(table, group) if group and group != item else rows["target"]
    label = called(r"label|clicked|click|is(target|positive)|relevant")
    if target and not label and set(rows["target"]) <= {"0", "1"}:
        label, rows["target"], rows["list"] = target, "", rows["list"] if group else ""
    rows["chosen"] = truths(table, label) if label else False
    if any(len(each) > 1 for each in cells):
        rows = rows.assign(item=pd.Series(cells, rows.index), list=rows["at"])
        rows = rows.explode("item").dropna(subset="item")
    else:
        rows["item"] = ids(table, item).str.strip("[]'\"" if listed else "")
    if key(item).startswith("neg"):
        if not target:
            raise InputError(f"{table.name} lists negatives. Add their test item as `target`.")
        rows = pd.concat([rows.assign(item=rows["target"]).drop_duplicates("at"), rows])
    rows = rows.astype({"item": "str"}).reset_index(drop=True)
    return rows.assign(chosen=rows["chosen"] | (rows["item"] == rows["target"]))
