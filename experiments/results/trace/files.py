"""Where a trace may be written."""

from pathlib import Path

from harp.protocols import InputError

PAGE = "· HARP</title>".encode()
GRAPHML = b"<graphml"


def check_destination(file: Path, mark: bytes) -> None:
    """A slip of the hand must lose nothing, so only a file of the same kind is replaced."""
    if file.is_file() and file.stat().st_size:
        with file.open("rb") as opened:
            if mark not in opened.read(1024):
                raise not_ours(file)


def not_ours(file: Path) -> InputError:
    return InputError(f"{file} holds something else, and is left as it was. Name another place.")
