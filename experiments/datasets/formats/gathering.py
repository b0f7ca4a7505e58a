"""Interactions that lie in several files: train, validation and test, or shards."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatch

import pandas as pd

from harp.experiments.datasets.choices import SPLITS
from harp.experiments.datasets.columns import field_name, find
from harp.experiments.datasets.formats.survey import LISTINGS, SUFFIXES, shard_family
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import File, Folder, Table, column_names
from harp.experiments.datasets.tables.folder import sheets
from harp.experiments.datasets.times import times
from harp.experiments.datasets.values import texts
from harp.protocols import InputError

FEWEST_TESTED = 5
_YEAR_LAST = r"(?<!\d)(\d\d?[-_.]\d\d?[-_.](?:19|20)\d\d)(?!\d)"
_BESIDE = re.compile(
    r"candidate|negative|news|^users?\b|^users?_(list|feat|info|\d)|\.(item|user)$"
)


def gather(folder: Folder, reading: Reading) -> Folder:
    """The folder with one file for all the interactions, which carries the others."""
    files = reading.settings.files
    tables = [
        file
        for file in folder.files
        if file.suffix in SUFFIXES
        and not (LISTINGS.match(file.stem) and not split_of(file) and "rating" not in file.stem)
        and not _BESIDE.search(file.plain_name)
        and file.name not in (files.items, files.users)
    ]
    stated = {
        split: _named(folder, name, reading)
        for split, name in (
            ("train", files.interactions),
            ("valid", files.valid),
            ("test", files.test),
        )
        if name
    }
    taken = [file for each in stated.values() for file in each]
    rest = [file for file in tables if file not in taken]
    if folder.chosen:
        stated.setdefault("train", [folder.chosen])
    if "train" in stated:
        found = {"train": stated["train"]} | stated
        if len(found) == 1 and split_of(found["train"][0]) == "train":
            _mention_tests(found["train"][0], rest, reading)
    else:
        found = {s: [f for f in rest if split_of(f) == s] for s in ("train", "valid", "test")}
        if stated and not found["train"]:
            found["train"] = _shards(rest, reading) or _only(rest)
        found = found | stated if found["train"] else {"train": _shards(rest, reading)}
        guessed = (each for split, each in found.items() if split not in stated)
        if any(len(set(map(shard_family, each))) > 1 for each in guessed):
            return folder
    is_split = any(found.get(split) for split in ("valid", "test"))
    pieces = [(file, split * is_split) for split, each in found.items() for file in each]
    if len(pieces) < 2 and not re.search(r"[*?]", files.interactions):
        return folder
    first, members = pieces[0][0], {file for file, _ in pieces}
    if len(members) < len(pieces):
        raise InputError("One file cannot be two parts of a split. Check data.files.")
    reading.pieces = pieces
    reading.pieces_guessed = not is_split and not files.interactions
    named = files.model_copy(update={"interactions": first.sheet or first.name})
    reading.settings = reading.settings.model_copy(update={"files": named})
    others = (file for file in folder.files if file not in members)
    return replace(folder, files=(first, *others))


def split_of(file: File) -> str:
    """The part of a split that a file is named for, or else that its folder is."""
    for name in (file.sheet or file.plain_name, file.parent):
        if len(found := {SPLITS[w] for w in re.split(r"[\W\d_]", field_name(name)) if w in SPLITS}):
            return found.pop() if len(found) == 1 else ""
    return ""


def _named(folder: Folder, name: str, reading: Reading) -> list[File]:
    if not re.search(r"[*?]", name):
        return [folder.named(name)]
    if found := [sheets(file)[0] for file in folder.files if fnmatch(file.name, name)]:
        return _in_order(found, reading)
    raise InputError(f"No file of {folder.name} matches {name!r}.")


def check_shards(tables: Sequence[Table], reading: Reading) -> None:
    """Two or three numbered files may be the parts of a split, which joining them would undo."""
    if not reading.pieces_guessed:
        return
    first, names = reading.pieces[0][0], [table.name for table in tables]
    # RecBole numbers the parts of a split, and has no shards.
    is_split = len(tables) <= 3 and (first.suffix == ".inter" or _one_each(tables, reading))
    joined = f"{len(tables):,} files named like {first.name} were joined as one log."
    if is_split is False:
        reading.note(joined)
        return
    parts = ("interactions", "valid", "test") if len(tables) == 3 else ("interactions", "test")
    as_split = " ".join(
        f"--set data.files.{part}={name!r}" for part, name in zip(parts, names, strict=True)
    )
    if is_split is None:
        reading.warn(f"{joined} If they are the parts of a split: {as_split}.")
        return
    pattern = re.sub(r"\d+", "*", first.name)
    raise InputError(
        f"{', '.join(names)} look like the parts of a split. If they are: {as_split}. "
        f"To join them and split afresh: --set data.files.interactions={pattern!r}."
    )


def _one_each(tables: Sequence[Table], reading: Reading) -> bool | None:
    """Whether the last has a row for each of the first's users. None if it has a few for each."""
    names = [find("user", table.names, reading.settings.columns) for table in tables]
    users = [texts(table.frame[name]) for table, name in zip(tables, names, strict=True) if name]
    if len(users) < len(tables) or len(users[-1]) < FEWEST_TESTED:
        return False
    first, last = users[0], users[-1]
    is_smaller = all(len(each) * 1.5 <= len(first) for each in users[1:])
    same_users = last.isin(first).mean() > 0.9 and first.drop_duplicates().isin(last).mean() > 0.5
    return (last.is_unique or None) if is_smaller and same_users else False


def _shards(files: list[File], reading: Reading) -> list[File]:
    """Files whose names differ in their numbers alone, if one such family is the log."""
    families: dict[str, list[File]] = {}
    for file in files:
        families.setdefault(shard_family(file), []).append(file)
    several = [each for each in families.values() if len(each) > 1]
    logs = [each for each in families.values() if _is_a_log(each[0], reading)] if several else []
    several = [each for each in several if each in logs or not logs]
    return _in_order(several[0], reading) if len(several) == 1 else []


def _is_a_log(file: File, reading: Reading) -> bool:
    try:
        names = column_names(file, reading)
    except InputError:
        return False
    return all(find(part, names, reading.settings.columns) for part in ("user", "item"))


def _in_order(files: list[File], reading: Reading) -> list[File]:
    """Day 2 before day 10, since the order may stand for the time."""
    files = sorted(files, key=lambda f: re.sub(r"\d+", lambda n: n[0].zfill(20), f.parent + f.name))
    names = pd.Series([f"{file.parent}/{file.name}" for file in files], dtype="str")
    dates = names.str.extract(_YEAR_LAST, expand=False).str.replace("_", "-")
    if len(files) < 2 or dates.isna().any():
        return files
    try:
        found = times(Table("names", dates.to_frame("date")), "date", reading.settings)
    except InputError:
        if not find("time", column_names(files[0], reading), reading.settings.columns):
            reading.warn(
                f"Names like {files[0].name} could have the day or the month first, so the files "
                "may be out of order. Add --set data.date_order=day-first or month-first."
            )
        return files
    return [files[at] for at in found.argsort(kind="stable")]


def _only(files: list[File]) -> list[File]:
    if len(files) != 1:
        raise InputError("Name the training table too, with --set data.files.interactions=FILE.")
    return files


def _mention_tests(train: File, others: list[File], reading: Reading) -> None:
    for file in (file for file in others if split_of(file) == "test"):
        reading.warn(
            f"{train.name} was read alone, and split afresh. To test on {file.name}, give its "
            f"folder, or --set data.files.test={file.name!r}."
        )
