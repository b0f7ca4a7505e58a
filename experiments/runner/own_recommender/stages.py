"""The stages through which the user's recommender retrieves and ranks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, cast

import numpy as np
from pydantic import BeforeValidator

from harp.agents.delivery.turn import TurnView
from harp.agents.stages.transmit.retrieve import top_unseen
from harp.agents.stages.understand.rank_by_evidence import EvidenceRanker
from harp.agents.stages.understand.scored import by_score
from harp.experiments.config.recommender import is_code, source_of
from harp.experiments.runner.own_recommender.roster import Roster, UsesRecommender
from harp.graph.matrix import Floats
from harp.protocols import Address, Facets, Pitch, Pitches, Ranker, Ranking, Retriever, Turn, World
from harp.protocols.errors import unknown

MOSTLY_UNSCORED = "mostly unscored"
"""In a turn's tally: the recommender had no score for most of the candidates."""


def _present(given: Any) -> str:
    source = source_of(given)
    if source and not is_code(source) and not Path(source).is_file():
        remedy = "Give a table of scores, or FILE.py:NAME."
        raise unknown("recommender", source, map(str, Path(source).parent.glob("*")), remedy)
    return source


Source = Annotated[str, BeforeValidator(_present)]


class OwnFunction(Retriever, UsesRecommender):
    """Calls `function(user, world, count)` for item ids, best first."""

    heeds_fitting: ClassVar[bool] = False

    function: Source = ""
    """`FILE.py:NAME`, or an import path."""

    @property
    def source(self) -> str:
        return self.function

    async def retrieve(self, turn: Turn, world: World) -> Sequence[Address]:
        return await self.recommender(world).items(turn.address, turn.round, self.count)


class UsesScores(UsesRecommender):
    scores: Source = ""
    """A table's file, `FILE.py:NAME`, or from Python a DataFrame, a function or an object."""

    @property
    def source(self) -> str:
        return self.scores

    async def scores_for(
        self, turn: Turn, items: Sequence[Address], *, for_all: bool = False
    ) -> Floats:
        """NaN where there is none."""
        recommender = self.recommender(turn.world)
        if recommender.scorer:
            return turn.scores(recommender.scorer, items, for_all=for_all)
        return await recommender.scores(turn.address, turn.round, items)


class ScoresRanker(Ranker, UsesScores):
    """Orders the candidates by your own scores. Those with none go last."""

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        scores = await self.scores_for(turn, Pitches.of(pitches).senders)
        reasons = [
            "The recommender has no score for it."
            if np.isnan(score)
            else f"The recommender scores it {score:.4g}."
            for score in scores
        ]
        filled = with_unscored_last(scores)
        counted = cast(TurnView, turn).mailbox.conversation.counted
        if np.isnan(scores).all() or (len(filled) > 1 and not np.ptp(filled)):
            counted["unscored"] = 1
        if np.isnan(scores).mean() > 0.5:
            counted[MOSTLY_UNSCORED] = 1
        return by_score(pitches, filled.tolist(), reasons)


class ScoresRetriever(Retriever, UsesScores):
    """The items that your own recommender scores highest."""

    reads_requests: ClassVar[bool] = False

    async def retrieve(self, turn: Turn, world: World) -> Sequence[Address]:
        items = world.derived(_on_offer)
        scores = with_unscored_last(await self.scores_for(turn, items, for_all=True))
        return top_unseen(items, scores, self.count, turn, world, all_on_offer=True)


class EvidenceAndScores(EvidenceRanker, UsesScores):
    """Weighs your own scores as one more signal, `recommender`, standardised in each case."""

    before_warmup: bool = False
    """Says that the scores were trained without the warm-up items, so that this is not checked."""

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        scores = await self.scores_for(turn, [pitch.sender for pitch in pitches])
        # Tables often leave out what the user has, which would mark a warm-up target as bad.
        if not turn.final and np.isnan(scores).any():
            scores = np.zeros(len(scores))
        scores = with_unscored_last(scores)
        signal = (scores - scores.mean()) / scores.std() if np.ptp(scores) else 0 * scores
        informed = [
            pitch.model_copy(update={"evidence": {**pitch.evidence, "recommender": value}})
            for pitch, value in zip(pitches, signal.tolist(), strict=True)
        ]
        return await super().rank(turn, informed, facets)


def with_unscored_last(scores: Floats) -> Floats:
    if not len(given := scores[~np.isnan(scores)]):
        return np.zeros(len(scores))
    gap = max(np.ptp(given) / len(given), abs(given.min()) * 1e-6) or 1
    return np.where(np.isnan(scores), given.min() - gap, scores)


def _on_offer(world: World) -> list[Address]:
    return Roster.of(world).on_offer(world)
