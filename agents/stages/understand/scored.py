"""A ranking from scores on any scale."""

from collections.abc import Sequence

from harp.protocols import Pitch, Placing, Ranking


def scaled(scores: Sequence[float]) -> list[float]:
    """From 0 for the lowest to 1 for the highest."""
    low, high = min(scores), max(scores)
    return [(score - low) / (high - low) if high > low else 0.0 for score in scores]


def by_score(pitches: Sequence[Pitch], scores: Sequence[float], reasons: Sequence[str]) -> Ranking:
    """Best first. Tied candidates keep the order in which they were shown."""
    shown = scaled(scores)
    return Ranking(
        placings=tuple(
            Placing(item=pitches[at].sender, score=round(shown[at], 4), reason=reasons[at])
            for at in sorted(range(len(pitches)), key=lambda at: -scores[at])
        )
    )
