"""MIND: Microsoft's news clicks, with what each user was shown."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.formats.plain import from_tables, labelled
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import File, Folder, Table, read_table
from harp.experiments.datasets.tables.delimited import Dialect, read_delimited
from harp.experiments.datasets.tables.opening import kind_of
from harp.experiments.datasets.tables.table import HEADER_WITHIN, joined
from harp.experiments.datasets.tables.text import first_lines
from harp.experiments.datasets.times import NO_TIME, times
from harp.experiments.datasets.values import ids, texts
from harp.protocols import InputError

BEHAVIOURS = r".*behaviou?rs.*"
_SHOWN = ("impression", "user", "time", "history", "shown")
_NEWS = ("item", "category", "subcategory", "title", "abstract", "url", "entities", "more entities")
_IMPRESSION = re.compile(r"""([\t,;|]) ?"?(?:[^\s,;|"]+-[01] +)+[^\s,;|"]+-[01][ "]*[\t,;|]*$""")
_OWN_TIME = "%m/%d/%Y %I:%M:%S %p"


def read(folder: Folder, reading: Reading) -> Dataset:
    files = reading.settings.files
    file = folder.main(BEHAVIOURS, files.interactions) or folder.chosen
    if file is None:
        raise InputError(f"{folder.name} has no behaviors.tsv, which MIND's format needs.")
    reading.forget_columns("user", "item", "time", "rating")
    parts = {"label": "clicked", "impression": "impression"}
    columns = reading.settings.columns.model_copy(update=parts)
    reading.settings = reading.settings.model_copy(update={"columns": columns})
    listings = [folder.named(files.items)] if files.items else folder.matching(r"news\.\w+")
    news = joined([_news(each, reading) for each in listings]) if listings else None
    if news and len(listings) > 1:
        news = news.where(~news.frame["item"].duplicated().to_numpy())
    dataset = from_tables(_clicks(file, reading), news, None, reading, read=_clicks)
    return labelled(dataset, reading, folder.name, "mind")


def dialect_of(file: File, reading: Reading) -> Dialect | None:
    """`None` unless the lines end in items like `N12-1 N52-0`."""
    aside = Reading(reading.settings)
    if kind_of(file, aside) == "delimited":
        start = first_lines(file, aside).decode().split("\n", HEADER_WITHIN)[:HEADER_WITHIN]
        for line in start:
            if (found := _IMPRESSION.search(line[-20_000:])) and line.count(found[1]) >= 4:
                a_row = re.compile(rf"^\W*\w*\d\W*{re.escape(found[1])}\W*\w|\w-[01] \S+-[01]\b")
                rows = map(a_row.search, start)
                return Dialect(found[1], _SHOWN, next((at for at, r in enumerate(rows) if r), 0))
    return None


def _clicks(file: File, reading: Reading) -> Table:
    """A row for each earlier click and for each item shown."""
    table = read_delimited(file, reading, dialect_of(file, reading) or Dialect("\t", _SHOWN))
    table = table.where((table.frame.apply(texts) != "").any(axis=1).to_numpy())
    own = pd.to_datetime(texts(table.frame["time"]), format=_OWN_TIME, errors="coerce")
    timed = replace(table, frame=own.to_frame()) if own.notna().all() else table
    rows = table.frame.apply(texts).assign(
        user=ids(table, "user"), time=times(timed, "time", reading.settings)
    )
    shown = rows.assign(item=rows["shown"].str.split()).explode("item").dropna(subset="item")
    marked = shown["item"].astype("str")
    shown = shown.assign(item=marked.str[:-2], clicked=marked.str[-1])
    is_marked = marked.str.endswith(("-0", "-1")).to_numpy()
    replace(table, frame=shown).count_skipped(~is_marked, "shown, with no outcome", reading)
    # Each row repeats its user's history, which has an order and no times.
    firsts = rows[rows["time"] != NO_TIME].sort_values("time", kind="stable")
    firsts = firsts.drop_duplicates(["user", "history"])
    past = firsts.assign(item=firsts["history"].str.split()).explode("item").dropna(subset="item")
    before = (past.groupby(level=0).cumcount(ascending=False) + 1) * 10**9
    past = past.assign(time=past["time"] - before, clicked="1", impression="")
    columns = ["user", "item", "time", "clicked", "impression"]
    events = pd.concat([past[columns], shown.loc[is_marked, columns]]).astype({"item": "str"})
    moments = events["time"].to_numpy(np.int64).view("datetime64[ns]")
    return replace(table, frame=events.assign(time=moments))


def _news(file: File, reading: Reading) -> Table:
    first = first_lines(file, Reading(reading.settings)).partition(b"\n")[0].decode()
    if not re.match(r'\W*\w*\d"?[\t,;]', first):
        return read_table(file, reading)
    separator = "\t" if "\t" in first else max(",;", key=first[:60].count)
    table = read_delimited(file, reading, Dialect(separator, _NEWS))
    frame = table.frame
    categories = frame["category"] + "|" + frame["subcategory"]
    return replace(table, frame=frame[["item", "title", "abstract"]].assign(categories=categories))
