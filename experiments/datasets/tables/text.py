"""A text file's lines."""

import codecs
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from harp.experiments.datasets.files import File
from harp.experiments.datasets.limits import LONGEST_LINE, MIB, LimitError
from harp.experiments.datasets.reading import Reading
from harp.graph.text.decoding import WESTERN, encoding_of
from harp.protocols import InputError

_BETWEEN_LETTERS = re.compile(rb"(?:.{4})*[\0-\x7f]{4}(?=[\0-\x7f])", re.DOTALL)


def utf8_blocks(file: File, reading: Reading) -> Iterator[bytes]:
    """Blocks of whole lines, each line ending in a bare newline."""
    pending, lines_before = b"", 0
    for piece in _as_utf8(file, reading):
        pending += piece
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
    return next(utf8_blocks(file, reading), b"")


def lines(file: File, reading: Reading) -> Iterator[str]:
    for block in utf8_blocks(file, reading):
        yield from block.decode().split("\n")[:-1]


def _as_utf8(file: File, reading: Reading) -> Iterator[bytes]:
    """ASCII passes as it is. The first piece with anything else tells the file's encoding."""
    encoding, decoder = reading.settings.encoding, None
    opening = b""
    for number, piece in enumerate(_pieces(file)):
        if not encoding and piece.isascii() and b"\0" not in piece:
            opening = opening or piece[:100]
        else:
            encoding = encoding or _guess(opening + piece, file, reading)
            is_first = decoder is None
            decoder = decoder or _decoder(encoding)
            try:
                text = decoder.decode(piece)
            except UnicodeError as error:
                line = sum(each.count(b"\n") for each in islice(_pieces(file), number))
                line += piece.count(b"\n", 0, getattr(error, "start", 0)) + 1
                raise InputError(
                    f"{file.name}, line {line} cannot be read as {encoding}. Save the whole file "
                    "as UTF-8, or name its encoding with data.encoding, such as cp1251 or gbk."
                ) from None
            piece = (text.removeprefix("\ufeff") if is_first else text).encode()
        yield piece


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # which, unlike the lookup, refuses a codec that is not for text
    except LookupError:
        raise InputError(
            f"data.encoding: {encoding!r} is no encoding. Give one such as utf-8, cp1251 or gbk."
        ) from None
    return codecs.getincrementaldecoder(encoding)()


def _guess(sample: bytes, file: File, reading: Reading) -> str:
    encoding = encoding_of(sample, file.name)
    if encoding in WESTERN:
        reading.warn(
            f"{file.name} is not UTF-8, and was read as Windows-1252 (Latin-1). "
            "If its letters look wrong, set data.encoding."
        )
    return encoding


def _newlines(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _pieces(file: File) -> Iterator[bytes]:
    """The file's blocks, cut where no encoding has half a letter."""
    held = b""
    for block in file.blocks():
        cut = _BETWEEN_LETTERS.match(block, 0, 4096) if held else None
        end = cut.end() if cut else 0
        if cut or len(held) > LONGEST_LINE:
            yield held + block[:end]
            held = b""
        held += block[end:]
    yield held
