"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import TYPE_CHECKING

from harp.experiments.datasets.files import File
from harp.experiments.datasets.limits import check_size
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables.table import HEADER_WITHIN, Table, find_header, from_rows
from harp.protocols import InputError

if TYPE_CHECKING:
    from openpyxl import Workbook

WORKBOOKS = (".xlsx", ".xlsm")


def sheet_names(file: File) -> list[str]:
    with _workbook(file) as workbook:
        return [sheet.title for sheet in workbook.worksheets]


def read_sheet(file: File, reading: Reading, most: int | None = None) -> Table:
    with _workbook(file) as workbook:
        sheet = workbook[file.sheet] if file.sheet else workbook.worksheets[0]
        sheet.reset_dimensions()  # some writers state them wrongly
        rows = (
            ["" if value is None else str(value) for value in row]
            for row in sheet.iter_rows(values_only=True)
        )
        head = list(islice(rows, HEADER_WITHIN))
        before, names = find_header(head, reading)
        body = islice(enumerate(chain(head[before:], rows), before + 1), most)
        # Cells beside the table, such as a remark in the margin, have not shifted the others.
        trimmed = ((number, row[: len(names)]) for number, row in body)
        return from_rows(file.name, "row", names, trimmed, reading)


@contextmanager
def _workbook(file: File) -> Iterator["Workbook"]:
    from openpyxl import load_workbook

    try:
        with file.seekable() as stream, warnings.catch_warnings(action="ignore"):
            parts = zipfile.ZipFile(stream).infolist()
            check_size(file.name, sum(part.file_size for part in parts), file.path.stat().st_size)
            with closing(load_workbook(stream, read_only=True, data_only=True)) as workbook:
                yield workbook
    except InputError:
        raise
    except Exception as error:  # openpyxl lets every parser's own errors through
        raise InputError(
            f"{file.name} cannot be read as a workbook: {error}. Save it again as .xlsx or CSV."
        ) from None
