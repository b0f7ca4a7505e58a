"""CSV, TSV and their kin. Arrow reads a regular file, and the `csv` module any other."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from harp.experiments.datasets.columns import recognised
from harp.experiments.datasets.files import File
from harp.experiments.datasets.limits import LONGEST_LINE, memory_per_byte
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables.table import (
    HEADER_WITHIN,
    Table,
    find_header,
    from_rows,
)
from harp.experiments.datasets.tables.text import first_lines, utf8_blocks
from harp.protocols import InputError

SEPARATORS = (",", "\t", ";", "|", "::", " ")
_ONE_BYTE = "\x1f"
"""Stands in for a longer separator, which neither parser takes."""
_SNIFFED_LINE = 20_000
_CLOSING_FENCE = re.compile(rb"^```[\s,;]*\Z", re.MULTILINE)


class Dialect(NamedTuple):
    separator: str
    names: Sequence[str]
    before: int = 0
    """The number of lines above the data."""
    quoted: bool = True


class _OpenQuote(InputError):
    pass


def sniff(start: bytes, reading: Reading) -> Dialect:
    """The separator under which the first lines have a known header, or else the most regular."""
    settings = reading.settings
    heads = start.split(b"\n", HEADER_WITHIN)[:HEADER_WITHIN]
    lines = [line[:_SNIFFED_LINE].decode(errors="ignore") for line in heads]
    lines[0] = lines[0].removeprefix("# ")  # NumPy writes its header as a comment
    stated = {"tab": "\t", "\\t": "\t"}.get(settings.separator, settings.separator)
    if hint := re.fullmatch(r'"?sep=(.)"?\W*', lines[0]):
        stated, lines[0] = stated or hint[1], ""

    def split(separator: str) -> list[list[str]]:
        return [_cells(line.replace(separator, _ONE_BYTE), _ONE_BYTE) for line in lines]

    def fit(separator: str) -> tuple[int, int]:
        rows = [row for row in split(separator) if len(row) > 1]
        named = max((recognised(row, settings.columns) for row in rows), default=0)
        regular = max(Counter(map(len, rows)).values(), default=0)
        if separator == " ":  # any prose has spaces, so they count only where nothing else does
            return 0, min(regular, 1)
        return named if named > 1 else 0, regular

    separator = stated or max(SEPARATORS, key=fit)
    before, names = find_header(split(separator), reading)
    return Dialect(separator, [name.replace(_ONE_BYTE, separator) for name in names], before)


def read_start(file: File, reading: Reading, most: int) -> Table:
    """The first lines, each taken for a row."""
    start = first_lines(file, reading)
    dialect = sniff(start, reading)
    lines = start.split(b"\n", dialect.before + most)[dialect.before : -1]
    cut = (line[:_SNIFFED_LINE].decode(errors="ignore") for line in lines)
    rows = (_cells(line.replace(dialect.separator, _ONE_BYTE), _ONE_BYTE) for line in cut)
    return from_rows(file.name, "line", dialect.names, enumerate(rows, dialect.before + 1), reading)


def read_delimited(file: File, reading: Reading, dialect: Dialect | None = None) -> Table:
    blocks = utf8_blocks(file, reading)
    start = next(blocks, b"")
    dialect = dialect or sniff(start, reading)
    if not dialect.names:
        raise InputError(f"{file.name} is empty. It needs a header and a row for each record.")
    reading.check_room_for_text(file, memory_per_byte(start, dialect.separator, len(dialect.names)))
    *above, start = start.split(b"\n", dialect.before)
    body = bytearray()
    for block in chain([start], blocks):
        body += block
    if fence := _CLOSING_FENCE.search(body, max(0, len(body) - 200)):
        del body[fence.start() :]
    if len(dialect.separator.encode()) > 1:
        body = body.replace(dialect.separator.encode(), _ONE_BYTE.encode())
        dialect = dialect._replace(separator=_ONE_BYTE)
    if dialect.quoted and _has_stray_quotes(body, dialect):
        if dialect.separator not in ",;":
            dialect = dialect._replace(quoted=False)
        else:
            reading.warn(
                f"{file.name} has a quote that is not closed on its line, though each line looks "
                'like a whole row. If rows went missing, write a quote inside a cell as two ("").'
            )
    padded = f'{dialect.separator} "'.encode() in start
    if not padded and (frame := _regular(body, dialect)) is not None:
        return Table(file.name, frame.set_axis(frame.index + len(above) + 1))
    pa.default_memory_pool().release_unused()  # what Arrow read before it gave up
    try:
        return from_rows(file.name, "line", dialect.names, _rows(file, body, dialect), reading)
    except _OpenQuote:
        if dialect.separator in ",;":
            raise
    # Tab-separated files are often written with no quoting at all.
    rows = _rows(file, body, dialect._replace(quoted=False))
    return from_rows(file.name, "line", dialect.names, rows, reading)


def _has_stray_quotes(body: bytearray, dialect: Dialect) -> bool:
    """Whether a cell starts with a quote that does not wrap it, and each line is a whole row."""
    if b'"' not in body:
        return False
    mark, gaps = dialect.separator.encode(), len(dialect.names) - 1
    stray = rb'"(?<![^%b\n]")(?!(?:[^"\n]|"")*+" *[%b\n])' % (re.escape(mark), re.escape(mark))
    rows = (row for line in re.finditer(rb".+", body) if (row := line[0]).strip(mark + b" "))
    whole = (row.rstrip(mark).count(mark) <= gaps <= row.count(mark) for row in rows)
    return all(whole) and bool(re.search(stray, body))


def _regular(body: bytearray, dialect: Dialect) -> pd.DataFrame | None:
    """The table, if every line is one row with the header's number of cells."""
    quoted = dialect.quoted and b'"' in body
    if quoted and body.count(b'"') % 2:
        return None
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(body),
            arrow_csv.ReadOptions(column_names=list(dialect.names), use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(dialect.names, pa.large_string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if quoted and table.num_rows != body.count(b"\n"):
        return None
    frame: pd.DataFrame = table.to_pandas()
    return frame


def _rows(file: File, body: bytearray, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    latest = ""

    def lines() -> Iterator[str]:
        nonlocal latest
        for line in re.finditer(rb".*\n", body):
            latest = line[0].decode()
            yield latest

    reader = csv.reader(
        lines(),
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    count = body.count(b"\n")
    while (at := reader.line_num) < count:
        try:
            row = next(reader)
        except csv.Error:
            if reader.line_num > at + 1:
                raise _OpenQuote(
                    f"{file.name}, line {dialect.before + at + 1}: a quote opens here and is not "
                    'closed. Close it, and write a quote inside a cell as two ("").'
                ) from None
            row = _cells(latest.removesuffix("\n"), dialect.separator)
        yield dialect.before + at + 1, row


def _cells(line: str, separator: str) -> list[str]:
    """One line on its own, forgiving stray quotes."""
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
