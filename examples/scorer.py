"""A recommender that scores many users at once.

harp simulate demo --recommender examples/scorer.py:AlsoTaken
"""

from harp.graph import Matrix
from harp.protocols import Scorer


class AlsoTaken(Scorer):
    """Counts how often each item was taken by someone who took one of the user's."""

    def score(self, world, users, items):
        matrix = world.derived(Matrix)
        shared = matrix.select(users=users) @ matrix.sparse.T
        return shared @ matrix.select(items=items)
