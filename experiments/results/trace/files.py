"""Where a trace may be written."""

from pathlib import Path

from harp.protocols import InputError


def check_destination(file: Path, store: Path) -> None:
    """A slip of the hand must not put an export in the place of the store."""
    if file.exists() and file.samefile(store):
        raise InputError(f"{file} is the store itself, and is left as it was. Name another file.")
