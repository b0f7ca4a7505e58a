"""Columns with unusual names, recognised by their words and their values together."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from harp.experiments.datasets.choices import SPLITS, TRUTH
from harp.experiments.datasets.columns import key, words
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.times import NO_TIME, times
from harp.experiments.datasets.values import BLANKS, numbers, texts
from harp.protocols import InputError

SAMPLED_ROWS = 5000
_PLAUSIBLE_TIMES = (631 * 10**15, 2524 * 10**15)  # 1990 to 2050
_OF_A_TIME = r"time|date|stamp|epoch|\b(ts|dt|at|on|when|day)\b"
_OF_AN_ORDER = r"\b(order|position|pos|step|seq|sequence|week|t)$"
_OF_ANOTHER_TIME = r"releas|publi|birth|regist|sign ?up|join|expir|duration|length|total"
_OF_A_RATING = r"rating|\b(stars?|scores?|rate|rated|grade|marks?|vote)\b"
_OF_MANY_RATINGS = r"avg|average|mean|count|\bnum|total|imdb|pred"
_OF_A_CLICK = r"((is|was|has) )?(label|click|clicks|clicked|clk|chosen)"
_OF_A_LABEL = (
    r"label|click|like|purchas|bought|buy|conver|cho[osi]|accept|watch|view|relevan|engag|respon"
    r"|return|refund|cancel|interact|positive|reward|outcome|^(y|target|is read)$"
)
_OF_AN_UNDOING = r"return|refund|cancel|dislike|\b(un|not? )(click|like|watch|view)"
"""A label whose yes is no choice."""
_OF_AN_EVENT = r"((user|event) )?(event|action|behaviou?r|interaction|activity)( (type|name|kind))?"
_CHOICE_WORDS = {"view", "click", "purchase", "buy", "impression", "return", "refund", "pv"}


class _Column(NamedTuple):
    name: str
    spaced: str
    """Its name's words."""
    cells: "pd.Series[str]"
    """A sample, in lower case, with no blanks."""
    table: Table
    parts: Mapping[str, str]
    reading: Reading

    def named(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.spaced))

    def mostly(self, among: Mapping[str, object]) -> bool:
        return bool(self.cells.isin(list(among)).mean() > 0.9)

    @property
    def is_numeric(self) -> bool:
        return bool(np.isfinite(numbers(self.cells)).mean() > 0.5)

    def describes(self, part: str) -> bool:
        """Whether it is the same in all rows of each user, or of each item."""
        owners = texts(self.table.frame[self.parts[part]]).loc[self.cells.index]
        repeats = int(owners.duplicated().sum())
        return repeats > 5 and int(self.cells.groupby(owners).nunique().max()) == 1


Verdict = bool | None
"""True to use a column, False to name it as a possibility, and None if it is nothing like."""


def _time(column: _Column) -> Verdict:
    hinted = column.named(_OF_A_TIME)
    if column.named(_OF_ANOTHER_TIME) or column.cells.str.len().mean() > 40:
        return None
    try:
        found = times(column.table, column.name, column.reading.settings)
        plausible = (found > _PLAUSIBLE_TIMES[0]) & (found < _PLAUSIBLE_TIMES[1])
        dated = bool(plausible.sum() > len(column.cells) / 2)
        readable = bool((found != NO_TIME).sum() > len(column.cells) / 2)
    except InputError:  # it holds dates whose order is unclear, which reading them will say
        dated = readable = True
    if dated and column.cells.str.fullmatch(r"[\d.]{1,7}").all():
        dated = column.named("date|day")  # a count can fall among spreadsheets' serial dates
    if dated and (hinted or not column.cells.str.fullmatch(r"[\d.]+").all()):
        return not (column.describes("user") or column.describes("item"))
    ordered = readable and (hinted or column.named(_OF_AN_ORDER))
    return False if ordered or (dated and not column.named(r"\bid$")) else None


def _rating(column: _Column) -> Verdict:
    if not column.named(_OF_A_RATING) or column.named(_OF_MANY_RATINGS):
        return None
    return column.is_numeric and column.named("rating|star") and not column.describes("item")


