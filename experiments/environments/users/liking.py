"""Whether a user would like an item that it was shown, learnt from those that it has judged.

Several predictors are made from part of the log, and weighed by how they do on the rest. So the
log chooses the mix, and with it how much each is smoothed.

People choose what to judge, so a log flatters the items that they left alone. As in AllRank
(Steck, 2010), such pairs join the weighing as weak evidence of a lower opinion.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.special import expit

from harp.graph.edges import Floats, Ints
from harp.graph.factors import truncated_svd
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
UNJUDGED_WEIGHT = 0.3
"""Of an unjudged pair against a judged one. It is taken as halfway from the means to 1 star."""
PLAIN = (2, 3 + len(SMOOTHINGS))
"""How many of the predictors are the means alone, and the means with EASE on the ratings."""
_SHRINKAGES = (0.5, 2.0, 5.0, 15.0, 50.0)
_PASSES = 8
_PAIRS_AT_ONCE = 512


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

    def unjudged(self, count: int, draw: np.random.Generator) -> Self:
        """Those of so many pairs, drawn at random, that are not among these. They have no value."""
        user, item = (draw.integers(len(each), size=count) for each in (self.users, self.items))
        width = len(self.items)
        is_new = ~np.isin(user * width + item, self.user.astype(np.int64) * width + self.item)
        return replace(self, user=user, item=item, value=np.full(count, np.nan)).where(is_new)

    def places(self, user: Address, items: Sequence[Address]) -> tuple[Ints, Ints]:
        """Someone or something unknown gets the last place, which has no opinions."""
        columns = np.array([self.items.get(item, -1) for item in items], np.intp)
        return np.full(len(items), self.users.get(user, -1)), columns


def opinions_in(past: Past) -> Opinions | None:
    """`None` if the log does not tell likes from the rest."""
    matrix, blocks = past.world.derived(Matrix), edges_of(past.world).blocks
    user = np.concatenate([block.user for block in blocks])
    item = np.concatenate([block.item for block in blocks])
    ratings = np.concatenate([block.details.rating[block.row] for block in blocks])
    everything = Opinions(matrix.users, matrix.items, user, item, ratings, rated=True)
    found = everything.where(~np.isnan(ratings))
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
        found = Opinions(matrix.users, items, pairs[:, 0], pairs[:, 1], values, rated=False)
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
        self.users, self.items = np.zeros(sizes[0]), np.zeros(sizes[1])
        rest = known.value - self.mean
        for _ in range(_PASSES):
            left = sums_by(known.item, rest - self.users[known.user], sizes[1])
            self.items = left / (self.counts + of_items)
            left = sums_by(known.user, rest - self.items[known.item], sizes[0])
            self.users = left / (self.degrees + of_users)

    def predict(self, user: Ints, item: Ints) -> Floats:
        return self.mean + self.users[user] + self.items[item]


class _Factors(NamedTuple):
    """Of one table of users by items."""

    users: Floats
    items: Floats
    strengths: Floats

    def smoothings(self) -> Floats:
        """Directions by smoothings: how much of each is kept."""
        ranks, sharpness = np.transpose(SMOOTHINGS)
        halved = self.strengths[np.minimum(ranks, len(self.strengths) - 1)]
        kept = 1 / (1 + ((halved + 1e-6) / (self.strengths[:, None] + 1e-9)) ** sharpness)
        # In units of a typical score, so that more of the log does not change their scale.
        spread = np.square(self.users).mean(axis=0) * np.square(self.items).mean(axis=0)
        scaled: Floats = kept / (np.sqrt(spread @ kept**2) + 1e-9)
        return scaled


class _Predictors:
    """The means, and low-rank ridge regressions in the manner of EASE."""

    def __init__(self, known: Opinions, shrinkage: tuple[float, float]) -> None:
        means = self.means = Means(known, *shrinkage)
        factors = _factorise(known, means)
        self._users = np.array([each.users for each in factors])
        self._items = np.array([each.items for each in factors])
        self._smoothings = np.array([each.smoothings() for each in factors])

    def of(self, user: Ints, item: Ints) -> Floats:
        """Pairs by predictors."""
        means = self.means
        basic = [3 * means.users[user], 3 * means.items[item], np.log1p(means.counts[item])]
        products = self._users.take(user, axis=1) * self._items.take(item, axis=1)
        scores = np.arcsinh(products @ self._smoothings)
        return np.concatenate([basic, *scores.swapaxes(1, 2)]).T

    def of_many(self, pairs: Opinions) -> Floats:
        """In parts, since each pair takes kilobytes on the way."""
        parts = (
            slice(at, at + _PAIRS_AT_ONCE) for at in range(0, len(pairs.user) or 1, _PAIRS_AT_ONCE)
        )
        return np.vstack([self.of(pairs.user[part], pairs.item[part]) for part in parts])


def _factorise(known: Opinions, means: Means) -> list[_Factors]:
    shape, pairs = (len(means.users), len(means.items)), (known.user, known.item)
    scale = (means.degrees[known.user] * means.counts[known.item]) ** -0.25

    def table(values: ArrayLike) -> csr_array:
        return csr_array((scale * values, pairs), shape)

    surprises = table(known.value - means.predict(*pairs))
    found = []
    tables = table(known.value), surprises, table(known.value >= LIKED), table(1)
    for each in tables:
        left, strengths, right = truncated_svd(each, min(RANK, *shape), passes=3)
        found.append(_Factors(left * strengths, right, strengths))
    # The last table is of who judged what, which says best which items and users are alike.
    found.append(_Factors(surprises @ right, right, strengths))
    found.append(_Factors(left, surprises.T @ left, strengths))
    return found


class Liking:
    def __init__(self, opinions: Opinions, seed: int) -> None:
        from sklearn.linear_model import LogisticRegression

        self._opinions, self.rated = opinions, opinions.rated
        size, draw = len(opinions.value), np.random.default_rng(keyed_hash(seed, "liking"))
        fold = draw.permutation(size) % max(FOLDS, size // MOST_TRIED)
        folds = range(min(FOLDS, -(-ENOUGH_TRIED * FOLDS // size)))
        splits = [(opinions.where(fold != each), opinions.where(fold == each)) for each in folds]
        shrinkage = _best_shrinkage(splits)
        judged, unjudged, imputed = [], [], []
        for known, new in splits:
            predictors, others = (
                _Predictors(known, shrinkage),
                opinions.unjudged(len(new.user), draw),
            )
            judged.append(predictors.of_many(new))
            unjudged.append(predictors.of_many(others))
            imputed.append((predictors.means.predict(others.user, others.item) + 1) / 2)
        made = np.vstack(judged)
        values = np.concatenate([new.value for _, new in splits])
        # People rate popular items most, but may be shown any, so a rare one's rating counts more.
        weights = (
            np.bincount(opinions.item)[np.concatenate([new.item for _, new in splits])] ** -0.5
        )
        weights /= weights.mean()
        # A like and a dislike of an average pair, so that both are always there to learn from.
        made, values = np.pad(made, ((0, 2), (0, 0))), np.append(values, [5, 1])
        weights = np.append(weights, [1, 1])
        self._mix = _best_mix(
            np.vstack([made, *unjudged]),
            np.concatenate([values, *imputed]),
            np.pad(weights, (0, sum(map(len, imputed))), constant_values=UNJUDGED_WEIGHT),
        )
        self._curve = LogisticRegression(solver="newton-cholesky", tol=1e-8)
        self._curve.fit((made @ self._mix)[:, None], values >= LIKED, weights)
        # What is rated in a loop was shown and then chosen, so lies between the two kinds.
        mixes = self._mix, _best_mix(made, values, weights)
        self._line = np.mean([_in_stars(mix, made, values, weights) for mix in mixes], axis=0)
        self._predictors = _Predictors(opinions, shrinkage)

    def chances(self, user: Address, items: Sequence[Address]) -> list[float]:
        value = self._predictors.of(*self._opinions.places(user, items)) @ self._mix
        log_odds = self._curve.coef_[0, 0] * value + self._curve.intercept_[0]
        chances: list[float] = expit(log_odds).tolist()
        return chances

    def ratings(self, user: Address, items: Sequence[Address]) -> list[float]:
        made = self._predictors.of(*self._opinions.places(user, items))
        ratings: list[float] = (made @ self._line[1:] + self._line[0]).clip(1, 5).tolist()
        return ratings


def _in_stars(mix: Floats, made: Floats, values: Floats, weights: Floats) -> Floats:
    """An intercept, and the mix at the scale of real opinions."""
    rows = np.column_stack([np.ones(len(made)), made @ mix]) * np.sqrt(weights)[:, None]
    level, slope = np.linalg.lstsq(rows, values * np.sqrt(weights))[0]
    return np.append(level, slope * mix)


def _best_mix(made: Floats, values: Floats, weights: Floats) -> Floats:
    """Of the plain predictors alone, where cross-validation finds that the others add nothing."""
    from sklearn.linear_model import RidgeCV

    sizes = (*PLAIN, made.shape[1])
    lines = [RidgeCV([30]).fit(made[:, :size], values, weights) for size in sizes]
    best = max(lines, key=lambda line: line.best_score_)
    return np.pad(best.coef_, (0, made.shape[1] - len(best.coef_)))


def _best_shrinkage(splits: Sequence[tuple[Opinions, Opinions]]) -> tuple[float, float]:
    def error(shrinkage: tuple[float, float]) -> float:
        missed = (
            Means(known, *shrinkage).predict(new.user, new.item) - new.value
            for known, new in splits
        )
        return sum(float(np.square(each).sum()) for each in missed)

    of_items = min(_SHRINKAGES, key=lambda each: error((5, each)))
    return min(((each, of_items) for each in _SHRINKAGES), key=error)
