"""Popularity, ItemKNN and EASE. None ever holds a table of users by items, or items by items
beyond a stated size."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import cast

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.linalg import lapack
from scipy.sparse import csr_array

from harp.agents.recommenders.model import Arrays, Model, save
from harp.agents.stages.transmit.retrieve import MostPopular
from harp.agents.stages.understand.scored import by_score
from harp.graph.edges import Adjacent
from harp.graph.matrix import Floats, Matrix
from harp.graph.threads import usual_blas_threads
from harp.protocols import (
    Address,
    Artifact,
    Facets,
    Fitter,
    InputError,
    Pitch,
    Pitches,
    Ranker,
    Ranking,
    Turn,
    WarmupRecord,
    World,
)
from harp.protocols.errors import Unavailable
from harp.protocols.results import habits_first

_WORTH_THREADS = 2000
_BLOCK = 512


class PopularityRanker(Ranker):
    """Orders the candidates by how many users they say that they have."""

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        counts = [card.count for card in Pitches.of(pitches).cards]
        return by_score(pitches, counts, [f"Users who have it: {count}." for count in counts])


class BoughtBeforeRanker(Ranker):
    """Puts first what the user has chosen most often, and the rest by popularity."""

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        said, history = Pitches.of(pitches), _history(turn, turn.world)
        counts = dict(zip(said.senders, (card.count for card in said.cards), strict=True))
        order = habits_first(sorted(counts, key=lambda item: -counts[item]), history)
        scores = [-order.index(item) for item in counts]
        reasons = [f"Times chosen before: {history.count(item)}." for item in counts]
        return by_score(pitches, scores, reasons)


class BoughtBefore(MostPopular):
    """The user's own items, and then those that most users have."""

    def retrieve(self, turn: Turn, world: World) -> Sequence[Address]:
        if not world.repeats:
            raise InputError("What was bought before is recommended only with data.repeats=true.")
        history = _history(turn, world)
        items = dict.fromkeys([*super().retrieve(turn, world), *history])
        on_offer = [item for item in items if item not in world.withdrawn]
        return habits_first(on_offer, history)[: self.count]


def _history(turn: Turn, world: World) -> list[Address]:
    return cast(Adjacent, world.interactions(turn.address)).ends


class ItemKnn(Fitter):
    """Item-based neighbours: a candidate's cosine with each item of the history, summed."""

    def fit(self, world: World, records: Sequence[WarmupRecord]) -> Artifact:
        matrix = world.derived(Matrix)
        return save("itemknn", matrix.addresses, {"rows": matrix.rows, "columns": matrix.columns})


class Ease(Fitter):
    """EASE (Steck, 2019): a ridge regression of each item on all the others."""

    penalty: PositiveFloat = 250
    largest: PositiveInt = 12_000
    """The side of the largest dense matrix to invert: the fewer of the users and the items."""

    def fit(self, world: World, records: Sequence[WarmupRecord]) -> Artifact:
        matrix = world.derived(Matrix)
        if (side := min(matrix.sparse.shape)) > self.largest:
            raise Unavailable(
                f"EASE would invert a matrix of {side:,} by {side:,}, which takes "
                f"{side**2 * 8 / 2**30:.1f} GiB. Raise sync.fit.largest, or set data.k_core."
            )
        # The inverse is far larger than the edges that decide it, so it is made when loaded.
        arrays = {"rows": matrix.rows, "columns": matrix.columns, "penalty": np.array(self.penalty)}
        return save("ease", matrix.addresses, arrays)


class _EdgeModel(Model):
    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        rows, columns = arrays["rows"], arrays["columns"]
        shape = len(self.items), int(rows.max()) + 1
        self.audiences = csr_array((np.ones(len(rows)), (columns, rows)), shape)

    def histories(self, world: World, users: Sequence[Address]) -> "csr_array[np.float64]":
        """Users by items."""
        columns = [self.history(world, user) for user in users]
        starts = np.cumsum([0, *map(len, columns)])
        entries = np.ones(starts[-1]), np.concatenate(columns), starts
        return csr_array(entries, (len(users), len(self.items)))


class NeighbourModel(_EdgeModel):
    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        lengths = np.sqrt(np.maximum(self.audiences.sum(axis=1), 1))
        self._unit = csr_array(self.audiences / lengths[:, None])

    def score_all(self, world: World, users: Sequence[Address]) -> Floats:
        shared = csr_array(self.histories(world, users) @ self._unit).toarray()
        scores: Floats = (self._unit @ shared.T).T
        return scores


def _inverted(gram: Floats) -> Floats:
    """By Cholesky, in place, so that there is never a second matrix of this size."""
    factor, failed = lapack.dpotrf(gram.T, overwrite_a=True)
    if failed:
        raise InputError("EASE cannot invert its matrix. Raise sync.fit.penalty.")
    inverse: Floats = lapack.dpotri(factor, overwrite_c=True)[0].T
    for row in range(len(inverse)):
        inverse[row, row:] = inverse[row:, row]
    return inverse


class EaseModel(_EdgeModel):
    """With P = (X'X + λI)⁻¹, an item j outside the history x scores -(xP)ⱼ / Pⱼⱼ.
    One inside it, which is recommended only with repeats, scores 1 more.

    With more items than users, P is never formed: λP = I - X'(XX' + λI)⁻¹X.
    """

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        audiences = self.audiences
        self._by_users = audiences.shape[1] < audiences.shape[0]
        side = csr_array(audiences.T) if self._by_users else audiences
        gram = np.empty((side.shape[0], side.shape[0]))
        for start in range(0, len(gram), _BLOCK):
            gram[start : start + _BLOCK] = (side[start : start + _BLOCK] @ side.T).toarray()
        gram[np.diag_indices_from(gram)] += float(arrays["penalty"])
        with usual_blas_threads() if len(gram) > _WORTH_THREADS else nullcontext():
            self._inverse = _inverted(gram)
        if self._by_users:
            blocks = (audiences[at : at + _BLOCK] for at in range(0, audiences.shape[0], _BLOCK))
            explained = [(b.toarray() * (b @ self._inverse)).sum(axis=1) for b in blocks]
            self._diagonal: Floats = 1 - np.concatenate(explained)
        else:
            self._diagonal = -np.diag(self._inverse)

    def score_all(self, world: World, users: Sequence[Address]) -> Floats:
        # A sparse product reads only the rows of the inverse that it needs, and in place.
        histories = self.histories(world, users)
        if self._by_users:
            shared = csr_array(histories @ self.audiences)
            weighted = np.asarray(self.audiences @ (shared @ self._inverse).T).T
        else:
            weighted = histories @ self._inverse
        scores: Floats = weighted / self._diagonal
        if world.repeats:
            # Through the users, `weighted` is x - λxP, so its own entry is x / λPⱼⱼ too much.
            own = 1 - 1 / self._diagonal if self._by_users else 1
            scores += histories.toarray() * own
        return scores
