"""The files that a path stands for: a folder's, an archive's, or a workbook's sheets."""

import re
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self

from harp.experiments.datasets.files import COMPRESSED, File
from harp.experiments.datasets.tables.sheets import WORKBOOKS, sheet_names
from harp.protocols import InputError
from harp.protocols.errors import unknown

_NOT_DATA = re.compile(r"^(\.|~\$|__macosx|readme|licen[cs]e)", re.IGNORECASE)
_PART = re.compile(r"(train|valid|validation|val|dev|test|\d)$", re.IGNORECASE)
"""A folder that holds a shard, or a part of a split."""
_BESIDE_PARTS = re.compile(r"^(_|items?$|meta|products$|movies$|users$|candidates$)")


@dataclass(frozen=True)
class Folder:
    name: str
    files: tuple[File, ...]
    chosen: File | None = None
    """The file that the user pointed at, if it was one. `files` then has its neighbours too."""
    inner: tuple[Path, ...] = ()
    """The folders inside it whose files are not among `files`."""

    @classmethod
    def at(cls, path: Path) -> Self:
        path = path.absolute()
        if path.is_dir():
            files = _listed(path)
            inner = [each for each in _children(path) if each.is_dir() or _is_archive(each)]
            if len(inner) == 1 and all(file.path in inner for file in files):
                return cls.at(inner[0])
            parts = [each for each in inner if each.is_dir() and _PART.search(each.name)]
            if all(_BESIDE_PARTS.search(file.stem) for file in files):
                files += tuple(replace(f, nested=True) for each in parts for f in _listed(each))
            opened = {file.path.parent for file in files}
            closed = tuple(each for each in inner if each.is_dir() and each not in opened)
            return cls(path.resolve().name, files, inner=closed)
        name = Path(path.stem if path.suffix.lower() in COMPRESSED else path.name).stem
        if _is_archive(path):
            return cls(name, _members(path))
        if File(path).suffix in WORKBOOKS:
            return cls(name, tuple(sheets(File(path))))
        others = (file for file in _listed(path.parent) if file.path != path)
        return cls(name, (File(path), *others), File(path))

    def matching(self, pattern: str) -> list[File]:
        return [file for file in self.files if re.fullmatch(pattern, file.plain_name)]

    def first(self, pattern: str) -> File | None:
        return next(iter(self.matching(pattern)), None)

    def main(self, pattern: str, setting: str = "") -> File | None:
        """The one file of interactions with such a name. Among several, the user has to choose."""
        found = [self.named(setting)] if setting else self.matching(pattern)
        if self.chosen and not setting:
            found = [file for file in found if file == self.chosen]
        if len(found) > 1:
            raise several(self, found)
        return found[0] if found else None

    def named(self, name: str) -> File:
        """The file or sheet that a setting names."""
        for file in self.files:
            if name.lower() in (file.name.lower(), file.sheet.lower()):
                return sheets(file)[0]
        if (path := Path(name).expanduser()).is_file():
            return sheets(File(path))[0]
        raise unknown("file", name, (file.sheet or file.name for file in self.files))


def several(folder: Folder, files: list[File], part: str = "interactions") -> InputError:
    names = [file.sheet or file.name for file in files]
    shards = part == "interactions" and files and not files[0].sheet
    return InputError(
        f"{folder.name} has several tables of {part}: {', '.join(names[:10])}. "
        f"Choose one, as in --set data.files.{part}={names[0]!r}"
        + (f", or join them with a pattern such as '*{files[0].path.suffix}'." if shards else ".")
    )


def sheets(file: File) -> list[File]:
    """A workbook's sheets. Any other file is its own only sheet."""
    if file.sheet or file.suffix not in WORKBOOKS:
        return [file]
    return [replace(file, sheet=sheet) for sheet in sheet_names(file)]


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not _NOT_DATA.match(path.name))
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}.") from None


def _listed(folder: Path) -> tuple[File, ...]:
    return tuple(File(path) for path in _children(folder) if path.is_file())


def _members(path: Path) -> tuple[File, ...]:
    try:
        with zipfile.ZipFile(path) as archive:
            names = sorted(name for name in archive.namelist() if not name.endswith("/"))
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{path.name} cannot be read: {error}. Download it again.") from None
    return tuple(
        File(path, name)
        for name in names
        if not any(_NOT_DATA.match(part) for part in PurePosixPath(name).parts)
    )
