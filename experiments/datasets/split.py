"""Which interactions are known, and which are held out."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import COLUMNS, ROWS_AT_ONCE, Dataset
from harp.protocols import Address, Interaction, keyed_hash

_TRAIN, _ASIDE, _TARGET = range(3)


def ordered(interactions: pd.DataFrame, seed: int) -> pd.DataFrame:
    """By user, then time. Equal times go by keyed hash: the order of ids would leak."""
    tied = interactions.duplicated(["user", "time"], keep=False).to_numpy()
    pairs = zip(
        interactions["user"][tied].tolist(), interactions["item"][tied].tolist(), strict=True
    )
    ties = np.zeros(len(interactions), np.uint64)
    ties[tied] = np.fromiter((keyed_hash(seed, "order", *pair) for pair in pairs), np.uint64)
    users, _ = pd.factorize(interactions["user"], sort=True)
    order = np.lexsort((ties, interactions["time"].to_numpy(), users))
    return interactions.iloc[order].reset_index(drop=True)


class Split:
    """The data's own split or its date, and otherwise each user's last item."""

    def __init__(self, dataset: Dataset, settings: Settings) -> None:
        # Rows go by their places in the dataset, since a sorted copy would double the reviews.
        table = self._table = dataset.interactions
        columns = [name for name in ("user", "item", "time", "split") if name in table]
        rows = ordered(table[columns].assign(place=np.arange(len(table))), settings.seed)
        rounds, wanted = settings.warmup_rounds, "test" if settings.split == "test" else "valid"
        given = "split" in rows and (wanted == "test" or bool((rows["split"] == wanted).any()))
        rows = _given(rows, wanted) if given else _last_out(rows, settings)
        self.dated = given and dataset.about.test_from is not None
        """Whether nothing from some date on may decide what happens before the test."""
        train, target = (rows["role"].to_numpy() == role for role in (_TRAIN, _TARGET))
        trained, targets = _count(rows, train), _count(rows, target)
        ready = (trained > rounds) & (self.dated | (targets > 0))
        warmup = ready & train & (rows.groupby("user").cumcount().to_numpy() >= trained - rounds)
        places = rows["place"].to_numpy()
        self._user, self._item = cache(Address.user), cache(Address.item)
        self._known, self._train = places[train & ~warmup], places[train]

        popularity = (rows["item"][train] if self.dated else rows["item"]).value_counts()
        popularity = popularity.sort_index()
        self.catalogue = list(map(self._item, popularity.index.tolist()))
        """The items with an interaction, before the date if there is one, in order of id."""
        self.popularity: list[int] = popularity.tolist()
        self.pool = self.catalogue
        """What negatives are drawn from."""
        if settings.negatives == "listed":
            self.pool = sorted({*self.catalogue, *map(self._item, dataset.items)})
        self.held_out: dict[Address, list[Interaction]] = {
            self._user(user): [] for user in rows["user"][ready].unique()
        }
        """Each user's warm-up targets and then its test targets."""
        for interaction in self._interactions(places[warmup | (ready & target)]):
            self.held_out[interaction.user].append(interaction)

        self.touched: dict[Address, list[Address]] = {}
        """Each user's items, oldest first, and the held-out ones last."""
        self.trained: dict[Address, int] = {}
        """How many of those are known at test time."""
        self.unevaluable: dict[Address, str] = {}
        """Why each user who is not evaluated is not."""
        items, start = list(map(self._item, rows["item"].tolist())), 0
        room = len(self.pool) - settings.candidates + 1
        for name, count in rows["user"].value_counts(sort=False).items():
            user = self._user(str(name))
            self.touched[user] = items[start : start + count]
            self.trained[user] = int(trained[start])
            if not given and not ready[start]:
                self.unevaluable[user] = f"has fewer than {rounds + 2} items"
            elif not targets[start]:
                self.unevaluable[user] = f"has no {wanted} item"
            elif not ready[start]:
                self.unevaluable[user] = f"has fewer than {rounds + 1} training items"
            elif count > room:
                self.unevaluable[user] = "has touched too much of the catalogue to draw negatives"
            start += count
        self.evaluable = [user for user in self.touched if user not in self.unevaluable]
        self._roomy = [user for user in self.held_out if self.trained[user] <= room]

    @property
    def warming(self) -> list[Address]:
        """Those who have warm-up cases. Under a date, nobody knows yet who will be tested."""
        return self._roomy if self.dated else self.evaluable

    def exclude(self, users: Sequence[Address], cause: str) -> None:
        self.unevaluable |= dict.fromkeys(users, cause)
        self.evaluable = [user for user in self.evaluable if user not in self.unevaluable]

    def known(self) -> Iterator[Interaction]:
        """What the graph is built from."""
        return self._interactions(self._known)

    def known_rows(self, *, before_warmup: bool = False) -> pd.DataFrame:
        """All that is known at test time, by user and oldest first."""
        places = self._known if before_warmup else self._train
        return self._table[list(COLUMNS)].take(places).reset_index(drop=True)

    def _interactions(self, places: NDArray[np.intp]) -> Iterator[Interaction]:
        for start in range(0, len(places), ROWS_AT_ONCE):
            part = self._table.iloc[places[start : start + ROWS_AT_ONCE]]
            yield from interactions_in(part, self._user, self._item)


def interactions_in(
    rows: pd.DataFrame,
    user: Callable[[str], Address] = Address.user,
    item: Callable[[str], Address] = Address.item,
) -> Iterator[Interaction]:
    return map(
        Interaction,
        map(user, rows["user"].tolist()),
        map(item, rows["item"].tolist()),
        rows["time"].tolist(),
        [rating if rating == rating else None for rating in rows["rating"].tolist()],
        rows["review"].tolist(),
    )


def _given(rows: pd.DataFrame, wanted: str) -> pd.DataFrame:
    """With a role for each row. A user's training rows come first, whatever their times."""
    rows = rows if wanted == "test" else rows[rows["split"] != "test"]
    role = np.select([rows["split"] == "train", rows["split"] == wanted], [_TRAIN, _TARGET], _ASIDE)
    order = np.lexsort((role, pd.factorize(rows["user"])[0]))
    return rows.assign(role=role).iloc[order].reset_index(drop=True)


def _last_out(rows: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    def last() -> NDArray[np.bool_]:
        by_user = rows.groupby("user", sort=False)["time"]
        enough = by_user.transform("size") >= settings.warmup_rounds + 2
        return (enough & (by_user.cumcount(ascending=False) == 0)).to_numpy()

    if settings.split == "dev":
        tested = (rows["split"] == "test").to_numpy() if "split" in rows else last()
        rows = rows[~tested].reset_index(drop=True)
    return rows.assign(role=np.where(last(), _TARGET, _TRAIN).astype(np.int8))


def _count(rows: pd.DataFrame, counted: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each row, how many of its user's rows are counted."""
    users = pd.factorize(rows["user"])[0]
    return np.bincount(users[counted], minlength=users.max(initial=0) + 1)[users]
