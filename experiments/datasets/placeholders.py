"""Ids that stand for no person or item, such as `NA` for everyone who did not sign in."""

import re

import numpy as np
import pandas as pd

from harp.experiments.config.wording import counted
from harp.experiments.datasets.columns import words
from harp.experiments.datasets.ordering.clues import OF_A_SESSION, OF_AN_ORDER
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables.table import Mask
from harp.experiments.datasets.values import BLANKS, Integers

FEWEST_IDS = 5
"""With fewer, nothing shows what an id looks like, or how many rows one has."""
_NOBODY = {*BLANKS, "na", "<na>", "(null)", "(not set)", "(blank)", "nil", "undefined", "unknown"}
_NOBODY |= {"anonymous", "guest"}
_LIKE_A_CODE = r"0[0-]*|9{4,}|-\d+"
_MOST_SHOWN = 8


def anonymous_users(
    ids: "pd.Series[str]", counts: Integers, columns: list[str], reading: Reading
) -> Mask:
    """For each distinct id, given its number of rows."""
    if (stated := reading.settings.anonymous) is not None:
        return ids.isin(stated).to_numpy()
    real = counts > 0
    if real.sum() < FEWEST_IDS:
        return np.zeros(len(ids), bool)
    said_so, odd = _is_nobody(ids), _unlike_the_rest(ids, real)
    suspect = said_so | odd | ids.str.fullmatch(_LIKE_A_CODE).to_numpy()
    busiest = counts[~suspect].max(initial=0) or counts.max()
    # Someone may really be called `NA`, or be user 0, but would not have a crowd's rows.
    found: Mask = said_so & ((odd & _is_busy(counts)) | (counts > 2 * busiest))
    found |= suspect & (counts > 5 * busiest)
    for name in sorted(ids[said_so & real & ~found]):
        reading.note(f"{name!r} counts as a user. If it is nobody: --set data.anonymous={name!r}.")
    if found.any():
        listed = ", ".join(map(repr, sorted(ids[found])))
        rows = counted(int(counts[found].sum()), "row")
        reading.warn(
            f"The user id {listed} stands for nobody. Skipped: {rows}. "
            f"{_to_use_sessions(columns)}To keep it: --set 'data.anonymous=[]'."
        )
    _warn_of_a_crowd(ids, np.where(found, 0, counts), reading)
    return found


def unknown_items(ids: "pd.Series[str]", counts: Integers, reading: Reading) -> Mask:
    """The same for items. Other odd ids may be fees, which only their owner can tell."""
    odd = _unlike_the_rest(ids, counts > 0)
    found: Mask = odd & _is_nobody(ids) & _is_busy(counts)
    others = sorted(ids[odd & ~found])
    if others and not reading.published and not reading.settings.exclude_items:
        reading.note(
            f"Some item ids are unlike the rest: {', '.join(map(repr, others[:_MOST_SHOWN]))}. "
            "To leave out postage, fees and the like: --set data.exclude_items=ID,ID."
        )
    return found


def _is_nobody(ids: "pd.Series[str]") -> Mask:
    return ids.str.lower().isin(_NOBODY).to_numpy()


def _is_busy(counts: Integers) -> Mask:
    return np.asarray(counts > 3 * np.median(counts[counts > 0]))


def _unlike_the_rest(ids: "pd.Series[str]", real: Mask) -> Mask:
    """The few words among ids that are numbers."""
    words_alone = ~ids.str.contains(r"\d").to_numpy() & real
    numbered = ids.str.fullmatch(r"\D*\d{1,20}\D{0,2}|[\da-fA-F-]{16,}").to_numpy() & real
    is_rare = numbered.sum() >= max(FEWEST_IDS - 1, 0.8 * real.sum())
    found: Mask = words_alone & is_rare
    return found


def _warn_of_a_crowd(ids: "pd.Series[str]", counts: Integers, reading: Reading) -> None:
    second, first = np.partition(counts, -2)[-2:]
    if first > 10 * second and first > 0.1 * counts.sum():
        name = ids.iloc[int(counts.argmax())]
        reading.warn(
            f"User {name!r} has {first:,} rows, and no other has more than {second:,}. If that id "
            f"stands for people who are not known: --set data.anonymous={name!r}."
        )


def _to_use_sessions(columns: list[str]) -> str:
    for pattern in (OF_A_SESSION, OF_AN_ORDER):
        for name in sorted(columns):
            if re.search(pattern, " ".join(words(name))):
                return f"To take each {name!r} as a user: --set data.columns.user={name!r}. "
    return "To take each session as a user, name their column with data.columns.user. "
