"""Facets: the phrases that the kept neighbours have most in common."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Collection

from harp.agents.minds.embedded.terms import DISLIKED, era_phrase, praise, strongest, topics_in
from harp.graph.text.phrases import terms
from harp.protocols import FacetsReply, FacetsRequest, FoundFacet, Neighbour, SupportEdge

USER_VOICE = 0.3
"""What a neighbouring user's topic counts for, against one of the user's own items."""
MEMORY_VOICE = 0.25
OWN_MEMORY = 0.5
FREE_TEXT = 0.6
"""A word from a neighbour that has no card and no topics to go by."""
AGAINST = 0.25
"""What a disliked item takes from a topic that the user's other items speak for."""
MOST_SUPPORTERS = 6


def find_facets(request: FacetsRequest) -> FacetsReply:
    heard: defaultdict[str, float] = defaultdict(float)
    voices: defaultdict[str, list[str]] = defaultdict(list)
    against: defaultdict[str, float] = defaultdict(float)
    own: set[str] = set()
    for neighbour in request.neighbours:
        (said, voice), label, weight = _phrases(neighbour), neighbour.label, neighbour.weight
        if neighbour.disliked:
            for phrase in said:
                against[phrase] += AGAINST * weight
            continue
        own.update(said if neighbour.kind == "item" else ())
        loudness = voice * weight
        for phrase in said:
            heard[phrase] += loudness
            voices[phrase].append(label)
    for phrase, weight in against.items():
        # Other users' liking does not outvote this one's dislike.
        heard[phrase] = heard[phrase] - weight if phrase in own else 0

    memories = [(OWN_MEMORY, praise(request.memory))] if request.memory else []
    memories += [
        (MEMORY_VOICE * n.weight, praise(n.memory)) for n in request.neighbours if n.memory
    ]
    for phrase in strongest(heard, 4 * request.count) if memories else ():
        if whole := terms(phrase).keys():
            heard[phrase] += sum([weight for weight, said in memories if whole <= said])
    if not heard:
        liked = (note for note in request.memory if not note.startswith(DISLIKED))
        heard.update((topic, OWN_MEMORY) for note in liked for topic in topics_in(note))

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
    if not request.with_support:
        return FacetsReply(facets=(*facets, *era))
    backed = Counter(label for phrase in chosen for label in voices[phrase])
    support = [
        SupportEdge(neighbour=n.label, weight=round(backed[n.label] / len(chosen), 2))
        for n in request.neighbours
        if n.label in backed
    ]
    return FacetsReply(facets=(*facets, *era), support=tuple(support[:16]))


def _phrases(neighbour: Neighbour) -> tuple[Collection[str], float]:
    """What it speaks for, and how loudly. A title is a name, so its words are no tastes."""
    voice = 1.0 if neighbour.kind == "item" else USER_VOICE
    if card := neighbour.card:
        city = [card.city.lower()] if card.city and not neighbour.disliked else []
        return dict.fromkeys((*neighbour.topics, *card.categories, *city)), voice
    if neighbour.topics:
        return dict.fromkeys(neighbour.topics), voice
    return terms(neighbour.text).values(), voice * FREE_TEXT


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