def _label(column: _Column) -> Verdict:
    if not column.named(_OF_A_LABEL) or column.cells.nunique() < 2:
        return None
    if column.mostly(TRUTH) or np.isin(numbers(column.cells), (-1, 0, 1)).all():
        return bool(re.fullmatch(_OF_A_CLICK, column.spaced))
    return False if column.named("label|click") and column.cells.nunique() <= 10 else None


def _event(column: _Column) -> Verdict:
    kinds = set(column.cells.unique())
    if not 1 < len(kinds) <= 30:
        return None
    if re.fullmatch(_OF_AN_EVENT, column.spaced) or len(kinds & _CHOICE_WORDS) > 1:
        return True
    return False if column.named(r"event|action|behavio|status") or kinds & _CHOICE_WORDS else None


def _quantity(column: _Column) -> Verdict:
    return (column.named(r"\b(quantity|qty|units)\b") and column.is_numeric) or None


def _split(column: _Column) -> Verdict:
    if column.mostly(SPLITS) and column.cells.map(SPLITS).nunique() > 1:
        return True
    if column.named(r"split|\b(fold|partition|subset|set|holdout|train|test|x label)$"):
        return column.spaced == "split" and column.mostly(SPLITS)
    return None


def _impression(column: _Column) -> Verdict:
    return bool(re.fullmatch(r"(impression|imp|slate|request|display) ?id", column.spaced)) or None


_TESTS: dict[str, Callable[[_Column], Verdict]] = {
    "split": _split,
    "label": _label,
    "event": _event,
    "quantity": _quantity,
    "rating": _rating,
    "time": _time,
    "impression": _impression,
}


def guess_parts(table: Table, parts: Mapping[str, str], reading: Reading) -> dict[str, str]:
    """The parts that `parts` lacks and one column clearly plays. Other likely ones are named."""
    step = max(1, len(table.frame) // SAMPLED_ROWS)
    # Arrow copies a whole column to take a sample of it, and the reviews are large.
    needed = {name for part, name in parts.items() if part != "review"}
    names = [name for name in table.names if name != parts.get("review") or name in needed]
    sample = replace(table, frame=table.frame[names].iloc[::step].reset_index(drop=True))
    free: dict[str, _Column] = {}
    for name in (name for name in table.names if name not in parts.values()):
        cells = texts(sample.frame[name]).str.lower()
        if len(cells := cells[~cells.isin(BLANKS) & (cells != name.lower())]):
            free[name] = _Column(name, " ".join(words(name)), cells, sample, parts, reading)
    guessed, doubts = dict[str, str](), dict[str, str]()
    for part, test in _TESTS.items():
        if part in parts or getattr(reading.settings.columns, part):
            continue
        verdicts = {name: test(column) for name, column in free.items()}
        sure = [name for name, verdict in verdicts.items() if verdict]
        if len(sure) == 1 or (sure and part == "label"):
            guessed[part] = free.pop(sure[0]).name
            if part in ("time", "rating"):
                reading.note(f"{sure[0]!r} was taken as the {part} (data.columns.{part}).")
        else:
            doubts = {name: part for name, v in verdicts.items() if v is not None} | doubts
    for name, part in doubts.items():
        if name in free:
            undone = part == "label" and free[name].named(_OF_AN_UNDOING)
            noes = [
                each for each in free[name].cells.unique() if undone and TRUTH.get(each) is False
            ]
            reading.warn(
                f"{name!r} is not used, and looks like {'an' if part[0] in 'ei' else 'a'} {part}. "
                f"To use it: --set data.columns.{part}={name!r}"
                + (f" --set data.positive={noes[0]}." if noes else ".")
            )
    return guessed


def other_id(names: Sequence[str], user: str) -> str | None:
    """The only column besides the user's that is called an id, such as `placeID`."""
    not_items = r"user|session|order|event|row|transaction|review|impression|invoice|visit|rating"
    found = [
        name
        for name in names
        if name != user and re.fullmatch(rf"(?!{not_items}).+ids?", key(name))
    ]
    return found[0] if len(found) == 1 else None
