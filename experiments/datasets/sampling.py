"""Some users' rows, in which a column's values show what it is."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from harp.experiments.datasets.columns import words
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.times import NO_TIME, times
from harp.experiments.datasets.values import BLANKS, Integers, encoded, numbers, texts
from harp.protocols import InputError

SAMPLED_ROWS = 5000
FEWEST_USERS = 50
_PLAUSIBLE_TIMES = (631 * 10**15, 2524 * 10**15)  # 1990 to 2050

Verdict = bool | None
"""True to use a column, False to name it as a possibility, and None if it is nothing like."""


class Sample:
    """Whole histories, chosen by the users' ids, so that the order of the rows plays no part."""

    def __init__(self, table: Table, parts: dict[str, str], reading: Reading) -> None:
        self.parts, self.reading = parts, reading
        codes, users = encoded(texts(table.frame[parts["user"]]))
        drawn = np.argsort(pd.util.hash_array(users.to_numpy()))
        rows_so_far = np.bincount(codes)[drawn].cumsum()
        count = max(FEWEST_USERS, int(np.searchsorted(rows_so_far, SAMPLED_ROWS)))
        frame = table.frame[np.isin(codes, drawn[:count])]
        self.table = replace(table, frame=frame.reset_index(drop=True))
        self._columns = {name: Column(name, self) for name in sorted(table.names)}

    def playing(self, part: str) -> "Column | None":
        return self._columns.get(self.parts.get(part, ""))

    def free(self) -> list["Column"]:
        """The columns that hold something and play no part yet, by name."""
        unused = (each for name, each in self._columns.items() if name not in self.parts.values())
        return [each for each in unused if len(each.cells)]


@dataclass(frozen=True)
class Column:
    name: str
    sample: Sample

    @cached_property
    def spaced(self) -> str:
        """Its name's words."""
        return " ".join(words(self.name))

    @cached_property
    def cells(self) -> "pd.Series[str]":
        """In lower case, with no blanks."""
        cells = texts(self.sample.table.frame[self.name]).str.lower()
        return cells[~cells.isin(BLANKS)]

    @cached_property
    def times(self) -> Integers | None:
        """For every row of the sample. None for dates that need a setting to be read."""
        try:
            return times(self.sample.table, self.name, self.sample.reading.settings)
        except InputError:
            return None

    @cached_property
    def is_dated(self) -> bool:
        """Whether most cells are times of the last decades."""
        if self.cells.str.len().mean() > 40:
            return False
        if self.cells.str.fullmatch(r"[\d.]{1,7}").all() and not self.named("date|day"):
            return False  # a count can fall among spreadsheets' serial dates
        if self.cells.str.fullmatch(r"\d+( \d+)+").any():
            return False  # a list of ids
        if self.times is None:
            return True
        plausible = (self.times > _PLAUSIBLE_TIMES[0]) & (self.times < _PLAUSIBLE_TIMES[1])
        return bool(plausible.sum() > len(self.cells) / 2)

    @property
    def reads_as_times(self) -> bool:
        return self.times is None or bool((self.times != NO_TIME).sum() > len(self.cells) / 2)

    @property
    def is_mostly_filled(self) -> bool:
        return len(self.cells) > len(self.sample.table.frame) / 2

    @property
    def is_numeric(self) -> bool:
        return bool(np.isfinite(numbers(self.cells)).mean() > 0.5)

    def named(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.spaced))

    def mostly(self, among: Iterable[str]) -> bool:
        return bool(self.cells.isin(list(among)).mean() > 0.9)

    @cached_property
    def codes(self) -> Integers:
        """A number for each row of the sample, the same for equal cells."""
        return pd.factorize(texts(self.sample.table.frame[self.name]), sort=True)[0]

    def beside(self, part: str) -> Integers:
        """The codes of another part, in the rows where this column is filled. 0 if it has none."""
        other = self.sample.playing(part)
        return other.codes[self.cells.index] if other else np.zeros(len(self.cells), np.int64)

    def describes(self, part: str) -> bool:
        """Whether it is the same in all rows of each user, or of each item."""
        owners = self.beside(part)
        repeats = int(pd.Index(owners).duplicated().sum())
        return repeats > 5 and int(self.cells.groupby(owners).nunique().max()) == 1
