"""Writing notes after a warm-up case, and summing them up."""

from collections import Counter

from harp.agents.minds.embedded.terms import DISLIKED, era_in, share_in, stems, topics_in
from harp.graph.text.phrases import terms
from harp.protocols import (
    NeighbourNote,
    RememberReply,
    RememberRequest,
    SummariseReply,
    SummariseRequest,
)
from harp.protocols.catalogue import is_low


def remember(request: RememberRequest) -> RememberReply:
    target = request.target
    topics, liked = target.categories[:4], not is_low(request.rating)
    what = f"{target.title} [{'; '.join(topics)}]" if topics else target.title
    tastes = [facet.text for facet in request.facets if era_in(facet.text) is None][:3]

    user_note = f"{'Chose' if liked else DISLIKED} {what}."
    item_note = f"{'Chosen' if liked else DISLIKED} by someone" + (
        f" who likes {', '.join(tastes)}." if tastes else "."
    )
    # News goes only to neighbours who have something in common with it.
    about = stems(topics or [target.title])
    notes: list[NeighbourNote] = []
    for neighbour in request.neighbours if liked else ():
        if len(notes) == request.most_neighbours:
            break
        own = (card.title, *card.categories) if (card := neighbour.card) else ()
        said = (*own, *neighbour.topics, neighbour.text, *neighbour.memory)
        if not neighbour.disliked and not all(map(about.isdisjoint, map(terms, said))):
            opening = "Someone who chose this" if neighbour.kind == "item" else "A similar user"
            note = f"{opening} went on to {what}."
            kept = _before(request, note, neighbour.memory)
            notes.append(NeighbourNote(neighbour=neighbour.label, note=kept))
    news = topics if liked and request.with_interests else ()
    return RememberReply(
        user_note=_before(request, user_note, request.memory),
        item_note=_before(request, item_note, request.item_memory),
        neighbour_notes=tuple(notes),
        new_interests=tuple(t for t in news if not share_in(t, stems(tastes)))[:2],
    )


def _before(request: RememberRequest, note: str, memory: tuple[str, ...]) -> str:
    """A rewrite puts the news first, so that the oldest part is what a length limit cuts."""
    return " ".join((note, *reversed(memory))) if request.rewrite else note


def summarise(request: SummariseRequest) -> SummariseReply:
    liked: Counter[str] = Counter()
    disliked: Counter[str] = Counter()
    for note in request.memory:
        tally = disliked if note.startswith(DISLIKED) else liked
        tally.update(topics_in(note))
    likes = tuple(word for word, _ in liked.most_common(3))
    return SummariseReply(
        likes=likes,
        dislikes=tuple(word for word, _ in disliked.most_common() if word not in liked)[:1],
        style=f"leans to {likes[0]}" if likes else "",
    )
