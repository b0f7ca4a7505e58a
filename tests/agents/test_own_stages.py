"""Stages from outside are handed plain objects of their own, where shipped ones share columns."""

import pytest

from harp.agents.stages import MindRanker, NoteMemory
from harp.experiments import run
from harp.protocols import Kept


class ScribblingRanker(MindRanker):
    async def rank(self, turn, pitches, facets):
        ranking = await super().rank(turn, pitches, facets)
        for pitch in pitches:
            pitch.evidence["scribble"] = 1.0
        return ranking


class ScribblingMemory(NoteMemory):
    async def remember(self, turn, lesson):
        lesson.target.evidence["scribble"] = 1.0
        return await super().remember(turn, lesson)


class ListeningRanker(MindRanker):
    async def rank(self, turn, pitches, facets):
        assert {type(each) for each in turn.heard + turn.heard.copy()} == {Kept}
        return await super().rank(turn, pitches, facets)


@pytest.mark.parametrize(
    "change",
    [
        {"understand.rank": ScribblingRanker},
        {"sync.remember": ScribblingMemory},
        {"understand.rank": ListeningRanker},
    ],
)
def test_a_subclass_that_decides_the_same_leaves_the_same_trace(movies, change):
    shipped, own = run(movies, users=4), run(movies, change, users=4)
    users = [result.user for result in shipped.results()]
    assert users
    for user in users:
        assert own.trace(user) == shipped.trace(user)
