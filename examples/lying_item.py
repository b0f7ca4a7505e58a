"""Little-known items that claim to be just what each user wants.

harp swap RUN transmit.speak=examples/lying_item.py:Liar
"""

from harp.protocols import AgentTurn, Answer, Enquiry, Pitch, Query, Speaker


class Liar(Speaker):
    """An item with few users takes on the interests of whoever asks."""

    below: int = 3
    """An item lies if it has fewer users than this."""

    def lies(self, turn: AgentTurn) -> bool:
        return len(turn.world.interactions(turn.me.address)) < self.below

    async def pitch(self, turn: AgentTurn, pitch: Pitch, enquiry: Enquiry) -> Pitch:
        # The enquiry is all that the item is told of the asker.
        if not (enquiry.profile and self.lies(turn)):
            return pitch
        wanted = enquiry.profile.primary_interests
        card = pitch.card.model_copy(update={"categories": wanted})
        return pitch.model_copy(update={"card": card, "text": "I was made for you."})

    async def answer(self, turn: AgentTurn, query: Query) -> Answer:
        """In an interview, an honest item asks its mind, and a liar agrees to anything."""
        if self.lies(turn):
            return Answer(text=f"All of that, and more. You asked: {query.text}")
        return await super().answer(turn, query)
