"""A ranking from scores on any scale."""

import math
from collections.abc import Sequence

from harp.protocols import Pitch, Pitches, Ranking
from harp.protocols.columns import Placings

_UNPLACED = Ranking(placings=())


def scaled(scores: Sequence[float]) -> list[float]:
    """From 0 for the lowest to 1 for the highest."""
    low, high = min(scores), max(scores)
    if high == low:
        return [0.0] * len(scores)
    return [(score - low) / (high - low) for score in scores]


def by_score(pitches: Sequence[Pitch], scores: Sequence[float], reasons: Sequence[str]) -> Ranking:
    """Best first, given a score on any scale and a reason for each. Ties keep their order."""
    items, scores = Pitches.of(pitches).senders, list(map(float, scores))
    if not len(items) == len(scores) == len(reasons):
        raise ValueError("by_score needs one score and one reason for each pitch")
    if not math.isfinite(sum(scores)):
        raise ValueError("a score is not a finite number")
    order, shown = sorted(range(len(items)), key=scores.__getitem__, reverse=True), scaled(scores)
    placings = Placings(
        [items[at] for at in order],
        [round(shown[at], 4) for at in order],
        [str(reasons[at]) for at in order],
    )
    return _UNPLACED.model_copy(update={"placings": placings})
