"""Facets: the phrases that the kept neighbours have most in common."""

import statistics
from collections import defaultdict
from collections.abc import Iterator

from harp.agents.minds.embedded.terms import era_phrase, stems, strongest
from harp.graph.text.phrases import terms
from harp.protocols import FacetsReply, FacetsRequest, FoundFacet, Neighbour, SupportEdge

USER_VOICE = 0.3
"""What a neighbouring user's topic counts for, against one of the user's own items."""
MEMORY_VOICE = 0.25
OWN_MEMORY = 0.5
TITLE_WORD = 0.6
MOST_SUPPORTERS = 6


def find_facets(request: FacetsRequest) -> FacetsReply:
    heard: defaultdict[str, float] = defaultdict(float)
    voices: defaultdict[str, list[str]] = defaultdict(list)
    for neighbour in request.neighbours:
        for phrase, voice in _phrases(neighbour):
            heard[phrase] += voice * neighbour.weight
            voices[phrase].append(neighbour.label)

    memories = [(OWN_MEMORY, stems(request.memory))]
    memories += [(MEMORY_VOICE * n.weight, stems(n.memory)) for n in request.neighbours if n.memory]
    for phrase in strongest(heard, 4 * request.count):
        if whole := terms(phrase).keys():
            heard[phrase] += sum(weight for weight, said in memories if whole <= said)
    if not heard:
        heard.update((word, OWN_MEMORY) for note in request.memory for word in terms(note).values())

    era = _era(request.neighbours)
    chosen = strongest(heard, request.count - len(era))
    facets = [
        FoundFacet(
            text=phrase,
            confidence=round(heard[phrase] / heard[chosen[0]], 2),
            supporters=tuple(voices[phrase][:MOST_SUPPORTERS]),
        )
        for phrase in chosen
    ]
    backed = [label for phrase in chosen for label in voices[phrase]]
    support = [
        SupportEdge(neighbour=n.label, weight=round(backed.count(n.label) / len(chosen), 2))
        for n in request.neighbours
        if n.label in backed
    ]
    return FacetsReply(facets=(*facets, *era), support=tuple(support[:16]))


def _phrases(neighbour: Neighbour) -> Iterator[tuple[str, float]]:
    voice = 1.0 if neighbour.kind == "item" else USER_VOICE
    said = dict.fromkeys(neighbour.topics, voice)
    if card := neighbour.card:
        said |= dict.fromkeys(terms(card.title).values(), voice * TITLE_WORD)
        said |= dict.fromkeys(filter(None, (*card.categories, card.city.lower())), voice)
    elif not said:
        said = dict.fromkeys(terms(neighbour.text).values(), voice * TITLE_WORD)
    yield from said.items()


def _era(neighbours: tuple[Neighbour, ...]) -> list[FoundFacet]:
    """The period of the user's items, held more firmly the closer together they are."""
    years = {n.label: n.card.year for n in neighbours if n.card and n.card.year}
    if not years:
        return []
    middle = statistics.median_high(years.values())
    spread = statistics.median(abs(year - middle) for year in years.values())
    nearest = sorted(years, key=lambda label: abs(years[label] - middle))
    confidence = round(1 / (1 + spread / 5), 2)
    supporters = tuple(nearest[:MOST_SUPPORTERS])
    return [FoundFacet(text=era_phrase(middle), confidence=confidence, supporters=supporters)]
