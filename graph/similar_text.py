"""Neighbours by likeness of text, which finds kindred users who have no item in common."""

from collections.abc import Mapping

import numpy as np
from pydantic import NonNegativeInt, PositiveInt
from scipy.sparse import csr_array

from harp.graph.matrix import Matrix
from harp.graph.neighbours import best
from harp.graph.text.tfidf import Texts
from harp.protocols import Address, NeighbourFinder, UserState, World

TERMS_OF_A_USER = 48


class SimilarText(NeighbourFinder):
    """The user's items that are most typical of it, and the users whose items read most alike."""

    items: PositiveInt = 100
    """How many of a user's most recent items make up its text, and are its neighbours."""
    users: NonNegativeInt = 50

    def find(self, me: UserState, world: World) -> Mapping[Address, float]:
        matrix, texts = world.derived(Matrix), Texts.of(world)
        users, recent = world.derived(_UserTexts)[self.items], list(world.interactions(me.address))
        recent, mine = recent[-self.items :], users[[matrix.users[me.address]]].toarray()[0]
        typical = (texts.vectors[texts.rows(recent)] @ mine).round(6).tolist()
        scores = zip(matrix.users, (users @ mine).round(6).tolist(), strict=True)
        alike = {user: score for user, score in scores if score > 0 and user != me.address}
        chosen = best(alike, self.users, world.seed, me.address)
        return dict(zip(recent, typical, strict=True)) | {user: alike[user] for user in chosen}


class _UserTexts(dict[int, csr_array]):
    """By how many items are read, each user's strongest terms as a unit row."""

    def __init__(self, world: World) -> None:
        self._matrix, self._texts = world.derived(Matrix), Texts.of(world)

    def __missing__(self, window: int) -> csr_array:
        from sklearn.preprocessing import normalize

        matrix, vectors = self._matrix, self._texts.vectors
        recent = np.arange(len(matrix.rows)) >= matrix.starts[matrix.rows + 1] - window
        edges = matrix.rows[recent], self._texts.rows(matrix.items)[matrix.columns[recent]]
        summed = csr_array((np.ones(recent.sum()), edges), (len(matrix.users), vectors.shape[0]))
        summed = summed @ vectors
        for weights in np.split(summed.data, summed.indptr[1:-1]):
            weights[np.argsort(-weights, kind="stable")[TERMS_OF_A_USER:]] = 0
        summed.eliminate_zeros()
        return self.setdefault(window, csr_array(normalize(summed)))
