"""A verdict for each value of a column about users, corrected for how many there are."""

import io
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import partial

import pandas as pd

from harp.experiments.datasets.columns import key
from harp.experiments.datasets.dataset import USER_COLUMNS_PART
from harp.experiments.environments.closed_loop import ClosedLoop
from harp.experiments.results.analysis import doubts, slices
from harp.experiments.results.analysis.cases import aligned
from harp.experiments.results.analysis.doubts import Side
from harp.experiments.results.analysis.loops import LoopComparison, compare_loops, rounds_apart
from harp.experiments.results.analysis.rankings import Comparison, compare_rankings
from harp.experiments.results.groups import Member
from harp.experiments.results.slates import (
    MEANS_OVER_PEOPLE,
    SUMS_OVER_PEOPLE,
    PersonsRound,
    figures_among,
)
from harp.experiments.results.statistics.significance import holm
from harp.protocols import InputError
from harp.protocols.errors import unknown

HISTORY, NO_VALUE = "history", "(none)"
MOST_SEGMENTS = 60
MOST_NUMBERS = 12
"""A column of numbers with more values is cut into quartiles."""

Segments = dict[str, set[str]]
"""The ids of the users, by value."""


class _Part(Member):
    """A loop, with the measures of only some of its people."""

    def __init__(self, whole: Member, users: Collection[str], by: str) -> None:
        """In a column about users, a newcomer has the value of the user whom it is like."""
        super().__init__(whole.run, whole.record, whole.group)
        self.settings, self.facts = whole.settings, whole.facts
        by_like = key(by) != HISTORY
        self.people = [
            {
                u: each
                for u, each in r.items()
                if (each.like if by_like and each.like else u) in users
            }
            for r in whole.people
        ]
        figures = zip(whole.summary.rounds, map(figures_among, self.people), strict=False)
        rounds = tuple(
            {"round": of_all["round"]}
            | {name: None if of_all[name] is None else own[name] for name in own if name in of_all}
            for of_all, own in figures
        )
        if any(each["entropy"] is None for each in rounds):  # only visitors' are stored
            rounds = tuple(each | {"entropy": None} for each in rounds)
        size = len(self.people[-1])
        self.summary = whole.summary.model_copy(update={"rounds": rounds, "users": size})


def ranking_segments(a: Side, b: Side, on: str, by: str) -> dict[str, Comparison]:
    pairs = [aligned(old.run, new.run) for old, new in doubts.paired(a, b)[0]]
    lengths = {each.user: len(each.history) for before, _ in pairs for each in before}
    cases = {
        value: [[[each for each in run if each.user in users] for run in pair] for pair in pairs]
        for value, users in _segments(a[0], by, lengths).items()
    }
    alone = [compare_rankings(a, b, on=on, cases=each).p for each in cases.values()]
    return {
        value: compare_rankings(a, b, on=on, cases=each, p=p)
        for (value, each), p in zip(cases.items(), holm(alone), strict=True)
    }


def check_divisible(member: Member, on: str | None, by: str) -> None:
    """Refuses a column that the users lack, and a measure that belongs to a whole world."""
    _column_named(member, by)
    if not (on and (rounds := member.summary.rounds)):
        return
    if on not in (of_people := (*MEANS_OVER_PEOPLE, *SUMS_OVER_PEOPLE)):
        raise InputError(
            f"{on} is a measure of the whole world, so it has no figure for some of the users. "
            f"With --by, decide on one of: {', '.join(n for n in of_people if n in rounds[0])}."
        )


def loop_segments(a: Side, b: Side, on: str | None, by: str) -> dict[str, LoopComparison]:
    check_divisible(a[0], on, by)
    compare = partial(compare_loops, rounds=rounds_apart(*doubts.paired(a, b)[0][0]))
    lengths: dict[str, int] = {}
    for member in (*a, *b):
        data = ClosedLoop(member.run.dataset(), member.settings)
        lengths |= {user.id: data.split.trained[user] for user in data.people}
        at_home = {user.id: PersonsRound() for user in data.people}
        member.people = [at_home | each for each in member.people]
        if key(by) == HISTORY:  # newcomers have none
            lengths = dict.fromkeys(member.people[-1], 0) | lengths
    parts = {
        value: ([_Part(each, users, by) for each in a], [_Part(each, users, by) for each in b])
        for value, users in _segments(a[0], by, lengths).items()
    }
    alone = {
        (value, name): gap.p_alone
        for value, sides in parts.items()
        for name, gap in compare(*sides).measures.items()
        if gap.p_alone is not None and on in (None, name) and (gap.low or gap.high)
    }
    ps: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for (value, name), p in zip(alone, holm(list(alone.values())), strict=True):
        ps[value][name] = p
    return {value: compare(*sides, on=on, ps=ps[value]) for value, sides in parts.items()}


def columns_of(member: Member) -> list[str]:
    """What its verdicts can be divided by."""
    return [*_table_of(member).columns, HISTORY]


def _column_named(member: Member, by: str) -> str | None:
    """As the table of users spells it; `None` for the length of the history."""
    column = next((name for name in _table_of(member).columns if key(name) == key(by)), None)
    if column is None and key(by) != HISTORY:
        remedy = (
            "A column counts if users share its values, and it is in a table of users "
            "(data.files.users) or keeps one value for each user in the log."
        )
        raise unknown("column about users:", by, columns_of(member), remedy)
    return column


def _segments(member: Member, by: str, lengths: Mapping[str, int]) -> Segments:
    """`lengths` are those of the histories, for all users who are compared."""
    if (column := _column_named(member, by)) is None:
        return _bands(pd.Series(lengths))
    values = _table_of(member)[column].reindex(list(lengths)).fillna("")
    given, blank = values[values != ""], set(values.index[values == ""])
    numbers = pd.to_numeric(given, errors="coerce")
    if numbers.notna().all() and numbers.nunique() > MOST_NUMBERS:
        found = _bands(numbers)
    else:
        found = {
            str(value): set(given.index[given == value]) for value in given.value_counts().index
        }
    if len(found) > MOST_SEGMENTS:
        raise InputError(
            f"{column} has {len(found)} values, and the limit is {MOST_SEGMENTS}. "
            "Give the users a column with fewer, and run again."
        )
    return found | ({NO_VALUE: blank} if blank else {})


def _bands(numbers: "pd.Series[int] | pd.Series[float]") -> Segments:
    bands = slices.bands(numbers.tolist())
    return {name: set(numbers.index[places]) for name, places in bands.items()}


def _table_of(member: Member) -> pd.DataFrame:
    with member.run.opened() as (store, record):
        stored = store.datasets.parts(record.dataset, USER_COLUMNS_PART).get(USER_COLUMNS_PART)
    return pd.read_parquet(io.BytesIO(stored)).set_index("user") if stored else pd.DataFrame()
