"""Understand: a ranking that follows a dialogue with the best few candidates."""

from collections.abc import Sequence

from pydantic import Field

from harp.agents.stages import wording
from harp.agents.stages.understand.rank import MindRanker
from harp.protocols import (
    Answer,
    Facets,
    Failure,
    MindFailure,
    Pitch,
    Query,
    QueryRequest,
    Ranking,
    Turn,
    Understand,
)
from harp.protocols.base import shorten


class Interviewer(MindRanker):
    """Ranks, puts a question to the best few candidates, and ranks those again on their answers."""

    finalists: int = Field(default=3, ge=2, le=20)

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        draft = await super().rank(turn, pitches, facets)
        top, rest = draft.placings[: self.finalists], draft.placings[self.finalists :]
        if len(top) < 2:
            return draft
        turn.send(Understand, draft)
        # In the shuffled order again, so that the second ranking is not led by the first.
        finalists = [pitch for pitch in pitches if any(p.item == pitch.sender for p in top)]
        try:
            second = await super().rank(turn, await self._ask(turn, finalists, facets), facets)
        except MindFailure as failure:
            turn.send(Understand, Failure(slot="understand.rank", cause=str(failure)))
            return draft
        # The finalists share the scores that they had, which keeps one scale with the rest.
        scores = sorted((each.score for each in top), reverse=True)
        again = (
            p.model_copy(update={"score": s}) for p, s in zip(second.placings, scores, strict=True)
        )
        return Ranking(placings=(*again, *rest))

    async def _ask(self, turn: Turn, finalists: Sequence[Pitch], facets: Facets) -> list[Pitch]:
        request = QueryRequest(
            instruction=turn.instruction,
            profile=turn.me.profile,
            facets=wording.tastes(facets),
            candidates=tuple(pitch.card for pitch in finalists),
        )
        query = Query(text=shorten((await turn.ask(request)).text, 300))
        replies = await turn.enquire([pitch.sender for pitch in finalists], query)
        said = {m.sender: m.payload.text for m in replies if isinstance(m.payload, Answer)}
        return [
            pitch.model_copy(update={"text": f"{pitch.text} {said.get(pitch.sender, '')}".strip()})
            for pitch in finalists
        ]
