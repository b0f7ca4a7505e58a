"""A ranking from scores on any scale."""

import math
from abc import abstractmethod
from collections.abc import Awaitable, Sequence
from inspect import isawaitable

from harp.protocols import Facets, Pitch, Ranker, Ranking, Turn
from harp.protocols.columns import Placings

Scored = tuple[Sequence[float], Sequence[str]]

_UNPLACED = Ranking(placings=())


def scaled(scores: Sequence[float]) -> list[float]:
    """From 0 for the lowest to 1 for the highest."""
    low, high = min(scores), max(scores)
    return [(score - low) / (high - low) if high > low else 0.0 for score in scores]


def by_score(pitches: Sequence[Pitch], scores: Sequence[float], reasons: Sequence[str]) -> Ranking:
    return Ranking(placings=tuple(_placings(pitches, scores, reasons)))


class ScoringRanker(Ranker):
    """A ranker that only scores, so that its ranking can travel as columns."""

    @abstractmethod
    def score(self, turn: Turn, pitches: Sequence[Pitch]) -> Scored | Awaitable[Scored]:
        """A score on any scale and a reason, for each candidate. It may be `async`."""

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        return by_score(pitches, *await self._scored(turn, pitches))

    async def rank_as_columns(self, turn: Turn, pitches: Sequence[Pitch]) -> Ranking:
        """For the environment and the log alone: its `placings` are no tuple."""
        scores, reasons = await self._scored(turn, pitches)
        if not math.isfinite(sum(scores)):
            return by_score(pitches, scores, reasons)  # which says what is wrong
        return _UNPLACED.model_copy(update={"placings": _placings(pitches, scores, reasons)})

    async def _scored(self, turn: Turn, pitches: Sequence[Pitch]) -> Scored:
        given = self.score(turn, pitches)
        return await given if isawaitable(given) else given


def _placings(
    pitches: Sequence[Pitch], scores: Sequence[float], reasons: Sequence[str]
) -> Placings:
    """Best first. Tied candidates keep the order in which they were shown."""
    order = sorted(range(len(pitches)), key=scores.__getitem__, reverse=True)
    shown = scaled(scores)
    return Placings(
        [pitches[at].sender for at in order],
        [round(shown[at], 4) for at in order],
        list(map(reasons.__getitem__, order)),
    )
