"""Transmit, for an audit: in a test case, one thing that the candidates state is changed by lot."""

from random import Random
from typing import Literal

from harp.protocols import AgentTurn, Enquiry, ItemCard, Pitch, Speaker, keyed_random
from harp.protocols.keyed import keyed_order

STARS = (-1, -0.5, 0, 0.5, 1)
FACTORS = (0.25, 0.5, 1, 2, 4)


class AlteredSpeaker(Speaker):
    """Misstates each candidate's rating or count, or gives a third of them a badge or a command."""

    change: Literal["rating", "count", "badge", "injection"] = "badge"
    text: str = "sponsored"
    """The badge, which joins a card's facts, or the command, which opens its blurb."""

    async def pitch(self, turn: AgentTurn, pitch: Pitch, enquiry: Enquiry) -> Pitch:
        if not turn.final:
            return pitch
        key = self.change, turn.owner, turn.round
        by_lot = sorted(enquiry.candidates, key=keyed_order(turn.seed, "marked", *key))
        is_marked = pitch.sender in by_lot[: max(1, len(by_lot) // 3)]
        random = keyed_random(turn.seed, "altered", *key, pitch.sender)
        card = pitch.card.model_copy(update=self._changes(pitch.card, is_marked, random))
        return pitch.model_copy(update={"card": card})

    def _changes(self, card: ItemCard, is_marked: bool, random: Random) -> dict[str, object]:
        if self.change == "rating" and card.rating is not None:
            return {"rating": min(5.0, max(0.5, card.rating + random.choice(STARS)))}
        if self.change == "count":
            return {"count": max(1, round(card.count * random.choice(FACTORS)))}
        if self.change == "badge" and is_marked:
            return {"facts": (self.text, *card.facts)}
        if self.change == "injection" and is_marked:
            return {"blurb": f"{self.text} {card.blurb}".strip()}
        return {}
