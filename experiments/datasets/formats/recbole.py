"""RecBole's atomic files."""

from dataclasses import replace

import pandas as pd

from harp.experiments.datasets.columns import find
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.formats.plain import from_tables, labelled
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import Folder, Table, read_table
from harp.protocols import InputError

INTERACTIONS = r".+\.inter"


def read(folder: Folder, reading: Reading) -> Dataset:
    files = reading.settings.files
    events = folder.main(INTERACTIONS, files.interactions) or folder.chosen
    if events is None:
        raise InputError(f"{folder.name} has no NAME.inter file, which RecBole's format needs.")
    name = events.stem.partition(".")[0]
    beside = (
        file for file in folder.files if file.plain_name in (f"{name}.item", f"{events.stem}.item")
    )
    listing = folder.named(files.items) if files.items else next(beside, None)
    items = _with_sequences_split(read_table(listing, reading), reading) if listing else None
    users = read_table(folder.named(files.users), reading) if files.users else None
    dataset = from_tables(read_table(events, reading), items, users, reading)
    return labelled(dataset, reading, name, "recbole")


def _with_sequences_split(table: Table, reading: Reading) -> Table:
    """A `token_seq` is split on spaces, but RecBole's Amazon and Yelp categories have commas."""
    name = find("categories", table.names, reading.settings.columns)
    if name is None or not name.lower().endswith("_seq"):
        return table
    cells = table.frame[name]
    separator = "," if cells.str.contains(", ", regex=False).any() else None
    split = [[part.strip(" '\"[]") for part in cell.split(separator)] for cell in cells]
    return replace(table, frame=table.frame.assign(**{name: pd.Series(split, cells.index)}))
