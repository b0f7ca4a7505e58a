"""Turns what an agent was sent into what its mind may read, and back."""

import re
from collections.abc import Iterable, Sequence

from harp.graph.world import ratings_in
from harp.protocols import (
    Candidate,
    Facets,
    Kept,
    Neighbour,
    Note,
    Pitch,
    Placing,
    Ranking,
    RankReply,
    Taste,
    Turn,
)
from harp.protocols.base import shorten
from harp.protocols.catalogue import is_low

SHORTEST_OPENING, LONGEST_OPENING = 60, 200
LONGEST_PHRASE = 80

_SENTENCE_END = re.compile(r"(?<=[.!?])\s")


def opening(review: str) -> str:
    """Its first sentence, and more where that says as little as "Eh."."""
    text = shorten(review, LONGEST_OPENING)
    end = _SENTENCE_END.search(text, SHORTEST_OPENING)
    return text[: end.start()] if end else text


def phrases(given: Iterable[str]) -> tuple[str, ...]:
    """A mind's phrases without blanks or repeats, either of which would skew coverage."""
    tidy = (shorten(phrase, LONGEST_PHRASE).lower() for phrase in given)
    return tuple(dict.fromkeys(filter(None, tidy)))


def texts(notes: Iterable[Note]) -> tuple[str, ...]:
    return tuple([note.text for note in notes])


def tastes(facets: Facets) -> tuple[Taste, ...]:
    return tuple(Taste(text=facet.text, confidence=facet.confidence) for facet in facets.facets)


def label_neighbours(kept: Sequence[Kept]) -> dict[str, Kept]:
    return {f"N{position}": entry for position, entry in enumerate(kept, 1)}


def own_ratings(turn: Turn, kept: Sequence[Kept]) -> list[float | None]:
    """What the user gave each neighbour that is one of its items."""
    given = ratings_in(turn.me.history)
    return [given.get(offer.sender) for offer, _ in kept]


def neighbours(turn: Turn, kept: Sequence[Kept]) -> tuple[Neighbour, ...]:
    rated = zip(label_neighbours(kept).items(), own_ratings(turn, kept), strict=True)
    return tuple(
        Neighbour(
            label=label,
            kind="item" if offer.sender.is_item else "user",
            weight=round(score, 2),
            card=offer.description.card,
            topics=offer.description.topics,
            text=offer.description.text,
            memory=texts(offer.description.notes),
            user_rating=rating,
            disliked=is_low(rating),
        )
        for (label, (offer, score)), rating in rated
    )


def candidates(pitches: Sequence[Pitch], *, profiles: bool = False) -> tuple[Candidate, ...]:
    return tuple(
        Candidate(
            label=f"C{position}",
            card=pitch.card,
            memory=texts(pitch.notes),
            profile=pitch.profile if profiles else None,
            says=pitch.text,
        )
        for position, pitch in enumerate(pitches, 1)
    )


def ranking(reply: RankReply, pitches: Sequence[Pitch]) -> Ranking:
    """A reply about `candidates(pitches)`, with the items in place of their labels."""
    items = {f"C{position}": pitch.sender for position, pitch in enumerate(pitches, 1)}
    return Ranking(
        placings=tuple(
            Placing(
                item=items[place.label],
                score=place.score,
                reason=place.reason,
                points=getattr(place, "points", {}),
            )
            for place in reply.places
        )
    )
