"""Which interactions are known, and which are held out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import COLUMNS, OF_A_SALE, Dataset
from harp.experiments.datasets.reviews import Reviews
from harp.graph.edges import Details, Interactions, Ints
from harp.protocols import Address, Interaction
from harp.protocols.keyed import KEY_JOINT, keyed_order

T = TypeVar("T")
Mask = NDArray[np.bool_]

_TRAIN, _ASIDE, _TARGET = range(3)


class Layout(NamedTuple):
    """A split as arrays, by user and oldest first."""

    row: Ints
    """In the dataset's table."""
    user: Ints
    item: Ints
    known: Mask
    """At test time."""
    target: Mask


def ordered(interactions: pd.DataFrame, seed: int) -> pd.DataFrame:
    """By user, then time. Equal times go by keyed hash: the order of ids would leak."""
    order = _order(interactions, _coded(interactions["user"])[0], seed)
    return interactions.iloc[order].reset_index(drop=True)


class Split:
    """The data's own split or its date, and otherwise each user's last item.

    Where the data has baskets, a target's basket is held out with it.
    It holds places in the dataset's table, since a sorted copy would double the reviews.
    """

    def __init__(
        self, dataset: Dataset, settings: Settings, arranged_as: pd.DataFrame | None = None
    ) -> None:
        """`arranged_as` is a table of the same rows, whose times and items decide their order."""
        table = self._table = dataset.interactions
        arranged = table if arranged_as is None else arranged_as
        rounds, wanted = settings.warmup_rounds, "test" if settings.split == "test" else "valid"
        given = "split" in table and (wanted == "test" or bool((table["split"] == wanted).any()))
        self.dated = given and dataset.about.test_from is not None
        """Whether nothing from some date on may decide what happens before the test."""
        self.repeats = dataset.about.repeats
        (user, user_ids), (item, item_ids) = _coded(table["user"]), _coded(table["item"])
        baskets = _Baskets(user, arranged["time"].to_numpy() if dataset.about.baskets else None)
        rows = _order(arranged, user, settings.seed)
        if given:
            rows, role = _given(table, rows, user, settings, item if self.repeats else None)
        else:
            rows, role = _last_out(table, rows, baskets, settings)
        self._users, self._items = list(map(Address.user, user_ids)), [*map(Address.item, item_ids)]
        self._rows, self._user, self._item = rows, user[rows], item[rows]
        self._reviews = Reviews(table["review"])
        self._details = Details(
            table["time"].to_numpy(), table["rating"].to_numpy(float), self._reviews
        )
        sizes, trained, targets = (
            np.bincount(self._user[counted], minlength=len(user_ids))
            for counted in (slice(None), role == _TRAIN, role == _TARGET)
        )
        self._starts = np.concatenate([[0], np.cumsum(sizes)])
        self._targets = targets
        ready = (trained > rounds) & (self.dated | (targets > 0))
        self._known = _known_by_round(baskets.starts(rows), self._starts, trained, ready, rounds)

        counts = np.bincount(self._item[role == _TRAIN] if self.dated else self._item)
        self.catalogue = [self._items[each] for each in np.flatnonzero(counts).tolist()]
        """The items with an interaction, before the date if there is one, in order of id."""
        self.popularity: list[int] = counts[counts > 0].tolist()
        self.pool = self.catalogue
        """What negatives are drawn from."""
        if settings.negatives == "listed":
            self.pool = sorted({*self.catalogue, *map(Address.item, dataset.items)})

        self.touched = _ByUser(self, sizes > 0, self._touched)
        """Each user's items, oldest first, and the held-out ones last."""
        self.trained = _ByUser(self, sizes > 0, self._count_trained)
        """How many of those are known at test time."""
        self.held_out = _ByUser(self, ready, self._held_out)
        """Each user's warm-up targets and then its test targets."""
        # With repeats, a user's own items may be negatives too.
        room = len(table) if self.repeats else len(self.pool) - settings.candidates + 1
        faults = {
            f"has fewer than {rounds + 2} items": (sizes < rounds + 2) & (not given),
            f"has fewer than {rounds + 1} items before its last basket": ~ready & (not given),
            f"has no {wanted} item": targets == 0,
            f"has fewer than {rounds + 1} training items": ~ready,
            "has touched too much of the catalogue to draw negatives": sizes > room,
        }
        causes, fault = list(faults), np.select(list(faults.values()), range(len(faults)), -1)
        unfit = np.flatnonzero((fault >= 0) & (sizes > 0)).tolist()
        self.unevaluable = {self._users[each]: causes[fault[each]] for each in unfit}
        """Why each user who is not evaluated is not."""
        self.evaluable = self.users_where((fault < 0) & (sizes > 0))
        self._roomy = self.users_where(ready & (trained <= room)) if self.dated else []

    @property
    def warming(self) -> list[Address]:
        """Those who have warm-up cases. Under a date, nobody knows yet who will be tested."""
        return self._roomy if self.dated else self.evaluable

    @cached_property
    def places(self) -> dict[Address, int]:
        return dict(zip(self._users, range(len(self._users)), strict=True))

    def users_where(self, chosen: Mask) -> list[Address]:
        return [self._users[each] for each in np.flatnonzero(chosen).tolist()]

    def exclude(self, users: Sequence[Address], cause: str) -> None:
        self.unevaluable |= dict.fromkeys(users, cause)
        self.evaluable = [user for user in self.evaluable if user not in self.unevaluable]

    def move_reviews(self, same: "pd.Series[str]") -> None:
        """Takes an equal column for the dataset's own, which is then freed."""
        self._table["review"] = same.array
        self._reviews.hold(same)

    def known(self) -> Interactions:
        """What the graph is built from."""
        return self._interactions(self._first(self._known[0]))

    def warmup(self, round: int) -> Interactions:
        """Everyone's targets in a round of the warm-up, each with the rest of its basket."""
        before, after = self._known[round - 1 : round + 1]
        return self._interactions(self._first(after) & ~self._first(before))

    def known_rows(self, *, before_warmup: bool = False) -> pd.DataFrame:
        """All that is known at test time, by user and oldest first."""
        known = self._first(self._known[0 if before_warmup else -1])
        columns = [name for name in (*COLUMNS, *OF_A_SALE) if name in self._table]
        return self._table[columns].take(self._rows[known]).reset_index(drop=True)

    def chosen_with(self, target: Interaction) -> set[Address]:
        """The items that a user chose at the moment of one of its interactions."""
        place = self.places[target.user]
        own = slice(self._starts[place], self._starts[place + 1])
        is_then = self._details.time[self._rows[own]] == target.time
        return {self._items[each] for each in self._item[own][is_then].tolist()}

    def unknown_rows(self) -> pd.DataFrame:
        """All the others, in no order."""
        unknown = np.ones(len(self._table), bool)
        unknown[self._rows[self._first(self._known[-1])]] = False
        return self._table[unknown]

    def layout(self) -> Layout:
        target = ~self._first(np.diff(self._starts) - self._targets)
        return Layout(self._rows, self._user, self._item, self._first(self._known[-1]), target)

    def _first(self, counts: Ints) -> Mask:
        """So many of each user's rows."""
        runs = np.stack([counts, np.diff(self._starts) - counts], axis=1).ravel()
        return np.repeat(np.tile([True, False], len(counts)), runs)

    def _interactions(self, at: Ints | Mask) -> Interactions:
        columns = self._user[at], self._item[at], self._rows[at]
        return Interactions(self._users, self._items, *columns, self._details)

    def _touched(self, place: int) -> list[Address]:
        own = self._item[self._starts[place] : self._starts[place + 1]]
        return [self._items[each] for each in own.tolist()]

    def _count_trained(self, place: int) -> int:
        return int(self._known[-1][place])

    def _held_out(self, place: int) -> list[Interaction]:
        start, end = self._starts[place : place + 2]
        user, details = self._users[place], self._details
        return [
            Interaction(user, self._items[self._item[at]], *details.of(self._rows[at]))
            for at in (
                *(start + known[place] - 1 for known in self._known[1:]),
                *range(end - self._targets[place], end),
            )
        ]


