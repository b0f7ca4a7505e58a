"""A user's question to its candidates, and an item's answer."""

import re

from harp.agents.minds.embedded.terms import era_in, stems
from harp.graph.text.phrases import terms, wishes
from harp.protocols import AnswerRequest, QueryRequest, Utterance
from harp.protocols.base import shorten

MOST_ASKED = 5
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


def query(request: QueryRequest) -> Utterance:
    """It asks after its request, its interests, and failing those its facets."""
    interests = request.profile.interests if request.profile else ()
    facets = (facet.text for facet in request.facets if era_in(facet.text) is None)
    wanted = dict.fromkeys((*terms(wishes(request.instruction)[0]).values(), *interests, *facets))
    listed = ", ".join(list(wanted)[:MOST_ASKED])
    return Utterance(text=f"What do you have for me: {listed}?" if listed else "What are you like?")


def answer(request: AnswerRequest) -> Utterance:
    """It names what it has of what was asked, and quotes its source. A denial is no evidence."""
    asked, card = terms(request.question), request.card
    sources = [("My listing says", "; ".join((card.title, *card.categories, *card.facts)))]
    sources += [("My listing says", each) for each in _SENTENCE_END.split(request.description)]
    sources += [("A review says", s) for each in request.reviews for s in _SENTENCE_END.split(each)]
    sources += [("I was told", each) for each in request.memory]
    met = [asked.keys() & stems([wishes(text)[0]]) for _, text in sources]
    if not any(met):
        return Utterance(text="Nothing that I know of.")
    origin, text = sources[max(range(len(met)), key=lambda at: len(met[at]))]
    found = ", ".join(word for stem, word in asked.items() if any(stem in each for each in met))
    return Utterance(text=f"Yes: {found}. {origin}: “{shorten(text, 160)}”")
