"""A table as it was found, and where its header is."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from harp.experiments.datasets.columns import key, recognised
from harp.experiments.datasets.dataset import ROWS_AT_ONCE
from harp.experiments.datasets.reading import Reading
from harp.protocols import InputError

HEADER_WITHIN = 50
"""The number of rows in which a header is looked for."""

_PIECE = 10**12

Mask = npt.NDArray[np.bool_]


@dataclass(frozen=True)
class Table:
    name: str
    frame: pd.DataFrame
    """Indexed by each row's line or row number in the file."""
    unit: str = "line"
    pieces: tuple[str, ...] = ()
    """Of a joined table, the file and unit of each piece. `_PIECE` times its number is added."""

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def place(self, position: int) -> str:
        return self.place_of(self.frame.index[position])

    def place_of(self, number: int) -> str:
        if self.pieces:
            return f"{self.pieces[number // _PIECE]} {number % _PIECE}"
        return f"{self.name}, {self.unit} {number}"

    def where(self, kept: Mask) -> Self:
        return self if kept.all() else replace(self, frame=self.frame[kept])

    def count_skipped(self, rows: Mask, cause: str, reading: Reading) -> None:
        if rows.any():
            reading.skip(cause, self.place(int(rows.argmax())), int(rows.sum()))


def numbered(name: str, frame: pd.DataFrame) -> Table:
    """A DataFrame as a table. A named index counts as a column."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name} must be a pandas DataFrame, and is a {type(frame).__name__}.")
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index()
    frame = frame.set_axis(distinct(map(str, frame.columns)), axis="columns")
    return Table(name, frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), "row")


def joined(tables: Sequence[Table]) -> Table:
    """One table after another. Columns are matched by name, however it is spelled."""
    spelled: dict[str, str] = {}
    frames = [
        table.frame.set_axis(table.frame.index + at * _PIECE).set_axis(
            distinct(spelled.setdefault(key(name) or name, name) for name in table.names),
            axis="columns",
        )
        for at, table in enumerate(tables)
    ]
    # A column of integers that one piece lacks must not become floats.
    whole = [
        frame.astype(dict.fromkeys(frame.select_dtypes("integer"), "Int64")) for frame in frames
    ]
    names = [table.name for table in tables]
    name = ", ".join(names) if len(names) < 4 else f"{names[0]} and {len(names) - 1:,} more"
    pieces = tuple(f"{table.name}, {table.unit}" for table in tables)
    return Table(name, pd.concat(whole), tables[0].unit, pieces)


def find_header(rows: Sequence[Sequence[str]], reading: Reading) -> tuple[int, list[str]]:
    """How many rows come before the data, and the columns' names. Titles above are passed over."""
    columns = reading.settings.columns
    scores = [recognised(row, columns) if reading.headed and filled(row) > 1 else 0 for row in rows]
    if max(scores, default=0) >= 2:
        at = scores.index(max(scores))
        return at + 1, distinct(rows[at])
    widths = Counter(filled(row) for row in rows if filled(row))
    if not widths:
        return len(rows), []
    usual = max(widths, key=lambda width: (widths[width], width))
    # pandas leaves the name of its index blank.
    at = next(
        at
        for at, row in enumerate(rows)
        if filled(row) >= usual or (filled(row[1:]) == usual - 1 > 1 and len(row) == usual)
    )
    if columns.user.isdecimal() and not scores[at]:
        return at, [str(position + 1) for position in range(max(len(rows[at]), usual))]
    return at + 1, distinct(rows[at])


def filled(row: Iterable[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def distinct(cells: Iterable[str]) -> list[str]:
    """Column names, with blank and repeated ones told apart by their position."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        name = cell.strip()
        while not name or name in names:
            name += f"#{position}"
        names[name] = None
    return list(names)


def from_rows(
    name: str,
    unit: str,
    names: Sequence[str],
    rows: Iterable[tuple[int, list[str]]],
    reading: Reading,
) -> Table:
    """A table of numbered rows of text. Short rows are padded, and long ones skipped."""
    width = len(names)
    numbers: list[int] = []
    kept: list[list[str]] = []
    frames = []

    def pack() -> None:
        """As Python's strings, cells take several times the memory."""
        frames.append(pd.DataFrame(kept, index=numbers, columns=list(names), dtype="str"))
        numbers.clear()
        kept.clear()

    for number, row in rows:
        if len(row) != width:
            if filled(row[width:]):
                reading.skip("more cells than the header has", f"{name}, {unit} {number}")
                continue
            row = row[:width] + [""] * (width - len(row))
        numbers.append(number)
        kept.append(row)
        if len(kept) == ROWS_AT_ONCE:
            pack()
    if kept or not frames:
        pack()
    return Table(name, pd.concat(frames), unit)
