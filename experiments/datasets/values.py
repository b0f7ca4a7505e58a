"""Cells as text, ids and numbers."""

import html
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.tables.records import literal
from harp.protocols import InputError

Numbers = npt.NDArray[np.float64]
Integers = npt.NDArray[np.int64]

BLANKS = frozenset({"", "-", "--", "–", "—", "?", "n/a", "#n/a", "nan", "null", "none", "\\n"})
"""Ways to write that there is no value. They never apply to ids."""

_EXACT_FLOATS = 2**53
_ROUNDED_ID = r"\d[.,]\d+[eE]\+\d\d|\d[eE]\+[12]\d"
_KEPT_AS_TEXT = r"^'([-=+@])"
"""The apostrophe that keeps a spreadsheet from running a cell, as in a file of `--known`."""
_NUMBER = r"^(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?:\s*[^\d\s.].*)?$"
_CODE = re.compile(r"<(script|style)\b.*?(</\1>|$)", re.DOTALL | re.IGNORECASE)
_TAG = re.compile(r"</?[a-zA-Z][a-zA-Z0-9]*+(?:\s[^<>]*+)?/?>|<[a-z]++\s[a-z-]++=[^<>]*+$")
_CONTROL = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff]")


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return ""
        if abs(float(value)) >= _EXACT_FLOATS:
            return f"{value:.16e}"
        return str(int(value)) if value == int(value) else str(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def texts(column: "pd.Series[Any]") -> "pd.Series[str]":
    """Any column as trimmed text, with an empty text for a missing value."""
    if pd.api.types.is_integer_dtype(column.dtype):
        column = series(pc.cast(pa.array(column), pa.large_string()), column.index)
    elif not isinstance(column.dtype, pd.StringDtype):
        cells = list(map(as_text, column.to_numpy(dtype=object)))
        try:
            column = series(pa.array(cells, pa.large_string()), column.index)
        except UnicodeEncodeError:  # half of an emoji, which JSON can spell
            whole = [cell.encode(errors="ignore") for cell in cells]
            column = series(pa.array(whole, pa.large_string()), column.index)
    column = column.astype("str")
    if pa.array(column).null_count:
        column = column.fillna("")
    # As signed bytes, a space, a control code and any part of a wider letter are all this small.
    padded = any(part.min(initial=127) <= ord(" ") for part in _bytes(column))
    return column.str.strip() if padded else column


def series(array: Any, index: "pd.Index[Any]") -> "pd.Series[str]":
    return pd.Series(pd.array(array, dtype="str"), index=index)


def ids(table: Table, name: str) -> "pd.Series[str]":
    """A column of ids. `007` is not `7`, and `NA` is an id."""
    column = texts(table.frame[name])
    if not any(_has_punctuation(part) for part in _bytes(column)):
        return column
    column = column.str.replace(_KEPT_AS_TEXT, r"\1", regex=True)
    rounded = column.str.fullmatch(_ROUNDED_ID).to_numpy(copy=True)
    if rounded.any():
        # NumPy writes every number this way, but with all its digits.
        whole = column[rounded].map({each: _in_full(each) for each in column[rounded].unique()})
        column = column.copy()
        column[rounded] = np.where(whole == "", column[rounded], whole)
        rounded[rounded.copy()] = (whole == "").to_numpy()
    if rounded.any():
        at = int(rounded.argmax())
        raise InputError(
            f"{table.place(at)}: the id {column.iloc[at]} in {name!r} was stored as a decimal "
            "number, and has lost digits. Export the column again as text."
        )
    # pandas writes whole numbers this way when their column has a gap.
    if column.str.fullmatch(r"(-?\d+([.,]0)?)?").all():
        return column.str.removesuffix(".0").str.removesuffix(",0")
    return column


def _has_punctuation(text: npt.NDArray[np.int8]) -> bool:
    if text.min(initial=127) >= ord("0"):
        return False
    return any(ord(mark) in text for mark in ".,+'")


def _in_full(spelled: str) -> str:
    """The whole number that `1.20e+02` spells, or nothing if a digit may have been lost."""
    spelled = spelled.replace(",", ".")
    digits, _, power = spelled.lower().partition("e")
    value = float(spelled)
    exact = len(digits) - 2 >= int(power) and value < _EXACT_FLOATS and value.is_integer()
    return str(int(value)) if exact else ""


def id_list(cell: Any, place: str) -> list[str]:
    """The ids in a list, in a list's spelling, or in a text like `7 8 9`."""
    if isinstance(cell, str):
        return re.findall(r"""[^\s,;|"'\[\]]+""", cell)
    return [each for each in elements(cell, place) if each]


def _bytes(column: "pd.Series[str]") -> Iterator[npt.NDArray[np.int8]]:
    """All of a column's text. Searching it whole is many times faster than cell by cell."""
    for chunk in _chunked(column).chunks:
        if text := chunk.buffers()[2]:
            starts = np.frombuffer(chunk.buffers()[1], np.int64)[chunk.offset :]
            yield np.frombuffer(text, np.int8)[starts[0] : starts[len(chunk)]]


def _chunked(column: "pd.Series[str]") -> Any:
    array = pa.array(column)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def encoded(column: "pd.Series[str]") -> tuple[npt.NDArray[np.int32], "pd.Series[str]"]:
    """A code for each cell, and each code's text. `pd.factorize` takes more memory."""
    array = _chunked(column).dictionary_encode().combine_chunks()
    return array.indices.to_numpy(), series(array.dictionary, pd.RangeIndex(len(array.dictionary)))


def id_ranks(names: "pd.Series[str]", *, as_numbers: bool = True) -> Integers:
    """The place of each of some distinct ids in their order. As numbers, 9 is before 10."""
    order = np.asarray(names.argsort())
    if as_numbers:
        order = order[np.argsort(names.str.len().to_numpy()[order], kind="stable")]
    return np.argsort(order)


def numbers(column: "pd.Series[Any]") -> Numbers:
    """A column of small numbers, such as `4,5` or `4 stars`. Anything else is NaN."""
    if pd.api.types.is_numeric_dtype(column.dtype):
        return column.to_numpy(dtype=float, na_value=np.nan)
    codes, spellings = encoded(texts(column))
    plain = spellings.str.normalize("NFKC").str.replace(",", ".")
    found = plain.str.replace("−", "-").str.extract(re.compile(_NUMBER, re.ASCII))["number"]
    return np.asarray(found.astype(float), np.float64)[codes]


def signed_numbers(column: "pd.Series[Any]") -> Numbers:
    """Also with negatives as accountants write them: `(3)` and `3-`."""
    if pd.api.types.is_numeric_dtype(column.dtype):
        return numbers(column)
    return numbers(texts(column).str.replace(r"^\((.+)\)$|^(.+)-$", r"-\1\2", regex=True))


def prose(value: Any, place: str) -> str:
    """One line of plain text from a cell, which may be a list or a list's spelling."""
    if isinstance(value, str) and "[" not in value:
        return plain(value)
    return " ".join(filter(None, map(plain, elements(value, place))))


def phrases(value: Any, place: str) -> tuple[str, ...]:
    """The distinct entries of a list, or of a text like `Comedy|Drama` or `Bars, Pizza`."""
    parts = list(elements(value, place))
    if isinstance(value, str) and parts == [value]:
        text = plain(value)
        separator = next((each for each in ("|", ";", " > ", ",") if each in text), "|")
        parts = text.split(separator)
    return tuple(dict.fromkeys(filter(None, map(plain, parts))))


def elements(value: Any, place: str) -> Iterator[str]:
    if isinstance(value, str) and value.lstrip().startswith("[") and value.rstrip().endswith("]"):
        spelled = literal(value.strip(), place)
        is_list = isinstance(spelled, list) and (not spelled or "'" in value or '"' in value)
        value = spelled if is_list else value
    if isinstance(value, list | tuple | np.ndarray):
        for inner in value:
            yield from [inner] if isinstance(inner, str) else elements(inner, place)
    elif not isinstance(value, Mapping):
        yield as_text(value)


def untagged(text: str) -> str:
    """Without HTML, for text that was taken from web pages."""
    return plain(_TAG.sub(" ", _CODE.sub(" ", text))) if "<" in text else text


def plain(text: str) -> str:
    if "&" in text and ";" in text:
        text = html.unescape(text)
    if not text.isprintable():
        text = _CONTROL.sub("", text)
        text = " ".join(text.split())
    elif "  " in text or text[:1] == " " or text[-1:] == " ":
        text = " ".join(text.split())
    return "" if len(text) < 5 and text.lower() in BLANKS else text
