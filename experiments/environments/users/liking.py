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
SMOOTHINGS = ((1, 2), (3, 6), (30, 2))
"""For each predictor of a kind, the rank of the direction that it halves, and how sharply it cuts
the weaker ones."""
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
    """The means, and low-rank ridge regressions in the manner of EASE."""

    def __init__(self, known: Opinions, shrinkage: tuple[float, float]) -> None:
        from sklearn.utils.extmath import randomized_svd

        means = self._means = Means(known, *shrinkage)
        shape, pairs = (len(means.users), len(means.items)), (known.user, known.item)
        scale = (means.degrees[known.user] * means.counts[known.item]) ** -0.25
        surprises = csr_array(((known.value - means.predict(*pairs)) * scale, pairs), shape)
        others = known.value - means.mean, known.value >= LIKED, 1
        self._parts: list[tuple[Floats, Floats, Floats]] = []
        for table in (surprises, *(csr_array((each * scale, pairs), shape) for each in others)):
            left, strengths, right = randomized_svd(
                table, min(RANK, *shape), n_iter=3, random_state=0
            )
            self._add(left * strengths, right.T, strengths)
        # The last table is of who judged what, which says best which items and users are alike.
        self._add(surprises @ right.T, right.T, strengths)
        self._add(left, surprises.T @ left, strengths)

    def of(self, user: Ints, item: Ints) -> Floats:
        means = self._means
        basic = 3 * means.users[user], 3 * means.items[item], np.log1p(means.counts[item])
        scores = [np.arcsinh(left[user] * right[item] @ kept) for left, right, kept in self._parts]
        return np.column_stack([*basic, *scores])

    def _add(self, left: Floats, right: Floats, strengths: Floats) -> None:
        ranks, sharpness = np.transpose(SMOOTHINGS)
        halved = strengths[np.minimum(ranks, len(strengths) - 1)]
        kept = 1 / (1 + ((halved + 1e-6) / (strengths[:, None] + 1e-9)) ** sharpness)
        # In units of a typical score, so that more of the log does not change their scale.
        kept /= (
            np.sqrt(np.square(left).mean(axis=0) * np.square(right).mean(axis=0) @ kept**2) + 1e-9
        )
        self._parts.append((left, np.ascontiguousarray(right), kept))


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
        self._line = Ridge(alpha=30).fit(made, values, weights)
        curve = LogisticRegression(solver="newton-cholesky", tol=1e-8)
        self._curve = curve.fit(self._line.predict(made)[:, None], values >= LIKED, weights)
        self._predictors = _Predictors(opinions, shrinkage)

    def chances(self, user: Address, items: Sequence[Address]) -> list[float]:
        log_odds = self._curve.coef_[0, 0] * self._value(user, items) + self._curve.intercept_[0]
        chances: list[float] = (1 / (1 + np.exp(-log_odds))).tolist()
        return chances

    def ratings(self, user: Address, items: Sequence[Address]) -> list[float]:
        ratings: list[float] = np.clip(self._value(user, items), 1, 5).tolist()
        return ratings

    def _value(self, user: Address, items: Sequence[Address]) -> Floats:
        made = self._predictors.of(*self._opinions.places(user, items))
        value: Floats = made @ self._line.coef_ + self._line.intercept_
        return value


def _best_shrinkage(splits: Sequence[tuple[Opinions, Opinions]]) -> tuple[float, float]:
    def error(shrinkage: tuple[float, float]) -> float:
        missed = (
            Means(known, *shrinkage).predict(new.user, new.item) - new.value
            for known, new in splits
        )
        return sum(float(np.square(each).sum()) for each in missed)

    of_items = min(_SHRINKAGES, key=lambda each: error((5, each)))
    return min(((each, of_items) for each in _SHRINKAGES), key=error)
