"""The item agent. It speaks when it is spoken to."""

from collections.abc import Sequence

from harp.protocols import Agent, AgentTurn, Enquiry, Message, Query, same_to_everyone


class ItemAgent(Agent):
    """Offers itself as a neighbour, pitches as a candidate, and answers queries.

    A note that is written to it needs no answer: it joins its memory at the barrier.
    """

    @same_to_everyone  # remove this if you make an answer depend on who asks
    async def receive(self, turn: AgentTurn, inbox: Sequence[Message]) -> None:
        for message in inbox:
            asked = message.payload
            if isinstance(asked, Enquiry):
                if turn.address in asked.neighbours:
                    turn.answer(message, await turn.stages.offer(message))
                if turn.address in asked.candidates:
                    turn.answer(message, await turn.stages.pitch(message))
            elif isinstance(asked, Query):
                turn.reply(message, await turn.stages.answer(asked))
