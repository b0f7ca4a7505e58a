"""Times, as numbers in any unit or as dates in any usual spelling."""

import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harp.experiments.config.data import DataSettings
from harp.experiments.datasets.spellings import (
    end_in_a_year,
    numbers_as_dates,
    unwrapped,
    usual_dates,
)
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.values import Integers, Numbers, encoded, texts
from harp.protocols import InputError

NO_TIME = np.iinfo(np.int64).min
"""Also how NumPy and pandas store NaT."""

DAY = 86_400 * 10**9

_NANOSECONDS = {"days": DAY, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_LATEST = 9 * 10**18
_SERIAL_DATES = (20_000, 80_000)  # 1954 to 2119
_SERIAL_OF_1970 = 25_569
_FEWEST_SWAPPED = 5
_PACKED_DATES = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_GROUPED = r"\d{1,3}((,\d{3})+(\.\d+)?|([ '’]\d{3})+([.,]\d+)?|(\.\d{3}){2,})"
_DECIMAL = r"[-+]?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?"
_DAY_AND_MONTH = r"^([0-9]{1,2})[-/. ]([0-9]{1,2})(?:[-/. ]|, )([0-9]{4}|[0-9]{2})\b,?(.*)$"
_NAMES_A_DAY = r"\d{4}\D+\d+\D+\d|\d\D+\d{4}|\d[- ][A-Za-z]{3,}[- ]\d\d"


def times(
    table: Table, name: str, settings: DataSettings, warn: Callable[[str], None] | None = None
) -> Integers:
    """A column as nanoseconds since 1970, with `NO_TIME` where a cell is not a time."""
    column = table.frame[name]
    if pd.api.types.is_datetime64_any_dtype(column.dtype):
        return _nanoseconds(pd.to_datetime(column, utc=True))
    try:
        whole = pc.cast(pa.array(column), pa.int64())
        if not whole.null_count and column.dtype != object:
            values = whole.to_numpy()
            if not end_in_a_year(values):
                return _from_numbers(values, None, settings)
    except (pa.ArrowException, UnicodeError, OverflowError):
        pass
    codes, spellings = encoded(texts(column))
    text = _standard_numbers(unwrapped(spellings).copy())
    if settings.time_unit == "auto":
        text = numbers_as_dates(text)
    numeric = text.str.fullmatch(_DECIMAL).to_numpy()
    result = np.full(len(text), NO_TIME)
    try:
        result[numeric] = _from_numbers(*_whole_and_fraction(text[numeric]), settings)
        result[~numeric] = _from_dates(text[~numeric], settings)
    except _Unclear as unclear:
        at = int((codes == unclear.spelling).argmax())
        cell = str(spellings[unclear.spelling])[:60]
        raise InputError(f"{table.place(at)}: {cell!r} {unclear.why}") from None
    if (mended := _swapped_back(text, result)) is not None:
        result = mended
        if warn:
            warn(
                f"In {name!r}, only dates after the 12th are text, as when a spreadsheet has "
                "swapped day and month in the others. They were swapped back. To be sure, export "
                "the file again with dates like 2024-01-31."
            )
    return result[codes]


def split_time(settings: DataSettings) -> int:
    """`data.test_from`, spelled as any time in a file may be."""
    spelled = settings.test_from
    spelled += (
        "-01-01"[: 10 - len(spelled)] if re.fullmatch(r"(19|20)\d\d(-\d\d)?", spelled) else ""
    )
    table = Table("data.test_from", pd.DataFrame({"time": [spelled]}, [1], dtype="str"), "value")
    if (found := int(times(table, "time", settings)[0])) == NO_TIME:
        raise InputError(f"data.test_from: {spelled!r} is not a date. Write it like 2024-01-31.")
    return found


class _Unclear(Exception):
    def __init__(self, among: "pd.Series[bool]", why: str) -> None:
        self.spelling = int(among[among].index[0])
        self.why = why


def _standard_numbers(text: "pd.Series[str]") -> "pd.Series[str]":
    """Without separators between thousands, and with a point for a decimal comma."""
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("−", "-")
    grouped = text.str.fullmatch(_GROUPED)
    text[grouped] = text[grouped].str.replace(r"[,. '’](\d{3})\b", r"\1", regex=True)
    commas = text.str.fullmatch(r"\d+,\d+([eE][-+]?\d+)?")
    text[commas] = text[commas].str.replace(",", ".")
    return text


def _whole_and_fraction(text: "pd.Series[str]") -> tuple[Integers, Numbers]:
    rounded = text.str.fullmatch(r"\d(\.\d{1,5})?[eE]\+?(0?9|1\d)")
    if rounded.sum() * 2 > len(text) > 1:
        raise _Unclear(
            rounded, "was rounded by a spreadsheet, so the order is lost. Export it in full."
        )
    value = np.array(text.astype("float64[pyarrow]"), dtype=float)
    usable = np.abs(value) < _LATEST
    value[~usable] = 0
    whole = np.floor(value).astype(np.int64)
    fraction = value - whole
    # A float cannot hold every count of nanoseconds.
    exact = text.str.fullmatch(r"\d+").to_numpy() & usable
    whole[exact] = text[exact].astype("int64[pyarrow]").to_numpy()
    whole[~usable] = NO_TIME
    return whole, fraction


def _from_numbers(whole: Integers, fraction: Numbers | None, settings: DataSettings) -> Integers:
    known = whole != NO_TIME
    if not known.any():
        return whole
    least, most = (int(bound(whole if known.all() else whole[known])) for bound in (np.min, np.max))
    unit: str = settings.time_unit
    if unit == "auto":
        if (packed := _packed_dates(whole, least, most)) is not None:
            return packed
        if _SERIAL_DATES[0] <= least and most <= _SERIAL_DATES[1]:
            unit = "days"
    step: Any = _NANOSECONDS.get(unit)
    if unit == "days":
        whole = whole - _SERIAL_OF_1970
    elif step is None:
        alike = least >= 0 and _step(least) == _step(most)
        step = _step(most) if alike else _step(np.abs(whole))
    result = whole * step
    if fraction is not None:
        # A float holds a serial date to the millisecond, and seconds to the microsecond.
        grain = 10**6 if unit == "days" else 10**3
        result += np.rint(fraction * step / grain).astype(np.int64) * grain
    result[~known | (whole > _LATEST // step) | (whole < -_LATEST // step)] = NO_TIME
    return np.asarray(result)


def _step(size: Any) -> Any:
    """The coarsest unit in which a number falls before the year 2255."""
    steps = [10**9, 10**6, 10**3]
    return np.select([size < _LATEST // step for step in steps], steps, 1)


def _packed_dates(whole: Integers, least: int, most: int) -> Integers | None:
    """Numbers like 20240131."""
    spelling = _PACKED_DATES.get(len(str(most)))
    if not spelling or len(str(least)) != len(str(most)) or not "19" <= str(least) < "21":
        return None
    dates = pd.to_datetime(pd.Series(whole).astype(str), format=spelling, errors="coerce", utc=True)
    return _nanoseconds(dates) if dates.count() == (whole != NO_TIME).sum() else None


def _from_dates(text: "pd.Series[str]", settings: DataSettings) -> Integers:
    result = _parsed(text.where(text.str.match(r"\d"), ""), "ISO8601")
    left = result == NO_TIME
    if left.any():
        rest = _year_first(usual_dates(text[left]), settings)
        found = _parsed(rest.where(rest.str.match(r"\d"), ""), "ISO8601")
        # dateutil would take a missing year or day from today's date.
        wordy = (found == NO_TIME) & (rest.str.len() < 64).to_numpy()
        wordy &= rest.str.contains(_NAMES_A_DAY).to_numpy()
        found[wordy] = _parsed(rest[wordy], "mixed")
        result[left] = found
    return result


def _year_first(text: "pd.Series[str]", settings: DataSettings) -> "pd.Series[str]":
    """Rewrites dates like 31/01/2024, whose order the whole column has to settle."""
    parts = text.str.extract(re.compile(_DAY_AND_MONTH)).dropna()
    first, second, year = (parts[at].astype(int) for at in range(3))
    order: str = settings.date_order
    remedy = "Add --set data.date_order=day-first or --set data.date_order=month-first."
    if order == "auto" and _begin_with_the_year(first, second, year):
        first, year, order = year, first, "day-first"
    if order == "auto":
        days_first, months_first = (first > 12) & (second <= 12), (second > 12) & (first <= 12)
        if days_first.any() and months_first.any():
            odd = min(days_first, months_first, key=lambda among: int(among.sum()))
            raise _Unclear(odd, f"has day and month in another order than other rows. {remedy}")
        if not days_first.any() and not months_first.any() and (first != second).any():
            raise _Unclear(first != second, f"could have the day or the month first. {remedy}")
        order = "day-first" if days_first.any() else "month-first"
    day, month = (first, second) if order == "day-first" else (second, first)
    year = year.where(year > 99, year + np.where(year < 69, 2000, 1900))
    dates = year.astype(str) + "-" + month.astype(str) + "-" + day.astype(str) + parts[3]
    text = text.copy()
    text[parts.index] = dates.where(month <= 12, "")
    return text


def _begin_with_the_year(
    years: "pd.Series[int]", month: "pd.Series[int]", days: "pd.Series[int]"
) -> bool:
    """Whether dates like 24-03-15 do. A log has more different days than years."""
    if years.empty or month.max() > 12 or not days.between(1, 31).all():
        return False
    if (years > 31).mean() > 0.5:
        return True
    if days.nunique() <= years.nunique():
        return False
    # A log of the first of each month, over many years, has few days too.
    if days.nunique() >= max(15, 2 * years.nunique()) and days.max() >= 28 and years.max() > 1:
        return True
    raise _Unclear(
        days > 0,
        "could have the year first or last. If it is first, write it with four digits. If not, "
        "add --set data.date_order=day-first or --set data.date_order=month-first.",
    )


def _swapped_back(text: "pd.Series[str]", found: Integers) -> Integers | None:
    """A spreadsheet set for another country turns 03/04 into a wrong date, and leaves 25/04."""
    first = found[:100] != NO_TIME  # enough to rule out most columns
    is_late = pd.DatetimeIndex(found[:100][first].view("M8[ns]")).day > 12
    if (text.iloc[:100][first].str.match(_DAY_AND_MONTH).to_numpy() != is_late).any():
        return None
    typed = text.str.match(_DAY_AND_MONTH).to_numpy() & (found != NO_TIME)
    if not typed.any() or not (turned := ~typed & (found != NO_TIME)).any():
        return None
    left, dates = (pd.Series(found[each].view("M8[ns]")).dt for each in (typed, turned))
    fewest_days = min(each.normalize().nunique() for each in (left, dates))
    if left.day.min() <= 12 or dates.day.max() > 12 or fewest_days < _FEWEST_SWAPPED:
        return None
    months = (left.year * 12 + left.month).unique()
    as_read, swapped = ((dates.year * 12 + each).isin(months) for each in (dates.month, dates.day))
    if as_read.sum() > swapped.sum():
        return None
    fields = pd.DataFrame({"year": dates.year, "month": dates.day, "day": dates.month})
    mended = found.copy()
    mended[turned] = _nanoseconds(pd.to_datetime(fields, utc=True)) + found[turned] % DAY
    return mended


def _parsed(text: "pd.Series[str]", spelling: str) -> Integers:
    with warnings.catch_warnings(action="ignore"):
        return _nanoseconds(pd.to_datetime(text, format=spelling, errors="coerce", utc=True))


def _nanoseconds(dates: "pd.Series[pd.Timestamp]") -> Integers:
    dates = dates.where(dates.dt.year.between(1678, 2261))
    return dates.dt.tz_localize(None).dt.as_unit("ns").to_numpy().view(np.int64).copy()