class _ByUser(Mapping[Address, T]):
    """Values that are made when they are read."""

    def __init__(self, split: Split, present: Mask, value: Callable[[int], T]) -> None:
        self._split, self._present, self._value = split, present, value

    def __getitem__(self, user: Address) -> T:
        if not self._present[place := self._split.places[user]]:
            raise KeyError(user)
        return self._value(place)

    def __iter__(self) -> Iterator[Address]:
        return iter(self._split.users_where(self._present))

    def __len__(self) -> int:
        return int(self._present.sum())


class _Baskets(NamedTuple):
    user: Ints
    time: Ints | None
    """None where each row stands alone."""

    def starts(self, rows: Ints) -> Ints:
        """For each of some rows in order, the place among them at which its basket begins."""
        places = np.arange(len(rows), dtype=np.int32)
        if self.time is not None:
            places[1:][(np.diff(self.user[rows]) == 0) & (np.diff(self.time[rows]) == 0)] = 0
            np.maximum.accumulate(places, out=places)
        return places


def interactions_in(rows: pd.DataFrame) -> Iterator[Interaction]:
    return map(
        Interaction,
        map(Address.user, rows["user"].tolist()),
        map(Address.item, rows["item"].tolist()),
        rows["time"].tolist(),
        [rating if rating == rating else None for rating in rows["rating"].tolist()],
        rows["review"].tolist(),
    )


