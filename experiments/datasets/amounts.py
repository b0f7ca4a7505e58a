"""Prices and quantities, as people write them: `£1,234.50`, `1.234,50 EUR`, `(3.00)`, `12 pcs`."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.values import BLANKS, Numbers, encoded, texts
from harp.protocols import InputError

LARGEST = 1e15
_FREE = ("free", "gratis")
_WORD = r"[^\d\s().,'+-]{1,12}(?:(?<=[A-Za-z])\.)?"
"""A currency or a unit. The point ends `Rs.`, and after `£` it is a decimal one."""
_AMOUNT = re.compile(
    rf"(?P<before>[-+(\s]*)(?P<prefix>{_WORD}(?: ?[$£€])?)?(?P<between>[-(\s]*)"
    r"(?P<digits>\d(?:[\d.,' ]*\d)?|[.,]\d+)(?P<power>[eE][-+]?\d+)?(?:[.,]-{1,2}|\.)?"
    rf"(?P<after>[-)\s]*)(?P<suffix>{_WORD})?(?P<last>[-)\s]*)",
    re.ASCII,
)
_GROUPED = r"[1-9]\d{{0,2}}(?:[{0}]\d{{2,3}})*[{0}]\d{{3}}"
"""Thousands, or India's lakhs."""
_PLAIN_MARKS = str.maketrans("−–—’", "---'")
_MARKS = {"point": ".", "comma": ","}


class Amounts(NamedTuple):
    values: Numbers
    """NaN for a blank."""
    units: dict[str, int]
    """What is written beside the numbers, such as `£`, each with the first row that has it."""


class _Spelling(NamedTuple):
    digits: str
    power: str = ""
    is_negative: bool = False
    unit: str = ""


def read_amounts(table: Table, name: str, part: str, decimal: str) -> Amounts:
    """`part` and `decimal` are the settings `data.columns.PART` and `data.decimal`."""
    column = table.frame[name]
    if pd.api.types.is_numeric_dtype(column.dtype):
        column = column.astype("Float64").round(9).map(_in_full, na_action="ignore")
        decimal = "point"
    codes, distinct = encoded(texts(column))
    cells, first_rows = distinct.tolist(), np.unique(codes, return_index=True)[1].tolist()

    def refusal(code: int, fault: str, remedy: str) -> InputError:
        place = table.place(first_rows[code])
        return InputError(f"{place}: {cells[code][:60]!r} in {name!r} {fault}. {remedy}")

    correct = f"Correct it, or ignore the column with --set data.columns.{part}=none."
    spellings: dict[int, _Spelling] = {}
    for code, cell in enumerate(cells):
        if cell.lower() in BLANKS or cell == "NA":
            continue
        if (spelling := _parsed(cell)) is None:
            raise refusal(code, f"is not a {part}", correct)
        spellings[code] = spelling
    marks = [_MARKS[decimal]] if decimal in _MARKS else _possible_marks(list(spellings.values()))
    values, units = np.full(len(cells), np.nan), dict[str, int]()
    for code, spelling in spellings.items():
        readings = {_value(spelling, mark) for mark in marks} - {None}
        if len(readings) > 1:
            fault = "could have a decimal mark or a separator of thousands"
            raise refusal(code, fault, "Say which by --set data.decimal=point, or =comma.")
        if not readings and decimal in _MARKS:
            raise refusal(code, f"is not a {part} with a decimal {decimal}", correct)
        values[code] = readings.pop() if readings else np.inf
        if abs(values[code]) > LARGEST:
            raise refusal(code, f"is not a {part}", correct)
        if spelling.unit:
            units.setdefault(spelling.unit, first_rows[code])
    return Amounts(values[codes], units)


def _in_full(number: float) -> str:
    return f"{number:.9f}" if math.isfinite(number) else str(number)


def _parsed(cell: str) -> _Spelling | None:
    if cell.lower() in _FREE:
        return _Spelling("0")
    plain = unicodedata.normalize("NFKC", cell).translate(_PLAIN_MARKS)
    if len(plain) > 60 or not (found := _AMOUNT.fullmatch(plain)):
        return None
    signs = "".join(found[part] for part in ("before", "between", "after", "last"))
    unit = " ".join(filter(None, (found["prefix"], found["suffix"])))
    return _Spelling(found["digits"], found["power"] or "", "-" in signs or "(" in signs, unit)


def _possible_marks(spellings: Sequence[_Spelling]) -> list[str]:
    """One `1,50` settles what `1,500` means. Where cells disagree, each is read for itself."""
    fitting = [mark for mark in ".," if all(_value(each, mark) is not None for each in spellings)]
    return fitting or [".", ","]


def _value(spelling: _Spelling, mark: str) -> float | None:
    """`None` if it cannot be read with this decimal mark."""
    whole, _, fraction = spelling.digits.partition(mark)
    grouped = _GROUPED.format(" '" + ("," if mark == "." else "."))
    if not (re.fullmatch(rf"\d*|{grouped}", whole) and re.fullmatch(r"\d*", fraction)):
        return None
    size = float(f"{re.sub(r'[^0-9]', '', whole) or 0}.{fraction or 0}{spelling.power}")
    return -size if spelling.is_negative else size
