"""Recommenders of many kinds and of all qualities, on which a simulator's verdicts are checked."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harp.agents.recommenders.classics import EaseModel, ItemKnn
from harp.agents.recommenders.model import model_in, pack
from harp.experiments.datasets.dataset import Dataset
from harp.graph.matrix import Floats, Ints, Matrix, sums_by
from harp.protocols import Address, Scorer, World
from harp.protocols.simulated import LIKED

LARGEST_EASE = 4000
PRIOR_RATINGS = 5
"""An item's mean rating is shrunk as if it had this many more, at the mean of all."""


def panel_for(dataset: Dataset) -> dict[str, dict[str, Any]]:
    """Settings by name. EASE is left out of a large catalogue, and ratings where there are none."""
    log = dataset.interactions
    panel: dict[str, dict[str, Any]] = {
        "random": {"preset": "random"},
        "popularity": {"preset": "popularity"},
        "least popular": _scored_by("LeastPopular"),
        "itemknn": {"preset": "itemknn"},
        "least alike": _scored_by("LeastAlike"),
    }
    has_ratings = log["rating"].nunique() > 1
    if min(log["user"].nunique(), log["item"].nunique()) <= LARGEST_EASE:
        panel["ease"] = {"preset": "ease"}
        panel["ease, penalty 10"] = {"preset": "ease", "sync.fit.penalty": 10}
        if has_ratings and (log["rating"] >= LIKED).any():
            panel["ease of likes"] = _scored_by("EaseOfLikes")
    if has_ratings:
        panel |= {"best rated": _scored_by("BestRated"), "worst rated": _scored_by("WorstRated")}
    return panel


class LeastPopular(Scorer):
    def score(self, world: World, users: Sequence[Address], items: Sequence[Address]) -> Floats:
        matrix = world.derived(Matrix)
        return np.tile(-np.append(matrix.counts, 0.0)[matrix.columns_of(items)], (len(users), 1))


class LeastAlike(Scorer):
    def score(self, world: World, users: Sequence[Address], items: Sequence[Address]) -> Floats:
        return -np.asarray(world.derived(_item_knn).score(world, users, items))


class BestRated(Scorer):
    def score(self, world: World, users: Sequence[Address], items: Sequence[Address]) -> Floats:
        columns = world.derived(Matrix).columns_of(items)
        return np.tile(world.derived(_above_the_mean)[columns], (len(users), 1))


class WorstRated(BestRated):
    def score(self, world: World, users: Sequence[Address], items: Sequence[Address]) -> Floats:
        return -super().score(world, users, items)


class EaseOfLikes(Scorer):
    def score(self, world: World, users: Sequence[Address], items: Sequence[Address]) -> Floats:
        return world.derived(_LikesModel).score(world, users, items)


class _LikesModel(EaseModel):
    def __init__(self, world: World) -> None:
        matrix = self._matrix = world.derived(Matrix)
        liked = matrix.ratings >= LIKED
        about = {"model": np.array("ease"), "items": pack(matrix.addresses)}
        edges = {"rows": matrix.rows[liked], "columns": matrix.columns[liked]}
        super().__init__({**about, **edges, "penalty": np.array(250)})

    def history(self, world: World, user: Address) -> Ints:
        matrix, row = self._matrix, self._matrix.users[user]
        return matrix.history(row)[matrix.ratings[slice(*matrix.starts[row : row + 2])] >= LIKED]


def _scored_by(name: str) -> dict[str, Any]:
    return {"preset": "random", "recommender": f"{__name__}:{name}"}


def _item_knn(world: World) -> Scorer:
    return model_in(ItemKnn().fit(world, ()))


def _above_the_mean(world: World) -> Floats:
    """For each column, and lastly for an item that has none."""
    matrix = world.derived(Matrix)
    is_rated, size = ~np.isnan(matrix.ratings), len(matrix.items) + 1
    columns, ratings = matrix.columns[is_rated], matrix.ratings[is_rated]
    totals = sums_by(columns, ratings - ratings.mean(), size)
    return totals / (np.bincount(columns, minlength=size) + PRIOR_RATINGS)
