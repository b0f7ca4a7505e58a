"""Picks the reader for a folder."""

from collections.abc import Callable
from dataclasses import replace

from harp.experiments.config.data import Format
from harp.experiments.datasets.columns import key
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.formats import amazon, instructrec, movielens, plain, recbole, yelp
from harp.experiments.datasets.formats.survey import survey
from harp.experiments.datasets.links import links_table, read_links
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import Folder

READERS: dict[Format, Callable[[Folder, Reading], Dataset]] = {
    "instructrec": instructrec.read,
    "recbole": recbole.read,
    "movielens": movielens.read,
    "amazon": amazon.read,
    "yelp": yelp.read,
    "tables": plain.read,
}


def read_folder(folder: Folder, reading: Reading) -> Dataset:
    settings = reading.settings
    links = folder.named(settings.files.links) if settings.files.links else None
    folder = replace(folder, files=tuple(file for file in folder.files if file != links))
    chosen = _detect(folder, reading) if settings.format == "auto" else settings.format
    dataset = READERS[chosen](folder, reading)
    if links:
        users, about = dataset.interactions["user"], dataset.about
        found = read_links(links_table(links, users, reading), users, reading)
        about = reading.about(about.name, about.format, about.domain, about.benchmark)
        dataset = replace(dataset, about=about, links=found)
    return dataset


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
    found = survey(folder, Reading(reading.settings))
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
