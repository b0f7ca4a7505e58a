"""InstructRec's four benchmarks, as released and as processed into tab-separated files."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from harp.experiments.config.data import Columns
from harp.experiments.config.wording import counted
from harp.experiments.datasets.columns import key, require
from harp.experiments.datasets.dataset import Dataset, User
from harp.experiments.datasets.formats.pickles import read_columns
from harp.experiments.datasets.formats.plain import from_tables
from harp.experiments.datasets.formats.yelp import business
from harp.experiments.datasets.items import Cells, make_item
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import File, Folder, Table, read_table
from harp.experiments.datasets.tables.table import numbered
from harp.experiments.datasets.times import times
from harp.experiments.datasets.values import as_text, ids, prose, texts
from harp.protocols import InputError, Item

RAW = r".*_recagent.*\.pkl"
PROCESSED = r"instructrec.*\.inter"


class Benchmark(NamedTuple):
    spelling: str
    """How the release's file names begin."""
    domain: str
    users: int
    items: int
    """The paper gives it to the nearest hundred."""


BENCHMARKS = {
    "goodreads": Benchmark("reads", "books", 11_734, 57_400),
    "books": Benchmark("books", "books", 7_377, 120_900),
    "movietv": Benchmark("movietv", "movies", 5_649, 29_000),
    "yelp": Benchmark("yelp", "local", 2_950, 31_600),
}
_YELP_FIELD = re.compile(r"(?:^| \| )(\w+): ")


def read(folder: Folder, reading: Reading) -> Dataset:
    named = reading.settings.files.interactions
    file = folder.main(PROCESSED, named) or folder.main(RAW) or folder.chosen
    if file is None:
        raise InputError(f"{folder.name} has no NAMEAll_recagent.pkl or instructrec-NAME.inter.")
    name = next((name for name, known in BENCHMARKS.items() if known.spelling in file.stem), "")
    spelling = BENCHMARKS[name].spelling if name else re.escape(file.stem.partition("all_")[0])
    if file.suffix == ".pkl":
        dataset = _read_raw(file, folder.first(rf"combined_{spelling}_asin_mapping\.csv"), reading)
    else:
        dataset = _read_processed(file, folder, folder.first(rf".*{spelling}{RAW}"), reading)
    reading.timed = False
    domain = BENCHMARKS[name].domain if name else "catalogue"
    about = reading.about(f"instructrec-{name or file.stem}", "instructrec", domain, name)
    return replace(dataset, about=about)


def _read_raw(file: File, mapping: File | None, reading: Reading) -> Dataset:
    columns = read_columns(file)
    if "asin" not in columns or not all(isinstance(cell, list) for cell in columns["asin"]):
        raise InputError(f"{file.name} is not InstructRec's: it has no column `asin` of lists.")
    histories = columns["asin"]
    names = list(map(as_text, columns.get("reviewerID", ())))
    if reading.settings.columns.user == "row" or len(set(names) - {""}) != len(histories):
        names = list(map(str, range(len(histories))))
        reading.note("A user's id is the number of their row, from 0, as in the processed layout.")
    events = {
        "reviewerID": [name for name, items in zip(names, histories, strict=True) for _ in items],
        "asin": [item for items in histories for item in items],
        "reviewText": _parallel(columns, "reviewText", file),
    }
    rows = [number for number, items in enumerate(histories, 1) for _ in items]
    table = Table(file.name, pd.DataFrame(events, index=rows, dtype=object), "row")
    if mapping:
        items = read_table(mapping, reading)
        index = require("item_id", items.names, Columns(item_id="index"), items.name)
        items = replace(items, frame=items.frame.rename(columns={index: "item_id"}))
        items = replace(items, frame=items.frame[[n for n in items.names if key(n) != "asin"]])
    else:
        reading.note("There is no combined_*_asin_mapping.csv, so the items come from the pickle.")
        described = {"item_id": events["asin"]}
        for part in ("title", "description"):
            described[part] = _parallel(columns, part, file)
        frame = pd.DataFrame(described, dtype=object)
        items = numbered(file.name, frame.drop_duplicates("item_id"))
    said = {part: cells for part, cells in columns.items() if part in ("instruction", "persona")}
    users = numbered(file.name, pd.DataFrame({"reviewerID": names, **said}, dtype=object))
    as_released = {"columns": Columns(), "row_order": "time"}
    reading.settings = reading.settings.model_copy(update=as_released)
    dataset = from_tables(table, items, users, reading, _item)
    targets = {
        name: as_text(items[-1]) for name, items in zip(names, histories, strict=True) if items
    }
    return _with_cases(dataset, targets, _candidates(names, columns), reading)


