"""What draws a user to an item: its popularity, and its likeness to the user's own."""

from collections.abc import Sequence

import numpy as np

from harp.agents.stages.sync.softmax import fit_softmax
from harp.graph.factors import item_factors, svd_factors, unit
from harp.graph.matrix import Floats, Ints, Matrix
from harp.graph.text.tfidf import Texts
from harp.graph.walks import fading
from harp.protocols import Address, World

FACTORS = 48
FADE = 0.95
PRIOR = (0.7, 4.0, 2.0)
"""The weights of popularity, audience and subject, where there are too few cases to fit them."""
_MANY = 100


class Subjects:
    """Items' text, as unit vectors."""

    def __init__(self, world: World) -> None:
        self._texts = Texts.of(world)
        self._vectors = svd_factors(self._texts.vectors, FACTORS)

    def of(self, items: Sequence[Address]) -> Floats:
        return self._vectors[self._texts.rows(items)]


class Signals:
    """Popularity, and how alike an item's audience and subject are to those of the user's items."""

    def __init__(self, world: World, subjects: Subjects) -> None:
        self.matrix = world.derived(Matrix)
        self._subjects = subjects
        self._popularity = np.log1p(np.append(self.matrix.counts, 0))
        self._audiences = item_factors(self.matrix, FACTORS)
        self._tastes: dict[Address, list[Floats]] = {}
        self._many: tuple[Sequence[Address], list[Floats]] = (), []

    def of(self, user: Address, items: Sequence[Address]) -> Floats:
        """Items by signals."""
        # The sample of the catalogue comes again for every user.
        traits = self._many[1] if items and items is self._many[0] else self.traits(items)
        if len(items) > _MANY:
            self._many = items, traits
        if user not in self._tastes:
            self._tastes[user] = self.tastes(
                user, self.matrix.history(self.matrix.users[user])[::-1]
            )
        pairs = zip(traits[1:], self._tastes[user], strict=True)
        return np.column_stack([traits[0], *(trait @ taste for trait, taste in pairs)])

    def traits(self, items: Sequence[Address]) -> list[Floats]:
        """Popularity, and then a vector of each kind for each item."""
        columns = self.matrix.columns_of(items)
        return [self._popularity[columns], self._audiences[columns], self._subjects.of(items)]

    def tastes(self, user: Address, own: Ints) -> list[Floats]:
        """What each kind of vector is multiplied by. `own` is newest first."""
        weights, items = fading(len(own), FADE), [self.matrix.addresses[at] for at in own.tolist()]
        return [unit(weights @ self._audiences[own]), unit(weights @ self._subjects.of(items))]


def weights_for(signals: Sequence[Floats], chosen: Sequence[int], size: int) -> Floats:
    """Those by which real choices are likeliest."""
    prior = np.pad(PRIOR, (0, size - len(PRIOR)))
    return fit_softmax(np.array(signals), np.array(chosen), prior, pull=1) if chosen else prior
