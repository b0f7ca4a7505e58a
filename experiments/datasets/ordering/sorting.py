"""Whether the rows of a log without times were sorted, so that their order is no order in time."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np
import pandas as pd

from harp.experiments.datasets.tables.table import Mask
from harp.experiments.datasets.values import Integers, Numbers, id_ranks

FEWEST_STEPS = 20
"""So many steps all rise by chance about once in a million logs."""
SORTED, NEARLY_SORTED = 0.999, 0.8
ROWS_JUDGED = 100_000


class Sorting(NamedTuple):
    by: str
    certain: bool
    """If not, an order in time could look the same."""


def sorting_of(
    users: Integers, items: Integers, item_ids: "pd.Series[str]", measures: Mapping[str, Numbers]
) -> Sorting | None:
    """Users and items are codes. `measures` are columns such as the rating, by name."""
    if len(users) <= FEWEST_STEPS:
        return None
    same_user = users[1:] == users[:-1]
    grouped = same_user.sum() * 2 >= len(users) - np.count_nonzero(np.bincount(users))
    # Where users take turns, only the file as a whole can have been sorted.
    steps = same_user if grouped else np.ones_like(same_user)
    for name, values in measures.items():
        if _one_way(values, steps) >= SORTED:
            return Sorting(repr(name), True)
    users, items = users[:ROWS_JUDGED], items[:ROWS_JUDGED]
    if grouped:
        return _of_grouped_users(items, item_ids, steps[: len(items) - 1])
    return _of_mixed_users(users, items, id_ranks(item_ids)[items])


def is_sorted_within_users(users: Integers, values: Numbers) -> bool:
    """Whether values start again with each user, as a row's number does not."""
    steps = users[1:] == users[:-1]
    return _one_way(values, steps) >= SORTED > _one_way(values, np.ones_like(steps))


def _of_grouped_users(items: Integers, item_ids: "pd.Series[str]", steps: Mask) -> Sorting | None:
    is_new = np.zeros(len(items), bool)
    is_new[np.unique(items, return_index=True)[1]] = True
    nearly = False
    for as_numbers in (True, False):
        ranks = id_ranks(item_ids, as_numbers=as_numbers)[items]
        share = _one_way(ranks, steps)
        nearly = nearly or share >= SORTED
        if (np.diff(ranks[is_new]) > 0).all():
            # The ids were given out as the file was written, so rise at each new item anyway.
            rises = (np.diff(ranks) >= 0)[steps & ~is_new[1:]]
            share = float(rises.mean()) if len(rises) >= FEWEST_STEPS else 0
        if share >= SORTED:
            return Sorting("item id", True)
        nearly = nearly or share >= NEARLY_SORTED
    if _never_turn_back(items, steps):
        return Sorting("item", True)
    return Sorting("item id", False) if nearly else None


def _of_mixed_users(users: Integers, items: Integers, ranks: Integers) -> Sorting | None:
    repeats = len(items) - np.count_nonzero(np.bincount(items))
    if repeats >= FEWEST_STEPS and (items[1:] == items[:-1]).sum() >= SORTED * repeats:
        return Sorting("item", True)
    # In a stream of events, a user's ids rise where they are given out in order of time.
    by_user = np.argsort(users, kind="stable")
    rising = _one_way(ranks[by_user], np.diff(users[by_user]) == 0)
    return Sorting("item id", False) if rising >= NEARLY_SORTED else None


def _one_way(values: Numbers | Integers, steps: Mask) -> float:
    """Of the steps from a row to the next that change a value, the share in the commoner way."""
    up = np.count_nonzero(steps & (values[1:] > values[:-1]))
    down = np.count_nonzero(steps & (values[1:] < values[:-1]))
    # A whole file in order of rating has only a few changes, among very many rows.
    is_whole_file = steps.all()
    if up + down < (1 if is_whole_file else FEWEST_STEPS):
        return 0.0
    return float(max(up, down) / (up + down))


def _never_turn_back(items: Integers, steps: Mask) -> bool:
    """Whether all users' rows follow one order of the items, such as of titles or of older ids."""
    at = np.flatnonzero(steps & (items[1:] != items[:-1]))
    follows = pd.DataFrame({"first": items[at], "next": items[at + 1]}).drop_duplicates()
    # With so many different steps for each item, any real order would lead in a circle.
    if len(follows) < 2 * max(FEWEST_STEPS, follows["first"].nunique()):
        return False
    if len(follows.merge(follows, left_on=["first", "next"], right_on=["next", "first"])):
        return False  # the shortest circles are much quicker to find
    order = TopologicalSorter[int]()
    for first, following in follows.to_numpy().tolist():
        order.add(following, first)
    try:
        order.prepare()
    except CycleError:
        return False
    return True