def _coded(ids: "pd.Series[str]") -> tuple[Ints, list[str]]:
    codes, distinct = pd.factorize(ids, sort=True)
    return codes.astype(np.int32), distinct.tolist()


def _order(table: pd.DataFrame, user: Ints, seed: int) -> Ints:
    time = table["time"].to_numpy()
    order: Ints = np.lexsort((time, user)).astype(np.int32)
    repeats = np.zeros(len(order) + 1, bool)
    repeats[1:-1] = (np.diff(user[order]) == 0) & (np.diff(time[order]) == 0)
    tied = np.flatnonzero(repeats[:-1] | repeats[1:])
    pairs = zip(*(table[each].take(order[tied]).tolist() for each in ("user", "item")), strict=True)
    lot = keyed_order(seed, "order")
    lots = np.fromiter(map(int.from_bytes, map(lot, map(KEY_JOINT.join, pairs))), np.uint64)
    order[tied] = order[tied][np.lexsort((lots, np.cumsum(~repeats[tied])))]
    return order


def _given(
    table: pd.DataFrame, rows: Ints, user: Ints, settings: Settings, item: Ints | None
) -> tuple[Ints, Ints]:
    """The rows with their roles. A user's training rows come first, whatever their times.

    `item` is given where there are repeats. An item is then a user's target once, at the first.
    """
    train, valid, test = (
        (table["split"] == each).to_numpy() for each in ("train", "valid", "test")
    )
    rows = rows if settings.split == "test" else rows[~test[rows]]
    wanted = test if settings.split == "test" else valid
    role = np.select([train[rows], wanted[rows]], [_TRAIN, _TARGET], _ASIDE)
    if item is not None:
        cases = pd.DataFrame({"user": user[rows], "item": item[rows], "role": role})
        role[(role == _TARGET) & cases.duplicated().to_numpy()] = _ASIDE
    order = np.lexsort((role, user[rows]))
    return rows[order], role[order]


def _last_out(
    table: pd.DataFrame, rows: Ints, baskets: _Baskets, settings: Settings
) -> tuple[Ints, Ints]:
    """The last row of each user who has enough before its basket is the target."""

    def roles() -> Ints:
        sizes, starts = np.bincount(baskets.user[rows]), baskets.starts(rows)
        sizes = sizes[sizes > 0]
        last = np.cumsum(sizes) - 1
        before = starts[last] - (last + 1 - sizes)
        last = last[before > settings.warmup_rounds]
        is_held = np.zeros(len(rows), bool)
        is_held[starts[last]] = True
        role = is_held[starts].astype(np.int8) * _ASIDE
        role[last] = _TARGET
        return role

    if settings.split == "dev" and "split" in table:
        rows = rows[(table["split"] != "test").to_numpy()[rows]]
    elif settings.split == "dev":
        rows = rows[roles() == _TRAIN]
    return rows, roles()


def _known_by_round(
    basket_starts: Ints, user_starts: Ints, trained: Ints, ready: Mask, rounds: int
) -> list[Ints]:
    """How many of each user's rows are known before the warm-up, and after each of its rounds."""
    known, first = [trained], user_starts[:-1][ready]
    for round in range(rounds, 0, -1):
        after, before = known[0][ready], known[0].copy()
        without_basket = basket_starts[first + after - 1] - first
        # Where no basket would be left for each earlier round and the history, one item goes.
        before[ready] = np.where(without_basket >= round, without_basket, after - 1)
        known.insert(0, before)
    return known
