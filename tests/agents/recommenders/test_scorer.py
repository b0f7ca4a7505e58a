import numpy as np
import pytest

from harp.experiments import run
from harp.protocols import Scorer, StageError
from tests.support import ROOT

EXAMPLE = f"{ROOT}/examples/scorer.py:AlsoTaken"
LOOP = {"loop.rounds": 2, "loop.user": "fixed"}
CALLS = []


def pair_by_pair(world, user, item):
    own = set(world.interactions(user))
    return sum(len(own & set(world.interactions(other))) for other in world.interactions(item))


class ByHand(Scorer):
    def score(self, world, users, items):
        CALLS.append((len(users), len(items)))
        return [[pair_by_pair(world, user, item) for item in items] for user in users]


@pytest.mark.parametrize(
    ("how", "batches"), [({}, [1] * 9), ({"negatives": "all"}, [9]), (LOOP, [9, 9])]
)
def test_the_example_counts_as_a_loop_over_pairs_does(movies, how, batches):
    CALLS.clear()
    by_hand = run(movies, how, recommender=ByHand, users=9)
    assert list(run(movies, how, recommender=EXAMPLE, users=9).export()) == list(by_hand.export())
    # The catalogue is scored once a round for all nine, and the ranker asks for nothing more.
    assert [users for users, _ in CALLS] == batches


class Noisy(Scorer):
    def score(self, world, users, items):
        return np.random.rand(len(users), len(items))


def test_batches_and_their_luck_do_not_depend_on_the_cohort(movies):
    one, many = (run(movies, LOOP, recommender=Noisy, cohort=n, users=9) for n in (2, 100))
    assert list(one.export()) == list(many.export())
    slates = [frozenset(each.ranking[:5]) for each in one.results(warmup=True)]
    assert len(set(slates)) == 18


class Transposed(Scorer):
    def score(self, world, users, items):
        return np.ones((len(items), len(users)))


def test_a_table_of_another_shape_is_refused(movies):
    with pytest.raises(StageError, match=r"\(10, 1\), instead of a row for each of 1 users"):
        run(movies, recommender=Transposed, users=2)
