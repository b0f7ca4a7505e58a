"""Where a trace may be written."""

from pathlib import Path

from harp.protocols import InputError

PAGE = ("· HARP</title>".encode(), b"style-src 'sha256-")
GRAPHML = (b"<graphml", b'for="graph" attr.name="run"', b'for="graph" attr.name="round"')
MARKS_WITHIN = 1 << 14
"""The bytes at a file's start in which they are looked for."""


def check_destination(file: Path, *marks: bytes) -> None:
    """A slip of the hand must lose nothing, so only HARP's own file of this kind is replaced."""
    if file.is_file() and file.stat().st_size:
        with file.open("rb") as opened:
            start = opened.read(MARKS_WITHIN)
        if not all(mark in start for mark in marks):
            raise not_ours(file)


def not_ours(file: Path) -> InputError:
    return InputError(f"{file} holds something else, and is left as it was. Name another place.")
