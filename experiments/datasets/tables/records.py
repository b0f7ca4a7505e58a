"""JSON lines, a JSON array, and lines of Python literals."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, islice
from typing import Any

import pandas as pd

from harp.experiments.datasets.files import File
from harp.experiments.datasets.limits import DEEPEST_NESTING, LimitError
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables.nesting import SAMPLED_RECORDS, unnesting
from harp.experiments.datasets.tables.table import Table
from harp.experiments.datasets.tables.text import lines, utf8_blocks
from harp.protocols import InputError

# Numbers stay text, so that an id keeps its digits.
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
_STRINGS = re.compile(r""""(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?""", re.DOTALL)
_BRACKETS = re.compile(r"[\[\](){}]")
_SPACE = re.compile(r"[\s,]*")


def literal(text: str, place: str) -> Any:
    """The value that a text spells in JSON or in Python, or None."""
    _check_nesting(text, place)
    try:
        return _JSON.decode(text[:-2] + "}" if text.endswith(",}") else text)
    except ValueError:
        pass
    try:
        with warnings.catch_warnings(action="ignore"):  # about unknown escapes
            return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError, OverflowError):
        return None


def read_records(
    file: File, reading: Reading, wanted: Iterable[str] | None = None, most: int | None = None
) -> Table:
    """A row for each record. With `wanted`, other keys are dropped as they are read."""
    unit, records = _records(file, reading, most)
    keys = None if wanted is None else list(wanted)
    numbers: list[int] = []
    rows: list[Any] = []
    head = list(islice(records, SAMPLED_RECORDS))
    sample = [record for _, record in head if isinstance(record, dict)]
    rows_of = unnesting(sample, reading.settings.columns)
    for number, record in islice(chain(head, records), most):
        if not isinstance(record, dict):
            reading.skip("not a JSON object", f"{file.name}, {unit} {number}")
            continue
        for row in rows_of(record) if rows_of else (record,):
            numbers.append(number)
            rows.append(row if keys is None else tuple(map(row.get, keys)))
    frame = pd.DataFrame(rows, index=numbers, columns=keys, dtype=object)
    return Table(file.name, frame.rename(columns=str), unit)


def _records(
    file: File, reading: Reading, most: int | None
) -> tuple[str, Iterator[tuple[int, Any]]]:
    numbered = (
        (number, text)
        for number, line in enumerate(islice(lines(file, reading), most), 1)
        if (text := line.strip()) and not text.startswith(("//", "#", "```"))
    )
    head = list(islice(numbered, 2))
    values = [literal(text.rstrip(","), f"{file.name}, line {number}") for number, text in head]
    starts_a_record = len(head) == 2 and all(text.startswith("{") for _, text in head)
    if starts_a_record or (values and isinstance(values[0], dict) and not _wrapped(values[0])):
        return "line", (
            (number, literal(text.rstrip(","), f"{file.name}, line {number}"))
            for number, text in chain(head, numbered)
        )
    whole = b"".join(utf8_blocks(file, reading)).decode()
    return "record", enumerate(document(whole, file.name), 1)


def document(text: str, name: str) -> list[Any]:
    """The elements of an array, of an object around one, or of values set one after another."""
    _check_nesting(text, name)
    values, at = [], 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        try:
            value, at = _JSON.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            raise InputError(
                f"{name}, line {error.lineno} is not valid JSON: {error.msg} at column "
                f"{error.colno}. Correct it, or save the table as JSON lines."
            ) from None
        values.append(value)
    if len(values) == 1:
        return values[0] if isinstance(values[0], list) else _wrapped(values[0]) or values
    return values


def _wrapped(value: Any) -> list[Any]:
    """The rows of `{"data": [...]}`."""
    if isinstance(value, dict):
        for name, inner in value.items():
            if isinstance(inner, list) and (len(value) == 1 or name in ("data", "rows", "records")):
                return inner
    return []


def _check_nesting(text: str, place: str) -> None:
    if text.count("[") + text.count("{") + text.count("(") <= DEEPEST_NESTING:
        return
    brackets = _BRACKETS.finditer(_STRINGS.sub("", text))
    depths = accumulate(1 if bracket[0] in "[{(" else -1 for bracket in brackets)
    if any(depth > DEEPEST_NESTING for depth in depths):
        raise LimitError(
            f"{place} is nested more than {DEEPEST_NESTING} deep, which is the limit. Flatten it."
        )
