"""Turns what an agent was sent into what its mind may read, and back."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from pydantic import TypeAdapter

from harp.graph.history import ratings_in
from harp.protocols import (
    Address,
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
from harp.protocols.columns import Gated, Statement

SHORTEST_OPENING, LONGEST_OPENING = 60, 200
LONGEST_PHRASE = 80

_SENTENCE_END = re.compile(r"(?<=[.!?])\s")
_NEIGHBOURS = TypeAdapter(tuple[Neighbour, ...]).validate_python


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


def label_neighbours(kept: Sequence[Kept]) -> dict[str, Address]:
    senders = Gated.of(kept).offers.senders
    return dict(zip(_labels(len(senders)), senders, strict=True))


def own_ratings(turn: Turn, kept: Sequence[Kept]) -> list[float | None]:
    """What the user gave each neighbour that is one of its items."""
    return list(map(ratings_in(turn.me.history).get, Gated.of(kept).offers.senders))


def neighbours(turn: Turn, kept: Sequence[Kept]) -> tuple[Neighbour, ...]:
    if not kept:
        return ()
    if (gated := Gated.of(kept)).worded is None:
        columns = _labels(len(kept)), gated.offers.said, gated.scores, own_ratings(turn, gated)
        gated.worded = _NEIGHBOURS([_neighbour(*each) for each in zip(*columns, strict=True)])
    return gated.worded


def _neighbour(
    label: str, said: Statement, score: float, rating: float | None
) -> dict[str, object]:
    about = said.description
    return {
        "label": label,
        "kind": "item" if said.sender.startswith("item:") else "user",
        "weight": round(score, 2),
        "card": about.card,
        "topics": about.topics,
        "text": about.text,
        "memory": said.memory,
        "user_rating": rating,
        "disliked": is_low(rating),
    }


@lru_cache(maxsize=256)
def _labels(count: int) -> tuple[str, ...]:
    return tuple(f"N{position}" for position in range(1, count + 1))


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
