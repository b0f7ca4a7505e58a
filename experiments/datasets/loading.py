"""Turns a folder, a file, a name or DataFrames into a dataset."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from harp.experiments.config.data import DataSettings
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.formats import read_folder
from harp.experiments.datasets.formats.movielens import read_demo
from harp.experiments.datasets.formats.plain import completed, from_tables, labelled, together
from harp.experiments.datasets.instructions import with_instructions
from harp.experiments.datasets.judged import matched_to_the_log, read_as_the_log, with_judged
from harp.experiments.datasets.known import BY_HAND, KNOWN
from harp.experiments.datasets.preparation import prepare, with_sellers
from harp.experiments.datasets.prices import with_list_prices
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.synthetic import synthetic
from harp.experiments.datasets.tables import Folder, Table
from harp.experiments.datasets.tables.nesting import unnested
from harp.experiments.datasets.tables.table import numbered
from harp.protocols import InputError
from harp.protocols.errors import unknown

NAMES = ("demo", "synthetic", *KNOWN, *BY_HAND)
_DEFAULTS = DataSettings()


def load_dataset(
    source: str | Path | Dataset | pd.DataFrame, settings: DataSettings = _DEFAULTS, seed: int = 42
) -> Dataset:
    """Reads a folder, a file or a known dataset, and prepares it. A `Dataset` is only prepared."""
    if isinstance(source, pd.DataFrame):
        return from_frames(source, settings=settings, seed=seed)
    dataset = source if isinstance(source, Dataset) else _read(source, Reading(settings), seed)
    if settings.files.truth and dataset.judged is None:
        dataset = with_truth(dataset, settings.files.truth, settings)
    dataset = with_sellers(dataset, settings.columns.seller)
    dataset = matched_to_the_log(with_list_prices(prepare(dataset, settings, seed)))
    if settings.make_instructions != "off":
        dataset = with_instructions(dataset, settings.make_instructions, seed)
    return dataset


def with_truth(
    dataset: Dataset, source: str | Path | pd.DataFrame, settings: DataSettings
) -> Dataset:
    """With a table of what users thought of items, which is read as the log is."""
    reading = Reading(read_as_the_log(settings), is_truth=True)
    if not isinstance(source, pd.DataFrame):
        return with_judged(dataset, _read(source, reading, seed=0))
    rows = unnested(numbered("interactions", source), reading.settings.columns)
    table = labelled(from_tables(rows, None, None, reading), reading, "frames", "tables")
    return with_judged(dataset, table)


class Reader:
    """`load_dataset` for several runs. Seeds that follow one another share a reading of files."""

    def __init__(self) -> None:
        self._last: tuple[object, Dataset] | None = None

    def load(self, source: str | Path | Dataset, settings: DataSettings, seed: int) -> Dataset:
        if not isinstance(source, str | Path) or str(source) == "synthetic":  # drawn by the seed
            return load_dataset(source, settings, seed)
        if self._last is None or self._last[0] != (source, settings):
            self._last = (source, settings), _read(source, Reading(settings), seed)
        return load_dataset(self._last[1], settings, seed)


def from_frames(
    interactions: pd.DataFrame,
    items: pd.DataFrame | None = None,
    users: pd.DataFrame | None = None,
    *,
    name: str = "frames",
    domain: str = "catalogue",
    settings: DataSettings = _DEFAULTS,
    seed: int = 42,
    links: pd.DataFrame | None = None,
    valid: pd.DataFrame | None = None,
    test: pd.DataFrame | None = None,
    candidates: pd.DataFrame | None = None,
) -> Dataset:
    """A dataset from DataFrames, whose columns are recognised as a file's are.

    With `valid` or `test`, `interactions` is the training table.
    """
    reading = Reading(settings)

    def table(name: str, frame: pd.DataFrame | None) -> Table | None:
        return None if frame is None else numbered(name, frame)

    events = unnested(numbered("interactions", interactions), settings.columns)
    if held := list(filter(None, [table("valid", valid), table("test", test)])):
        events = together([events, *held], ["train", *(each.name for each in held)], reading)
    dataset = from_tables(events, table("items", items), table("users", users), reading)
    dataset = labelled(dataset, reading, name, "tables", domain)
    dataset = completed(dataset, table("links", links), table("candidates", candidates), reading)
    return load_dataset(dataset, settings, seed)


def _read(source: str | Path, reading: Reading, seed: int) -> Dataset:
    name = str(source)
    try:
        path = Path(source).expanduser()
        exists = bool(name) and path.exists()
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"{name[:200]} cannot be opened: {getattr(error, 'strerror', error)}."
        ) from None
    if exists:
        folder, settings = Folder.at(path), reading.settings
        dataset = read_folder(folder, reading)
        if settings.files.truth:
            return with_truth(dataset, folder.named(settings.files.truth).path, settings)
        return dataset
    if name == "demo":
        return read_demo(reading)
    if name == "synthetic":
        return synthetic(reading.settings.synthetic, seed)
    if name not in NAMES:
        raise _missing(name, path)
    from harp.experiments.datasets.fetching import fetch

    dataset = read_folder(Folder.at(fetch(name, reading.settings)), reading)
    licence = KNOWN[name].licence if name in KNOWN else ""
    return replace(
        dataset, about=dataset.about.model_copy(update={"name": name, "licence": licence})
    )


def _missing(name: str, path: Path) -> InputError:
    """Suggests a neighbour of the first part of the path that is not there, or a known name."""
    absent = next(
        part for part in (*reversed(path.parents), path) if not part.exists() or part == path
    )
    rest = path.relative_to(absent)
    nearby = [each for each in absent.parent.glob("[!.]*") if (each / rest).exists()]
    choices = [str(each / rest) for each in nearby]
    return unknown(
        "dataset",
        name,
        choices if choices and len(path.parts) > 1 else [*choices, *NAMES],
        "No such file or folder exists. Give a path, or a name such as demo or ml-1m.",
    )
