"""Unusual spellings of a time, rewritten as usual ones. Each takes a column's distinct cells."""

import re

import numpy as np
import pandas as pd

from harp.experiments.datasets.values import BLANKS, Integers

_MONTH, _YEAR = r"(0?[1-9]|1[0-2])", r"((?:19|20)\d\d)"
_ZONES = {
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"JST": 9, "KST": 9, "AEST": 10, "AEDT": 11},
}
_REWRITTEN = (
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일] ?", r"\1-\2-\3 "),
    (r" GMT([-+]\d{4})( \(.*\))?$", r" \1"),  # JavaScript
    (r"^(\d\d-[A-Za-z]{3}-\d+ \d\d?)\.(\d\d)\.(\d\d)", r"\1:\2:\3"),  # Oracle
)


def unwrapped(text: "pd.Series[str]") -> "pd.Series[str]":
    """MongoDB's `{"$date": ...}` and Firestore's `{"_seconds": ...}`, less their braces."""
    if not (wrapped := text.str.startswith("{")).any():
        return text

    def field(pattern: str) -> "pd.Series[str]":
        return text[wrapped].str.extract(pattern, expand=False)

    date = field(r"""\$date\W+?(?:\$numberLong\W+?)?(-?\d[^'"}]*)""")
    fraction = field(r"nano(?:second)?s\W+(\d+)").fillna("0").str.zfill(9)
    seconds = field(r"\b_?seconds\W+(\d+)") + "." + fraction
    return text.mask(wrapped, date.fillna(seconds).fillna(""))


def end_in_a_year(whole: Integers) -> bool:
    """Whether numbers are like 31012024 or 1312024, which as numbers are in no order of time."""
    for some in (whole[:100], whole):  # the first few settle it for most columns
        day_and_month, year = np.divmod(some[some != 0], 10_000)
        low, high = np.sort(np.divmod(day_and_month, 100), axis=0)
        if not ((year >= 1900) & (year < 2100) & (low >= 1) & (low <= 12) & (high <= 31)).all():
            return False
    return len(day_and_month) > 0 and bool(np.ptp(day_and_month))


def numbers_as_dates(text: "pd.Series[str]") -> "pd.Series[str]":
    """Where a whole column is like `31012024`, or has months like `2024.10` or `10.2024`."""
    if text.iloc[:100].str.len().max() > 8:
        return text
    filled = text[~text.str.lower().isin(BLANKS)]
    if filled.str.fullmatch(r"\d{7,8}|0").all() and end_in_a_year(np.array(filled, np.int64)):
        return text.str.zfill(8).str.replace(r"^(\d\d)(\d\d)(\d{4})$", r"\1/\2/\3", regex=True)
    for month, date in ((rf"{_YEAR}\.{_MONTH}", r"\1-\2-01"), (rf"{_MONTH}\.{_YEAR}", r"\2-\1-01")):
        if filled.str.fullmatch(month).all():
            return text.str.replace(f"^{month}$", date, regex=True)
    return text


def usual_dates(text: "pd.Series[str]") -> "pd.Series[str]":
    """Dates as other languages and programs write them, weeks, and the names of zones."""
    if not text.str.contains(r"[^-\d /.:,]").any():
        return text
    for spelled, usual in _REWRITTEN:
        text = text.str.replace(spelled, usual, regex=True)
    if (weeks := text.str.fullmatch(r"\d{4}-W\d\d?")).any():
        mondays = pd.to_datetime(text[weeks] + "-1", format="%G-W%V-%u", errors="coerce")
        text = text.mask(weeks, mondays.dt.strftime("%Y-%m-%d").fillna(""))
    zoned = text[text.str.contains(r" [A-Z]{2,3}T$")]
    named = set(zoned.str.replace(r".* ", "", regex=True).unique())
    # CST is China's too, so it is Chicago's only beside other American zones, or alone.
    is_american = all(_ZONES.get(zone, -6) < 0 for zone in named)
    zones = _ZONES | ({"CST": -6} if is_american else {})
    for zone in named & zones.keys():
        text = text.str.replace(f" {re.escape(zone)}$", f" {zones[zone]:+03d}00", regex=True)
    return text.str.strip()
