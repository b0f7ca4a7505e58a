"""Turns what an agent was sent into what its mind may read, and back."""

import re
from collections.abc import Iterable, Sequence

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
)
from harp.protocols.base import shorten

LONGEST_SENTENCE = 200
LONGEST_PHRASE = 80

_SENTENCE_END = re.compile(r"(?<=[.!?])\s")


def first_sentence(text: str) -> str:
    return _SENTENCE_END.split(shorten(text, LONGEST_SENTENCE), maxsplit=1)[0]


def phrases(given: Iterable[str]) -> tuple[str, ...]:
    """A mind's phrases without blanks or repeats, either of which would skew coverage."""
    tidy = (shorten(phrase, LONGEST_PHRASE).lower() for phrase in given)
    return tuple(dict.fromkeys(filter(None, tidy)))


def texts(notes: Iterable[Note]) -> tuple[str, ...]:
    return tuple(note.text for note in notes)


def tastes(facets: Facets) -> tuple[Taste, ...]:
    return tuple(Taste(text=facet.text, confidence=facet.confidence) for facet in facets.facets)


def label_neighbours(kept: Sequence[Kept]) -> dict[str, Kept]:
    return {f"N{position}": entry for position, entry in enumerate(kept, 1)}


def neighbours(kept: Sequence[Kept]) -> tuple[Neighbour, ...]:
    return tuple(
        Neighbour(
            label=label,
            kind="item" if offer.sender.is_item else "user",
            weight=round(score, 2),
            card=offer.description.card,
            topics=offer.description.topics,
            text=offer.description.text,
            memory=texts(offer.description.notes),
        )
        for label, (offer, score) in label_neighbours(kept).items()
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
            Placing(item=items[place.label], score=place.score, reason=place.reason)
            for place in reply.places
        )
    )