def _parallel(columns: dict[str, list[Any]], name: str, file: File) -> list[str]:
    """The elements of a column whose lists run beside the histories."""
    flat = []
    for row, items in enumerate(columns["asin"]):
        cell = columns[name][row] if name in columns else None
        cell = cell if isinstance(cell, list) else [""] * len(items)
        if len(cell) != len(items):
            raise InputError(
                f"{file.name}, row {row + 1}: `{name}` has {len(cell)} entries and `asin` has "
                f"{len(items)}. They must be parallel lists. Download the file again."
            )
        flat += [each if isinstance(each, str) else prose(each, file.name) for each in cell]
    return flat


def _read_processed(file: File, folder: Folder, raw: File | None, reading: Reading) -> Dataset:
    def beside(suffix: str) -> Table | None:
        found = folder.first(re.escape(file.stem + suffix))
        return read_table(found, reading) if found else None

    events = read_table(file, reading)
    dataset = from_tables(events, beside(".meta"), beside(".instruction"), reading, _item)
    if reviews := beside(".text"):
        review = require("review", reviews.names, Columns(), reviews.name)
        reading.files["reviews"], reading.columns["review"] = reviews.name, review
        written = _pairs(reviews).assign(review=texts(reviews.frame[review]))
        merged = dataset.interactions.drop(columns="review").merge(
            written.drop_duplicates(["user", "item"]), on=["user", "item"], how="left"
        )
        dataset = replace(dataset, interactions=merged.fillna({"review": ""}))
    pairs = _pairs(events)
    if reading.timed:
        order = times(events, reading.columns["time"], reading.settings).argsort(kind="stable")
        pairs = pairs.iloc[order]
    candidates = {}
    if raw:
        columns = read_columns(raw)
        reading.files["candidates"] = raw.name
        candidates = _candidates(list(map(str, range(len(columns.get("asin", ()))))), columns)
    return _with_cases(dataset, dict(pairs.to_numpy().tolist()), candidates, reading)


def _pairs(table: Table) -> pd.DataFrame:
    names = {part: require(part, table.names, Columns(), table.name) for part in ("user", "item")}
    return pd.DataFrame({part: ids(table, name) for part, name in names.items()})


def _candidates(names: list[str], columns: dict[str, list[Any]]) -> dict[str, tuple[str, ...]]:
    lists = zip(names, columns.get("ranked_lists", ()), strict=False)
    return {
        name: tuple(dict.fromkeys(map(as_text, cell)))
        for name, cell in lists
        if isinstance(cell, list)
    }


def _with_cases(
    dataset: Dataset,
    targets: dict[str, str],
    candidates: dict[str, tuple[str, ...]],
    reading: Reading,
) -> Dataset:
    """An instruction and a list belong to the published target, so they go if that has moved."""
    in_order = dataset.interactions.sort_values("time", kind="stable")
    last = dict(in_order.drop_duplicates("user", keep="last")[["user", "item"]].to_numpy().tolist())
    users, moved, lacking = {}, 0, 0
    for name, item in last.items():
        user, shipped = dataset.users.get(name, User()), candidates.get(name, ())
        if item != targets[name]:
            user, shipped, moved = User(persona=user.persona), (), moved + 1
        elif shipped and item not in shipped:
            shipped, lacking = (), lacking + 1
        users[name] = user.model_copy(update={"candidates": shipped})
    if moved:
        reading.note(
            f"For {counted(moved, 'user')}, the last item repeats an earlier one, so another is "
            "held out. Their instructions and shipped candidates are not used."
        )
    if lacking:
        reading.note(
            f"Not used: {counted(lacking, 'candidate list')} without the user's last item."
        )
    return replace(dataset, users=users)


def _item(item_id: str, row: Cells, place: str) -> Item:
    """Yelp's description is `key: value | key: value`. The others' is free text."""
    description = as_text(row.get("description"))
    _, *pieces = _YELP_FIELD.split(description)
    fields = dict(zip(pieces[::2], pieces[1::2], strict=True))
    if fields.keys() & {"categories", "stars", "review_count"} and _YELP_FIELD.match(description):
        return business(item_id, {**fields, "title": row.get("title") or fields.get("name")}, place)
    return make_item(item_id, {"title": row.get("title"), "description": description}, place)
