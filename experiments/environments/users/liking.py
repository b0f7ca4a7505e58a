"""Whether a user would like an item that it was shown, learnt from those that it has judged.

Several predictors are made from part of the log, and weighed by how they do on the rest. So the
log chooses the mix, and with it how much each is smoothed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from harp.graph.edges import Floats, Ints
from harp.graph.matrix import Matrix, sums_by
from harp.graph.world import edges_of
from harp.protocols import Address, Past, keyed_hash
from harp.protocols.simulated import LIKED

FOLDS = 5
ENOUGH_TRIED = 15_000
MOST_TRIED = 60_000
FEWEST_OF_A_KIND = 10
RANK = 64
SMOOTHINGS = (1, 8, 40)
"""Each predictor halves the direction of this rank, and keeps less of the weaker ones."""
_SHRINKAGES = (0.5, 2.0, 5.0, 15.0, 50.0)
_PASSES = 8


@dataclass(frozen=True)
class Opinions:
    """A row for each judged pair."""

    users: dict[Address, int]
    items: dict[Address, int]
    user: Ints
    item: Ints
    value: Floats
    """A rating; or in a log with exposures and no ratings, 5 if taken and 1 if passed over."""
    rated: bool

    def where(self, rows: NDArray[np.bool_]) -> Self:
        return replace(self, user=self.user[rows], item=self.item[rows], value=self.value[rows])

    def places(self, user: Address, items: Sequence[Address]) -> tuple[Ints, Ints]:
        """Someone or something unknown gets the last place, which has no opinions."""
        columns = np.array([self.items.get(item, -1) for item in items], np.intp)
        return np.full(len(items), self.users.get(user, -1)), columns


def opinions_in(past: Past) -> Opinions | None:
    """`None` if the log does not tell likes from the rest."""
    matrix, blocks = past.world.derived(Matrix), edges_of(past.world).blocks
    user, item = (
        np.concatenate(each) for each in zip(*((b.user, b.item) for b in blocks), strict=True)
    )
    ratings = np.concatenate([block.details.rating[block.row] for block in blocks])
    found = Opinions(matrix.users, matrix.items, user, item, ratings, True).where(
        ~np.isnan(ratings)
    )
    if not _tells(found) and past.exposures:
        items = dict(matrix.items)
        passed = [
            (matrix.users[who], items.setdefault(each, len(items)))
            for who, shown in past.exposures.items()
            for each in shown
            if who in matrix.users and each not in past.world.interactions(who)
        ]
        pairs = np.vstack([np.column_stack([user, item]), np.array(passed, int).reshape(-1, 2)])
        values = np.repeat([5.0, 1.0], [len(user), len(passed)])
        found = Opinions(matrix.users, items, pairs[:, 0], pairs[:, 1], values, False)
    return found if _tells(found) else None


def _tells(opinions: Opinions) -> bool:
    likes = int(np.count_nonzero(opinions.value >= LIKED))
    return min(likes, len(opinions.value) - likes) >= FEWEST_OF_A_KIND


class Means:
    """The mean, and each user's and item's own offset from it, shrunk where there are few."""

    def __init__(self, known: Opinions, of_users: float = 5, of_items: float = 5) -> None:
        self.mean, sizes = float(known.value.mean()), (len(known.users) + 1, len(known.items) + 1)
        self.degrees = np.bincount(known.user, minlength=sizes[0])
        self.counts = np.bincount(known.item, minlength=sizes[1])
        self.users, self.items, rest = (
            np.zeros(sizes[0]),
            np.zeros(sizes[1]),
            known.value - self.mean,
        )
        for _ in range(_PASSES):
            left = sums_by(known.item, rest - self.users[known.user], sizes[1])
            self.items = left / (self.counts + of_items)
            left = sums_by(known.user, rest - self.items[known.item], sizes[0])
            self.users = left / (self.degrees + of_users)

    def predict(self, user: Ints, item: Ints) -> Floats:
        return self.mean + self.users[user] + self.items[item]


class _Predictors:
    """The means, and low-rank ridge regressions (EASE) on surprises, on likes and on choices."""

    def __init__(self, known: Opinions, shrinkage: tuple[float, float]) -> None:
        from sklearn.utils.extmath import randomized_svd

        means = self._means = Means(known, *shrinkage)
        surprise = known.value - means.predict(known.user, known.item)
        shape, scale = (len(means.users), len(means.items)), means.degrees[known.user] ** -0.5
        self._parts = []
        for values in (surprise, known.value - 3, known.value >= LIKED, np.ones(len(surprise))):
            table = csr_array((values * scale, (known.user, known.item)), shape)
            left, strengths, right = randomized_svd(
                table, min(RANK, *shape), n_iter=3, random_state=0
            )
            halved = strengths[np.minimum(SMOOTHINGS, len(strengths) - 1)] ** 2 + 1e-9
            kept = strengths[:, None] ** 3 / (strengths[:, None] ** 2 + halved)
            # In units of a typical score, so that more of the log does not change their scale.
            kept /= np.sqrt((kept**2).sum(axis=0) / (shape[0] * shape[1])) + 1e-12
            self._parts.append((left, right.T.copy(), kept))

    def of(self, user: Ints, item: Ints) -> Floats:
        means = self._means
        scores = [np.arcsinh(left[user] * right[item] @ kept) for left, right, kept in self._parts]
        return np.column_stack([means.users[user], means.items[item], *scores])


class Liking:
    def __init__(self, opinions: Opinions, seed: int) -> None:
        from sklearn.linear_model import LogisticRegression, Ridge

        self._opinions, self.rated = opinions, opinions.rated
        size, draw = len(opinions.value), np.random.default_rng(keyed_hash(seed, "liking"))
        fold = draw.permutation(size) % max(FOLDS, size // MOST_TRIED)
        folds = range(min(FOLDS, -(-ENOUGH_TRIED * FOLDS // size)))
        splits = [(opinions.where(fold != each), opinions.where(fold == each)) for each in folds]
        shrinkage = _best_shrinkage(splits)
        made = np.vstack(
            [_Predictors(known, shrinkage).of(new.user, new.item) for known, new in splits]
        )
        values = np.concatenate([new.value for _, new in splits])
        # People rate popular items most, but may be shown any, so a rare one's rating counts more.
        weights = (
            np.bincount(opinions.item)[np.concatenate([new.item for _, new in splits])] ** -0.5
        )
        weights /= weights.mean()
        # A like and a dislike of an average pair, so that both are always there to learn from.
        made, values = np.pad(made, ((0, 2), (0, 0))), np.append(values, [5, 1])
        weights = np.append(weights, [1, 1])
        like = LogisticRegression(C=0.1, solver="newton-cholesky", tol=1e-8)
        like.fit(made, values >= LIKED, weights)
        rate = Ridge(alpha=30).fit(made, values, weights)
        self._like: tuple[Floats, float] = like.coef_[0], like.intercept_[0]
        self._rate: tuple[Floats, float] = rate.coef_, rate.intercept_
        self._predictors = _Predictors(opinions, shrinkage)

    def chances(self, user: Address, items: Sequence[Address]) -> list[float]:
        chances: list[float] = (1 / (1 + np.exp(-self._sum(self._like, user, items)))).tolist()
        return chances

    def ratings(self, user: Address, items: Sequence[Address]) -> list[float]:
        ratings: list[float] = np.clip(self._sum(self._rate, user, items), 1, 5).tolist()
        return ratings

    def _sum(self, line: tuple[Floats, float], user: Address, items: Sequence[Address]) -> Floats:
        return self._predictors.of(*self._opinions.places(user, items)) @ line[0] + line[1]


def _best_shrinkage(splits: Sequence[tuple[Opinions, Opinions]]) -> tuple[float, float]:
    def error(shrinkage: tuple[float, float]) -> float:
        missed = (
            Means(known, *shrinkage).predict(new.user, new.item) - new.value
            for known, new in splits
        )
        return sum(float(np.square(each).sum()) for each in missed)

    of_items = min(_SHRINKAGES, key=lambda each: error((5, each)))
    return min(((each, of_items) for each in _SHRINKAGES), key=error)
