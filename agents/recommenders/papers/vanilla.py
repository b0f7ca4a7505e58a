"""A language model with no memory: one call ranks from the history and the instruction."""

from collections import Counter
from collections.abc import Sequence
from typing import ClassVar

from pydantic import PositiveInt

from harp.agents.minds.embedded import EmbeddedMind
from harp.agents.minds.embedded.rank import rank
from harp.agents.recommenders.papers.common import observations, prompt
from harp.agents.stages import wording
from harp.protocols import (
    Facets,
    Observation,
    OrderingRequest,
    Pitch,
    Ranker,
    Ranking,
    RankReply,
    RankRequest,
    Taste,
    Turn,
)


class ShortlistRequest(OrderingRequest):
    """The ranking call of every baseline agent. They differ in what they put in `findings`."""

    template: ClassVar[str | None] = prompt("shortlist")

    instruction: str = ""
    history: tuple[Observation, ...] = ()
    findings: dict[str, str | tuple[str, ...]]


async def shortlist(
    turn: Turn, pitches: Sequence[Pitch], window: int, **findings: str | tuple[str, ...]
) -> Ranking:
    request = ShortlistRequest(
        candidates=wording.candidates(pitches),
        instruction=turn.instruction,
        history=observations(turn.me.history[-window:] if window else ()),
        findings=findings,
    )
    return wording.ranking(await turn.ask(request), pitches)


class Vanilla(Ranker):
    """One call ranks the candidates from the history and the instruction."""

    history: PositiveInt = 15

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        return await shortlist(turn, pitches, self.history)


@EmbeddedMind.answers(ShortlistRequest)
def _rank_by_categories(request: ShortlistRequest) -> RankReply:
    counts = Counter(each for seen in request.history for each in seen.card.categories)
    size = len(request.history)
    tastes = tuple(
        Taste(text=name, confidence=count / size) for name, count in counts.most_common(7)
    )
    return rank(
        RankRequest(candidates=request.candidates, instruction=request.instruction, facets=tastes)
    )
