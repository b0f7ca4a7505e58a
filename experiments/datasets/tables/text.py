"""A text file as UTF-8, whatever it was saved in."""

import codecs
from collections.abc import Iterator
from itertools import chain

from harp.experiments.datasets.limits import LONGEST_LINE, MIB, LimitError
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables.files import File
from harp.protocols import InputError

# UTF-32's little-endian mark begins with UTF-16's, so it goes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_WINDOWS = "harp-windows-1252"
_AS_WINDOWS = [bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)]


def _read_as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return _AS_WINDOWS[error.object[error.start]], error.start + 1


codecs.register_error(_WINDOWS, _read_as_windows)


def utf8_blocks(file: File, reading: Reading) -> Iterator[bytes]:
    """Blocks of whole lines, each line ending in a bare newline."""
    pending, lines_before = b"", 0
    for block in _decoded(file, reading):
        pending += block
        # A final carriage return may be half of a Windows line end.
        end = max(pending.rfind(b"\n"), pending.rfind(b"\r", 0, -1)) + 1
        whole, pending = _newlines(pending[:end]), pending[end:]
        if len(pending) > LONGEST_LINE or whole.find(b"\n") > LONGEST_LINE:
            raise LimitError(
                f"{file.name}, line {lines_before + 1} is longer than {LONGEST_LINE // MIB} MiB, "
                "which is the limit. Save the table with one row on each line."
            )
        if whole:
            lines_before += whole.count(b"\n")
            yield whole
    if pending:
        yield pending.removesuffix(b"\r") + b"\n"


def lines(file: File, reading: Reading) -> Iterator[str]:
    for block in utf8_blocks(file, reading):
        yield from block.decode().split("\n")[:-1]


def _newlines(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _decoded(file: File, reading: Reading) -> Iterator[bytes]:
    blocks = file.blocks()
    first = next(blocks, b"")
    mark = next(filter(first.startswith, _MARKS), b"")
    stated = _MARKS.get(mark) or reading.settings.encoding or _wide_encoding(first)
    try:
        b"text".decode(stated or "utf-8", "ignore")  # refuses codecs that are not for text
        decoder = codecs.getincrementaldecoder(stated or "utf-8")("strict" if stated else _WINDOWS)
        for block in chain([first[len(mark) :]], blocks, [b""]):
            held = decoder.getstate()[0]
            if not stated and not held and block.isascii():
                yield block
                continue
            text = decoder.decode(block, final=not block).encode()
            if not stated and len(text) + len(decoder.getstate()[0]) != len(held) + len(block):
                reading.note(
                    f"{file.name} is not UTF-8, and was read as Windows-1252 (Latin-1). "
                    "If its letters look wrong, set data.encoding."
                )
            yield text
    except LookupError:
        raise InputError(f"data.encoding: {stated!r} is not an encoding. Try cp1252.") from None
    except UnicodeError as error:
        raise InputError(
            f"{file.name} is not valid {stated}: {getattr(error, 'reason', error)}. "
            "Save it as UTF-8, or set data.encoding."
        ) from None


def _wide_encoding(start: bytes) -> str:
    """UTF-16 with no mark shows as a zero in every other byte."""
    even, odd = start[0:400:2].count(0), start[1:400:2].count(0)
    if max(even, odd) * 4 > len(start[:400]) and min(even, odd) * 4 < max(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return ""
