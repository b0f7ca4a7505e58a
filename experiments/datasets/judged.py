"""The truth: what users thought of items that they did not choose for themselves."""

from dataclasses import replace

import pandas as pd

from harp.experiments.config.data import DataSettings
from harp.experiments.config.wording import counted
from harp.experiments.datasets.dataset import UNLABELLED, Dataset
from harp.experiments.datasets.preparation import noted
from harp.protocols import InputError
from harp.protocols.simulated import LIKED

_HOW_IT_IS_READ = {"separator", "encoding", "rating_scale", "rating_floor", "unrated", "positive"}
_PARTS = {"user", "item", "rating", "label", "event"}
_PAIR = ["user", "item"]


def read_as_the_log(settings: DataSettings) -> DataSettings:
    """The settings for the table of truth."""
    columns = settings.columns.model_dump(include=_PARTS)
    reading = settings.model_dump(include=_HOW_IT_IS_READ)
    return DataSettings.model_validate({**reading, "columns": columns, "row_order": "none"})


def with_judged(dataset: Dataset, table: Dataset) -> Dataset:
    rows, about = table.interactions[[*_PAIR, "rating"]], table.about
    name = "a table" if about.name == "frames" else about.files.get("interactions", about.name)
    if rows["rating"].notna().any():
        rows = rows.dropna().assign(liked=lambda rated: rated["rating"] >= LIKED)
    elif table.exposures is not None:
        rows = rows.assign(liked=True)
    else:
        raise InputError(
            f"{name} does not say what was liked. It needs a column called rating, with ratings "
            "that vary, or one called label or liked, with both 1 and 0."
        )
    if table.exposures is not None:
        rows = pd.concat([rows, table.exposures[_PAIR].assign(liked=False)])
    ours, warnings = dataset.about, [f"In {name}: {each}" for each in about.warnings]
    added = {"notes": (*ours.notes, *warnings), "warnings": (*ours.warnings, *warnings)}
    about = ours.model_copy(update={"files": ours.files | {"truth": name}, **added})
    dataset = replace(dataset, about=about, judged=rows.drop_duplicates(_PAIR, ignore_index=True))
    if blank := table.about.skipped.get(UNLABELLED):
        return noted(dataset, f"Left out: {counted(blank, 'row')} of {name} with no label.")
    return dataset


def matched_to_the_log(dataset: Dataset) -> Dataset:
    """Pairs that the log has, and users that it lacks, are left out of the truth."""
    if (rows := dataset.judged) is None:
        return dataset
    log, name = dataset.interactions, dataset.about.files["truth"]
    is_strange = ~rows["user"].isin(log["user"]).to_numpy()
    is_seen = pd.MultiIndex.from_frame(rows[_PAIR]).isin(pd.MultiIndex.from_frame(log[_PAIR]))
    kept, seen, strange = rows[~(is_strange | is_seen)], int(is_seen.sum()), int(is_strange.sum())
    if not kept["item"].isin(log["item"]).any():
        raise InputError(
            f"{name} has nothing to score: {seen:,} pairs are in the log, {strange:,} are of users "
            f"who are not, and {len(kept):,} of items that are not. Give randomly shown items, "
            "under the log's own ids."
        )
    if seen:
        dataset = noted(dataset, f"Left out: {counted(seen, 'pair')} that the log has too.")
    if strange:
        dataset = noted(dataset, f"Left out: {counted(strange, 'pair')} whose user is unknown.")
    return replace(dataset, judged=kept.reset_index(drop=True)) if seen or strange else dataset
