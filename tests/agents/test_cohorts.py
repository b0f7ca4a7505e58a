"""What is done for many at once is what would be done for each."""

import pytest

from harp.agents import ItemAgent, UserAgent
from harp.agents.recommenders.classics import PopularityRanker
from harp.experiments import run, simulate


class OneUser(UserAgent):
    async def receive(self, turn, inbox):
        await super().receive(turn, inbox)


class OneItem(ItemAgent):
    async def receive(self, turn, inbox):
        await super().receive(turn, inbox)


class Placed(PopularityRanker):
    async def rank(self, turn, pitches, facets):
        return await super().rank(turn, pitches, facets)


class Users(UserAgent):
    """Any class of one's own adds a phase, and so changes the messages' ids."""


TOGETHER = {"agents.user": Users, "users": [f"u{n}" for n in range(10)]}
ONE_BY_ONE = {"agents.user": OneUser, "agents.item": OneItem, "cohort": 1}


def assert_alike(together, apart):
    assert list(together.export()) == list(apart.export()) != []
    for user in ("u1", "u7"):
        assert together.trace(user) == apart.trace(user)


@pytest.mark.parametrize("preset", ["harp", "harp-plus"])
def test_answers_as_columns_are_the_answers_of_each_agent(movies, preset):
    settings = {"preset": preset, "warmup_rounds": 2} | TOGETHER
    assert_alike(run(movies, settings), run(movies, settings | ONE_BY_ONE))


def test_a_ranking_as_columns_is_the_ranking_as_objects(movies):
    settings = {"preset": "popularity", "loop.user": "fixed"} | TOGETHER
    apart = settings | ONE_BY_ONE | {"understand.rank": Placed}
    assert_alike(simulate(movies, settings, rounds=3), simulate(movies, apart, rounds=3))
