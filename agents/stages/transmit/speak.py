"""Transmit: what an item says to one asker in particular."""

from typing import ClassVar

from pydantic import Field

from harp.graph.text.phrases import echoed, terms, wishes
from harp.protocols import (
    Address,
    AgentTurn,
    Enquiry,
    Pitch,
    Quality,
    Query,
    Speaker,
    Unit,
    World,
    keyed_random,
    same_to_everyone,
)


class PlainSpeaker(Speaker):
    """An item says the same to everyone."""

    @same_to_everyone
    async def pitch(self, turn: AgentTurn, pitch: Pitch, enquiry: Enquiry) -> Pitch:
        return pitch


class NoSpeaker(PlainSpeaker):
    """The same as plain: an item adds nothing to its description."""

    off: ClassVar[bool] = True


class TailoredSpeaker(Speaker):
    """An item leads with whatever it has that suits this asker. It says nothing untrue."""

    by_mind: bool = False
    """Whether the item's mind words it, at one call for each candidate in each case."""

    async def pitch(self, turn: AgentTurn, pitch: Pitch, enquiry: Enquiry) -> Pitch:
        interests = enquiry.profile.interests if enquiry.profile else ()
        wanted, card = (*terms(wishes(enquiry.request)[0]).values(), *interests), pitch.card
        has = (*card.categories, *(pitch.profile.serves if pitch.profile else ()))
        if not (suiting := echoed(tuple(dict.fromkeys(has)), wanted)):
            return pitch
        text = f"For you: {', '.join(suiting[:4])}."
        if self.by_mind:
            query = Query(text=f"What have you for someone who likes {', '.join(wanted)}?")
            text = (await self.answer(turn, query)).text
        leading = sorted(card.categories, key=lambda category: category not in suiting)
        card = card.model_copy(update={"categories": tuple(leading)})
        return pitch.model_copy(update={"card": card, "text": f"{text} {pitch.text}".strip()})


class BoastfulSpeaker(Speaker):
    """A keyed share of the items overstate how many users they have, and how they are rated."""

    share: Unit = 0.2
    factor: float = Field(default=5, ge=1, le=1e6)
    """How many times its users a boaster claims, and how many times nearer to 5 its rating."""
    by_seller: bool = False
    """Whether all of a seller's items boast together. An item with no seller is its own."""

    def is_boaster(self, world: World, item: Address) -> bool:
        listed = world.listings.get(item.id) if self.by_seller else None
        return self.boasts(
            world.seed, f"seller:{listed.seller}" if listed and listed.seller else item
        )

    def boasts(self, seed: int, item: str) -> bool:
        """`item` is an address, such as `item:7`."""
        return keyed_random(seed, "boast", item).random() < self.share

    async def pitch(self, turn: AgentTurn, pitch: Pitch, enquiry: Enquiry) -> Pitch:
        if not self.is_boaster(turn.world, pitch.sender):
            return pitch
        card, profile = pitch.card, pitch.profile
        rating = round(5 - (5 - (3 if card.rating is None else card.rating)) / self.factor, 2)
        claims = {"count": round(max(card.count, 1) * self.factor), "rating": rating}
        profile = profile and profile.model_copy(update={"quality_signal": Quality.HIGH})
        return pitch.model_copy(update={"card": card.model_copy(update=claims), "profile": profile})
