"""Tells a table's kind from its first bytes, and reads it."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Literal

import pyarrow as pa
from pyarrow import parquet

from harp.experiments.datasets.files import File
from harp.experiments.datasets.limits import BYTES_A_ROW, MIB, check_size
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables.delimited import read_delimited, read_start
from harp.experiments.datasets.tables.nesting import SAMPLED_RECORDS, unnested
from harp.experiments.datasets.tables.records import read_records
from harp.experiments.datasets.tables.sheets import read_sheet
from harp.experiments.datasets.tables.table import Table, numbered
from harp.experiments.datasets.tables.text import first_lines
from harp.protocols import InputError

SAMPLED_LINES = 2000
"""JSON has no header, so its columns are the keys of this many lines."""

_JSON_START = re.compile(rb"""(?:\s*+(?://|\#|```).*+)*+\s*+(?:\{|\[\s*+[\[\]{])""")
_NOT_TABLES = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as .xlsx or CSV",
    rb".{257}ustar": "a tar archive. Unpack it, and give HARP the folder",
    rb"\x80[\x02-\x05]": "a pickle. Only InstructRec's are read: save it as Parquet or CSV",
    rb"SQLite format": "a database. Export its tables as CSV or Parquet",
    rb"%PDF|\x89PNG|\xff\xd8\xff": "not a table. Give HARP a CSV, JSON, Parquet or Excel file",
}


def read_table(file: File, reading: Reading, wanted: Sequence[str] | None = None) -> Table:
    """The table in a file. Columns that are not `wanted` may be left out, to save memory."""
    match kind_of(file, reading):
        case "sheet":
            return read_sheet(file, reading)
        case "parquet":
            return _read_parquet(file, reading, wanted)
        case "json":
            reading.check_room_for_text(file, 1 / 4)  # most of a record is keys and unused fields
            file.check()
            return read_records(file, reading, wanted)
        case "delimited":
            return read_delimited(file, reading)


def column_names(file: File, reading: Reading) -> list[str]:
    """A table's columns, from its first rows alone."""
    return first_rows(file, Reading(reading.settings), 0).names


def first_rows(file: File, reading: Reading, most: int = SAMPLED_LINES) -> Table:
    """Enough of a table to see what it holds."""
    match kind_of(file, reading):
        case "sheet":
            return read_sheet(file, reading, most)
        case "parquet":
            return _read_parquet(file, reading, None, whole=False)
        case "json":
            return read_records(file, reading, most=SAMPLED_LINES)
        case "delimited":
            return read_start(file, reading, most)


def kind_of(file: File, reading: Reading) -> Literal["sheet", "parquet", "json", "delimited"]:
    start = file.start()
    if start.startswith(b"PK\x03\x04"):
        return "sheet"
    if start.startswith(b"PAR1"):
        return "parquet"
    for magic, what in _NOT_TABLES.items():
        if re.match(magic, start, re.DOTALL):
            raise InputError(f"{file.name} is {what}.")
    return "json" if _JSON_START.match(first_lines(file, reading)) else "delimited"


def _read_parquet(
    file: File, reading: Reading, wanted: Sequence[str] | None, whole: bool = True
) -> Table:
    try:
        with file.seekable() as stream:
            source = parquet.ParquetFile(stream, buffer_size=MIB, pre_buffer=False)
            groups = map(source.metadata.row_group, range(source.num_row_groups))
            size = sum(max(group.total_byte_size, group.num_rows) for group in groups)
            check_size(file.name, size, file.path.stat().st_size)
            reading.check_room(file, source.metadata.num_rows * BYTES_A_ROW / file.stored_size())
            if whole:
                is_flat = set(wanted or ()) <= set(source.schema_arrow.names)
                # In batches, or a column of text doubles its room again and again as it grows.
                batches = list(source.iter_batches(columns=wanted if is_flat else None))
            else:
                batches = list(islice(source.iter_batches(SAMPLED_RECORDS), 1))
            table = pa.Table.from_batches(batches) if batches else source.schema_arrow.empty_table()
        # By default, integers beside a null become floats, and long ids lose digits.
        frame = table.to_pandas(integer_object_nulls=True, ignore_metadata=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file.name} cannot be read as Parquet: {error}") from None
    return unnested(numbered(file.name, frame), reading.settings.columns)
