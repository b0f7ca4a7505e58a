"""Leave-last-out: which interactions are known, and which are held out."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harp.experiments.config.settings import Settings
from harp.experiments.datasets.dataset import ROWS_AT_ONCE, Dataset
from harp.protocols import Address, Interaction, keyed_hash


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
    def __init__(self, dataset: Dataset, settings: Settings) -> None:
        # Rows go by their places in the dataset, since a sorted copy would double the reviews.
        table = self._table = dataset.interactions
        places = np.arange(len(table))
        rows = ordered(table[["user", "item", "time"]].assign(place=places), settings.seed)
        needed = settings.warmup_rounds + 2
        if settings.split == "dev":
            size, from_end = _positions(rows)
            rows = rows[(size < needed) | (from_end > 0)].reset_index(drop=True)
        size, from_end = _positions(rows)
        held = (size >= needed) & (from_end <= settings.warmup_rounds)
        self._user, self._item = cache(Address.user), cache(Address.item)
        self._known = rows["place"][~held].to_numpy()

        popularity = rows["item"].value_counts().sort_index()
        self.catalogue = list(map(self._item, popularity.index.tolist()))
        """The items with an interaction, in order of id."""
        self.popularity: list[int] = popularity.tolist()
        self.held_out: dict[Address, list[Interaction]] = {}
        """Each user's warm-up targets and then the test target."""
        for interaction in self._interactions(rows["place"][held].to_numpy()):
            self.held_out.setdefault(interaction.user, []).append(interaction)

        self.touched: dict[Address, list[Address]] = {}
        """Each user's items, oldest first, the held-out ones included."""
        items, start = list(map(self._item, rows["item"].tolist())), 0
        for user, count in rows["user"].value_counts(sort=False).items():
            self.touched[self._user(str(user))] = items[start : start + count]
            start += count

        self.unevaluable: dict[Address, str] = {}
        """Why each user who is not evaluated is not."""
        for address, touched in self.touched.items():
            if address not in self.held_out:
                self.unevaluable[address] = f"has fewer than {needed} items"
            elif len(self.catalogue) - len(touched) < settings.candidates - 1:
                self.unevaluable[address] = (
                    "has touched too much of the catalogue to draw negatives"
                )
        self.evaluable = [address for address in self.touched if address not in self.unevaluable]

    def exclude(self, users: Sequence[Address], cause: str) -> None:
        self.unevaluable |= dict.fromkeys(users, cause)
        self.evaluable = [user for user in self.evaluable if user not in self.unevaluable]

    def known(self) -> Iterator[Interaction]:
        """What the graph is built from."""
        return self._interactions(self._known)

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


def _positions(rows: pd.DataFrame) -> tuple["pd.Series[int]", "pd.Series[int]"]:
    by_user = rows.groupby("user", sort=False)["time"]
    return by_user.transform("size"), by_user.cumcount(ascending=False)
