"""Writing notes after a warm-up case, and summing them up."""

from collections import Counter

from harp.agents.minds.embedded.terms import card_stems, era_in, share_in, stems
from harp.graph.text.phrases import terms
from harp.protocols import (
    NeighbourNote,
    RememberReply,
    RememberRequest,
    SummariseReply,
    SummariseRequest,
)

DISLIKED_BELOW = 2.5
_DISLIKED = "Disliked"


def remember(request: RememberRequest) -> RememberReply:
    target = request.target
    topics = target.categories[:4] or tuple(terms(target.title).values())[:4]
    what = f"{target.title} ({', '.join(topics)})" if topics else target.title
    liked = request.rating is None or request.rating >= DISLIKED_BELOW
    tastes = [facet.text for facet in request.facets if era_in(facet.text) is None][:3]

    user_note = f"{'Chose' if liked else _DISLIKED} {what}."
    item_note = f"{'Chosen' if liked else _DISLIKED} by someone" + (
        f" who likes {', '.join(tastes)}." if tastes else "."
    )
    # News goes only to neighbours who have something in common with it.
    about, notes = stems(topics), []
    for neighbour in request.neighbours if liked else ():
        own = card_stems(neighbour.card) if neighbour.card else set()
        if about & (own | stems((*neighbour.topics, neighbour.text, *neighbour.memory))):
            opening = "Someone who chose this" if neighbour.kind == "item" else "A similar user"
            note = f"{opening} went on to {what}."
            kept = _before(request, note, neighbour.memory)
            notes.append(NeighbourNote(neighbour=neighbour.label, note=kept))
    expected = stems(tastes)
    return RememberReply(
        user_note=_before(request, user_note, request.memory),
        item_note=_before(request, item_note, request.item_memory),
        neighbour_notes=tuple(notes[: request.most_neighbours]),
        new_interests=tuple(t for t in topics if liked and not share_in(t, expected))[:2],
    )


def _before(request: RememberRequest, note: str, memory: tuple[str, ...]) -> str:
    """A rewrite puts the news first, so that the oldest part is what a length limit cuts."""
    return " ".join((note, *reversed(memory))) if request.rewrite else note


def summarise(request: SummariseRequest) -> SummariseReply:
    liked: Counter[str] = Counter()
    disliked: Counter[str] = Counter()
    for note in request.memory:
        tally = disliked if note.startswith(_DISLIKED) else liked
        tally.update(terms(note.removeprefix(_DISLIKED)).values())
    likes = tuple(word for word, _ in liked.most_common(3))
    return SummariseReply(
        likes=likes,
        dislikes=tuple(word for word, _ in disliked.most_common() if word not in liked)[:1],
        style=f"leans to {likes[0]}" if likes else "",
    )
