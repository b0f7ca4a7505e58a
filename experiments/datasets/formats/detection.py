"""Picks the reader for a folder, and adds the tables that go with any format."""

import re
from collections.abc import Callable
from dataclasses import replace

from harp.experiments.config.data import Columns, Format
from harp.experiments.datasets.columns import find, key
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.formats import (
    amazon,
    instructrec,
    lists,
    mind,
    movielens,
    plain,
    recbole,
    yelp,
)
from harp.experiments.datasets.formats.gathering import gather
from harp.experiments.datasets.formats.leftovers import mention_the_rest
from harp.experiments.datasets.formats.survey import SUFFIXES, has_a_log, survey
from harp.experiments.datasets.links import links_table
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import File, Folder, Table, column_names, read_table
from harp.protocols import InputError

READERS: dict[Format, Callable[[Folder, Reading], Dataset]] = {
    "instructrec": instructrec.read,
    "recbole": recbole.read,
    "movielens": movielens.read,
    "amazon": amazon.read,
    "yelp": yelp.read,
    "mind": mind.read,
    "lists": lists.read,
    "tables": plain.read,
}


def read_folder(folder: Folder, reading: Reading) -> Dataset:
    files, chosen = reading.settings.files, reading.settings.format
    links = folder.named(files.links) if files.links else None
    named = (f for f in folder.files if f.stem == "candidates" and f.suffix in SUFFIXES)
    candidates = None if folder.chosen else next(named, None)
    candidates = folder.named(files.candidates) if files.candidates else candidates
    truth = folder.named(files.truth) if files.truth else None
    rest = tuple(file for file in folder.files if file not in (links, candidates, truth))
    folder = gather(replace(folder, files=rest), reading)
    if chosen == "auto":
        chosen = _detect(folder, reading)
    reading.published = chosen != "tables"
    dataset = READERS[chosen](folder, reading)
    if chosen in ("tables", "recbole", "lists") and not folder.chosen:
        mention_the_rest(folder, reading)
    return plain.completed(
        dataset,
        links_table(links, dataset.interactions["user"], reading) if links else None,
        _candidates_table(candidates, reading) if candidates else None,
        reading,
    )


def _candidates_table(file: File, reading: Reading) -> Table:
    aside = reading.with_columns(Columns())
    names = column_names(file, aside)
    headed = find("user", names, aside.settings.columns) or reading.columns["user"] in names
    if (headed and not reading.columns["user"].isdecimal()) or not re.search(r"\d", "".join(names)):
        table = read_table(file, aside)
    else:
        table = lists.read_lists(file, aside)
        if not table.frame.index.is_unique:
            table = replace(table, frame=table.frame.assign(list_id=table.frame.index))
    reading.absorb(aside)
    return table


def _detect(folder: Folder, reading: Reading) -> Format:
    named = reading.settings.files.interactions
    pointed = folder.named(named) if named else folder.chosen
    among = Folder(folder.name, (pointed,)) if pointed else folder
    if among.first(instructrec.RAW) or among.first(instructrec.PROCESSED):
        return "instructrec"
    if among.first(recbole.INTERACTIONS):
        return "recbole"
    if among.first(movielens.HEADERLESS):
        return "movielens"
    if amazon.ratings_only(among, reading):
        return "amazon"
    behaviours = pointed or among.first(mind.BEHAVIOURS)
    if behaviours and mind.dialect_of(behaviours, reading):
        return "mind"
    try:
        found = survey(folder, Reading(reading.settings))
    except InputError:
        if lists.find_files(among, reading) and (pointed or not has_a_log(folder, reading)):
            return "lists"
        raise
    if reading.settings.columns.user.isdecimal() and lists.holds_lists(found.interactions, reading):
        return "lists"
    events, listings = set(map(key, found.names)), set(map(key, found.item_names))
    if {"reviewerid", "asin"} <= events or "parentasin" in events:
        return "amazon"
    if {"reviewid", "stars", "businessid"} <= events or {
        "stars",
        "reviewcount",
        "city",
    } <= listings:
        return "yelp"
    if {"userid", "movieid"} <= events:
        return "movielens"
    return "tables"
