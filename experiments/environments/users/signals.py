"""What draws a user to an item: its popularity, and its likeness to the user's own items."""

from collections.abc import Callable, Iterable, Sequence
from statistics import mode
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array

from harp.agents.stages.sync.softmax import fit_softmax
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.environments.users.past import RealPast
from harp.graph.factors import item_factors, svd_factors, unit
from harp.graph.matrix import Floats, Ints, Matrix, spans
from harp.graph.text.tfidf import Texts
from harp.protocols import Address, Past, World

FACTORS = 48
PRIOR = (0.7, 4.0, 2.0)
"""The weights of popularity, audience and subject, where there are too few cases to fit them."""
NEUTRAL_RATING = 3


class Space:
    """Items as vectors. `rows` finds an item's, and gives a row of zeros for an unknown one."""

    def __init__(self, vectors: Floats, rows: Callable[[Iterable[Address]], Ints]) -> None:
        # A small log has fewer factors.
        padded = np.pad(vectors, ((0, 0), (0, FACTORS - vectors.shape[1])))
        self.directions, self.lengths = unit(padded), np.linalg.norm(padded, axis=1)
        self.rows = rows


def audience_space(matrix: Matrix) -> Space:
    return Space(item_factors(matrix, FACTORS), matrix.columns_of)


_SUBJECTS: WeakKeyDictionary[Dataset, tuple[list[str], Space]] = WeakKeyDictionary()
"""With the ids of the items. No seed changes their text, so a dataset's runs share the space."""


def subject_space(past: Past) -> Space:
    if not isinstance(past, RealPast):
        return _subjects_in(past.world)
    listed, known = list(past.world.listings), _SUBJECTS.get(past.dataset)
    if known is None or known[0] != listed:
        known = _SUBJECTS[past.dataset] = listed, _subjects_in(past.world)
    return known[1]


def _subjects_in(world: World) -> Space:
    texts = Texts.of(world)
    return Space(svd_factors(texts.vectors, FACTORS), texts.rows)


class Likeness(NamedTuple):
    """The cosine between an item and a taste, which is a weighted sum of the user's own items."""

    space: Space
    fade: float = 0.95
    """Each of the user's items counts this much of the one after it."""
    by_rating: bool = False
    """Whether it also counts by its rating, and so against the taste if that was low."""


class Signals:
    """Popularity, and then each likeness."""

    def __init__(self, matrix: Matrix, likenesses: Sequence[Likeness]) -> None:
        self._matrix, self._likenesses = matrix, likenesses
        self._popularity = np.log1p(np.append(matrix.counts, 0))
        self._spaces = {each.space: each.space.rows(matrix.addresses) for each in likenesses}
        """With the row of each of the matrix's columns."""
        self._tastes: dict[Address, Floats] = {}
        """Likenesses by factors."""

    def of(self, users: Sequence[Address], items: Sequence[Address]) -> Floats:
        """Users by items by signals."""
        self.meet(users)
        tastes = np.array([self._tastes[user] for user in users])
        directions = {each: each.directions.take(each.rows(items), 0) for each in self._spaces}
        traits = np.array([directions[each.space] for each in self._likenesses])
        signals = np.empty((1 + len(traits), len(users), len(items)))
        signals[0] = self._popularity[self._matrix.columns_of(items)]
        signals[1:] = tastes.swapaxes(0, 1) @ traits.swapaxes(1, 2)
        return signals.transpose(1, 2, 0)

    def meet(self, users: Iterable[Address]) -> None:
        """Works out the tastes that are not yet known. Many cost little more than one."""
        if new := [user for user in users if user not in self._tastes]:
            self._tastes.update(zip(new, self._tastes_of(new), strict=True))

    def _tastes_of(self, users: Sequence[Address]) -> Floats:
        matrix = self._matrix
        rows = np.array([matrix.users[user] for user in users])
        edges, owners = spans(matrix.starts[rows], matrix.degrees[rows])
        ages = matrix.starts[rows + 1][owners] - 1 - edges
        opinions = np.nan_to_num(matrix.ratings[edges] - NEUTRAL_RATING)
        tastes = []
        for space, fade, by_rating in self._likenesses:
            own = self._spaces[space][matrix.columns[edges]]
            weights = fade**ages * space.lengths[own]
            if by_rating:
                weights *= opinions
            histories = csr_array((weights, (owners, own)), (len(users), len(space.lengths)))
            tastes.append(unit(histories @ space.directions))
        return np.stack(tastes, axis=1)


def weights_for(signals: Sequence[Floats], chosen: Sequence[int], size: int) -> Floats:
    """Those by which real choices are likeliest."""
    prior = np.pad(PRIOR, (0, size - len(PRIOR)))
    # In a tiny catalogue cases differ in size, and the commonest size is used.
    usual = mode(map(len, signals)) if signals else 0
    chosen = [at for at, case in zip(chosen, signals, strict=True) if len(case) == usual]
    signals = [case for case in signals if len(case) == usual]
    return fit_softmax(np.array(signals), np.array(chosen), prior, pull=1) if chosen else prior
