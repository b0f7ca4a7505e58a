"""User-based neighbours. It fits nothing, and reads the graph as it is in each round."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt
from scipy.sparse import csr_array

from harp.agents.stages.transmit.retrieve import top_unseen
from harp.agents.stages.understand.scored import by_score
from harp.graph.matrix import Floats, Matrix
from harp.protocols import (
    Address,
    Facets,
    Pitch,
    Pitches,
    Ranker,
    Ranking,
    Retriever,
    Scorer,
    Stage,
    Turn,
    World,
)


@dataclass(frozen=True)
class UserKnn(Scorer):
    """An item scores the summed cosines of the nearest users who have it.

    The cosine is between the user's latest items and another's whole history.
    """

    neighbours: int
    history: int

    def score(self, world: World, users: Sequence[Address], items: Sequence[Address]) -> Floats:
        matrix = world.derived(Matrix)
        columns = matrix.columns_of(items)
        table = np.array([self._of_all_items(matrix.users[user], world) for user in users])
        return np.where(columns < 0, 0.0, table[:, columns])

    def _of_all_items(self, me: int, world: World) -> Floats:
        matrix = world.derived(Matrix)
        recent = matrix.history(me)[-self.history :]
        theirs = world.derived(_audiences)[recent].indices
        others, shared = np.unique(theirs[theirs != me], return_counts=True)
        cosines = (shared / np.sqrt(matrix.degrees[others] * len(recent))).round(9)
        weights = cosines * _seats(cosines, self.neighbours)
        scores: Floats = weights[weights > 0] @ matrix.sparse[others[weights > 0]]
        return scores.round(9)


def _seats(cosines: Floats, count: int) -> Floats:
    """1 for each of the nearest. Ties for the last seats share them, whatever the ids."""
    if len(cosines) <= count:
        return np.ones(len(cosines))
    last = np.partition(cosines, -count)[-count]
    above, tied = cosines > last, cosines == last
    seats: Floats = above + tied * (count - above.sum()) / tied.sum()
    return seats


def _audiences(world: World) -> "csr_array[np.float64]":
    """Items by users."""
    return csr_array(world.derived(Matrix).sparse.T)


class _WithUserKnn(Stage):
    neighbours: PositiveInt = 50
    history: PositiveInt = 20
    """How many of the user's latest items its neighbours are found by."""

    @property
    def scorer(self) -> UserKnn:
        return UserKnn(self.neighbours, self.history)


class UserKnnRanker(_WithUserKnn, Ranker):
    """Orders the candidates by the summed cosines of the nearest users who have each."""

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        scores = turn.scores(self.scorer, Pitches.of(pitches).senders).tolist()
        return by_score(pitches, scores, [f"userknn scores it {each:.3g}." for each in scores])


class UserKnnRetriever(_WithUserKnn, Retriever):
    """The items that the nearest users have."""

    reads_requests: ClassVar[bool] = False

    def retrieve(self, turn: Turn, world: World) -> Sequence[Address]:
        items = world.derived(Matrix).addresses
        scores = turn.scores(self.scorer, items, for_all=True)
        return top_unseen(items, scores, self.count, turn, world)
