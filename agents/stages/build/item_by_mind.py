"""Build, for items, by the mind instead of by rule."""

from collections import Counter
from typing import ClassVar

from pydantic import Field, NonNegativeInt

from harp.agents.minds.embedded import EmbeddedMind
from harp.agents.stages import wording
from harp.agents.stages.build.item import RuleProfile
from harp.graph.text.phrases import terms
from harp.protocols import Asker, Channel, Dossier, Found, Frozen, ItemCard, ItemProfile, Request
from harp.protocols.base import shorten

LONGEST_REVIEW = 300
MOST_SERVED = 8
MOST_OTHERS = 4


class Portrait(Frozen):
    serves: tuple[str, ...] = Field(max_length=MOST_SERVED)
    context: tuple[str, ...] = Field(max_length=MOST_OTHERS)
    audience: tuple[str, ...] = Field(max_length=MOST_OTHERS)


class PortrayRequest(Request[Portrait]):
    max_tokens: ClassVar[int] = 400

    card: ItemCard
    reviews: tuple[str, ...] = ()


class ModelProfile(RuleProfile):
    """Has the mind write the phrases, at one call for each item met. Quality is still by rule."""

    reviews: NonNegativeInt = 5
    """How many of the item's known reviews are shown."""

    async def build(self, dossier: Dossier, mind: Asker) -> ItemProfile:
        # Without the counts, a portrait that is paid for serves other seeds and splits too.
        card = dossier.card.model_copy(update={"count": 0, "rating": None})
        reviews = sorted(dossier.reviews, key=lambda review: (-len(review), review))[: self.reviews]
        shown = tuple(shorten(review, LONGEST_REVIEW) for review in reviews)
        reply = await mind.ask(PortrayRequest(card=card, reviews=shown))
        written: dict[Channel, tuple[str, ...]] = {
            "preference": reply.serves,
            "context": reply.context,
            "audience": reply.audience,
        }
        return self.assemble(
            dossier,
            (
                Found(channel, phrase, "the mind")
                for channel, phrases in written.items()
                for phrase in wording.phrases(phrases)
            ),
        )


@EmbeddedMind.answers(PortrayRequest)
def _portray(request: PortrayRequest) -> Portrait:
    """The categories, then the words that its blurb and reviews keep using."""
    card = request.card
    texts = (card.blurb, *request.reviews)
    used = Counter(word for text in texts for word in terms(text).values())
    serves = dict.fromkeys(
        (*card.categories, *(w for w, n in used.most_common(MOST_SERVED) if n > 1))
    )
    return Portrait(
        serves=tuple(serves)[:MOST_SERVED],
        context=tuple(filter(None, (card.city, *card.facts)))[:MOST_OTHERS],
        audience=card.audience[:MOST_OTHERS],
    )
