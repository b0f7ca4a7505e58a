"""Reviews, which outweigh the rest of a dataset and so are never held twice."""

from collections import deque

import numpy as np
import pandas as pd
import pyarrow as pa

from harp.experiments.datasets.values import Integers, texts

ROWS_IN_A_PIECE = 100_000


class SetAside:
    """A column that waits while rows are dropped from its table."""

    def __init__(self, column: "pd.Series[str]") -> None:
        starts = range(0, len(column), ROWS_IN_A_PIECE)
        self._pieces = deque((at, column.iloc[at : at + ROWS_IN_A_PIECE]) for at in starts)

    def read(self, rows: Integers) -> "pd.Series[str]":
        """These rows, which ascend, as text."""
        found = [_within(piece, start, rows) for start, piece in self._pieces]
        return pd.concat(found, ignore_index=True)

    def take(self, rows: Integers) -> "pd.Series[str]":
        """The same, for the last time. Each piece is let go once it is copied."""
        taken = []
        while self._pieces:
            start, piece = self._pieces.popleft()
            taken.append(_within(piece, start, rows))
            pa.default_memory_pool().release_unused()
        return pd.concat(taken, ignore_index=True)


def _within(piece: "pd.Series[str]", start: int, rows: Integers) -> "pd.Series[str]":
    first, end = np.searchsorted(rows, [start, start + len(piece)])
    return texts(piece.take(rows[first:end] - start))


class Reviews:
    """A table's reviews by row, with none of the cost of indexing a DataFrame."""

    def __init__(self, column: "pd.Series[str]") -> None:
        self.hold(column)
        self._any = bool((column != "").any())

    def hold(self, column: "pd.Series[str]") -> None:
        self._column = pa.array(column, pa.large_string())

    def __getitem__(self, row: int, /) -> str:
        return self._column[row].as_py() if self._any else ""
