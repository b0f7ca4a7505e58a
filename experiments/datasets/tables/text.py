"""A text file's lines."""

import re
from collections.abc import Iterator

import numpy as np

from harp.experiments.datasets.files import File
from harp.experiments.datasets.limits import LONGEST_LINE, MIB, LimitError
from harp.experiments.datasets.reading import Reading
from harp.graph.text.decoding import WESTERN, decode

AT_ONCE = 64 * MIB
"""A larger file is decoded in pieces, so that it is never in memory whole."""
_BETWEEN_LETTERS = re.compile(rb"(?:.{4})*[\0-\x7f]{4}(?=[\0-\x7f])", re.DOTALL)


def utf8_blocks(file: File, reading: Reading, size: int = AT_ONCE) -> Iterator[bytes]:
    """Blocks of whole lines, each line ending in a bare newline."""
    pending, lines_before = b"", 0
    for piece in _pieces(file, size):
        text, encoding = decode(piece, file.name, reading.settings.encoding)
        if encoding in WESTERN and not reading.settings.encoding:
            reading.warn(
                f"{file.name} is not UTF-8, and was read as Windows-1252 (Latin-1). "
                "If its letters look wrong, set data.encoding."
            )
        whole = text.encode()
        del piece, text
        for start in range(0, len(whole), MIB):
            pending += whole[start : start + MIB]
            # A final carriage return may be half of a Windows line end.
            end = max(pending.rfind(b"\n"), pending.rfind(b"\r", 0, -1)) + 1
            block, pending = _newlines(pending[:end]), pending[end:]
            if len(pending) > LONGEST_LINE or block.find(b"\n") > LONGEST_LINE:
                raise LimitError(
                    f"{file.name}, line {lines_before + 1} is longer than {LONGEST_LINE // MIB} "
                    "MiB, which is the limit. Save the table with one row on each line."
                )
            if block:
                lines_before += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
                yield block
    if pending:
        yield pending.removesuffix(b"\r") + b"\n"


def first_lines(file: File, reading: Reading) -> bytes:
    return next(utf8_blocks(file, reading, MIB), b"")


def lines(file: File, reading: Reading, size: int = AT_ONCE) -> Iterator[str]:
    for block in utf8_blocks(file, reading, size):
        yield from block.decode().split("\n")[:-1]


def _newlines(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _pieces(file: File, size: int) -> Iterator[bytes]:
    held: list[bytes] = []
    for block in file.blocks():
        if len(held) * MIB >= size and (cut := _BETWEEN_LETTERS.match(block, 0, 4096)):
            held, block = [b"".join([*held, cut[0]])], block[cut.end() :]
            yield held.pop()
        held.append(block)
    held = [b"".join(held)]
    yield held.pop()
