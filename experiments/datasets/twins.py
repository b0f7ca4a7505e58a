"""Ids that differ only in spelling, as when one export went through a spreadsheet."""

import pandas as pd

from harp.experiments.datasets.reading import Reading

MANY = 0.05
"""A smaller share of twins is found in sound catalogues too, and gets a note."""
_RESPELLED_NUMBER = r"0\d+|\d+[.,]0|\d{1,3}([,. '’]\d{3})+"


def mention_twins(ids: "pd.Series[str]", name: str, reading: Reading) -> None:
    """`ids` are the distinct ones of a column."""
    if reading.published:
        return
    plain = ids if _case_matters(ids) else ids.str.lower()
    if (numeric := ids.str.fullmatch(_RESPELLED_NUMBER)).any():
        digits = ids[numeric].str.replace(r"[.,]0$|\D", "", regex=True)
        plain = plain.mask(numeric, digits.str.lstrip("0").replace("", "0"))
    if (plain == ids).all() or not (count := len(ids) - plain.nunique()):
        return
    one, other = sorted(ids[plain == plain[plain.duplicated()].min()])[:2]
    tell = reading.warn if count >= MANY * len(ids) else reading.note
    tell(
        f"In {name!r}, {count:,} of {len(ids):,} ids differ from another only in case or in how a "
        f"number is written, such as {one[:60]!r} and {other[:60]!r}. They count as different. If "
        "they are the same, spell them alike in the file."
    )


def _case_matters(ids: "pd.Series[str]") -> bool:
    """As in codes like `aZ3k`, where two can differ in case alone by chance."""
    return bool(ids.iloc[:1000].str.fullmatch(r"[\w-]*[a-z][\d_-]*[A-Z][\w-]*").mean() > 0.1)
