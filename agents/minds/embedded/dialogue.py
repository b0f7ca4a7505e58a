"""A user's questions, to its person and to its candidates, and an item's answer."""

import re

from harp.agents.minds.embedded.terms import era_in, stems
from harp.graph.text.phrases import terms, wishes
from harp.protocols import (
    AnswerRequest,
    QueryRequest,
    QuestionReply,
    QuestionRequest,
    Topic,
    Utterance,
)
from harp.protocols.base import shorten

MOST_ASKED = 5
WANTED_AGAIN = 0.5
"""The least chance that it gives a person's wanting again what it once asked for."""
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


def question(request: QuestionRequest) -> QuestionReply:
    """It asks what should rule out most candidates, unless a slate would do more."""
    earlier = request.profile.asked_for if request.profile else ()

    def ruled_out(topic: Topic) -> float:
        chance = max(topic.share, WANTED_AGAIN) if topic.attribute in earlier else topic.share
        return chance * (1 - topic.share) + (1 - chance) * topic.share

    best = max(request.topics, key=ruled_out)
    # A question takes a turn. On average, the wish is found halfway through the slates.
    slates_needed = request.candidates / request.slate
    if ruled_out(best) * slates_needed < 2 or request.turns_left <= 2:
        return QuestionReply(topic=0, question="")
    if best.attribute in earlier:
        return QuestionReply(topic=best.number, question=f"Is it {best.attribute} again?")
    return QuestionReply(topic=best.number, question=f"Would you like {best.attribute}?")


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
