"""The environment's end of a turn."""

from harp.agents.delivery import narrowing
from harp.agents.delivery.conversation import Conversation, Exchange
from harp.agents.delivery.mailbox import Mailbox
from harp.agents.delivery.turn import deliver
from harp.protocols import (
    ENVIRONMENT,
    Address,
    CallRef,
    Case,
    Cue,
    Payload,
    Ranking,
    Sync,
    Transmit,
)


class Host:
    """Each method sends the owner a message, and returns when all that follows from it is over."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.mailbox = Mailbox(conversation, ENVIRONMENT, Exchange())

    async def put(self, case: Case) -> Ranking | None:
        """A step of the turn. `None` if the user gave no ranking."""
        conversation = self.conversation
        causes = [message.id for message in conversation.sent[-1:]]
        conversation.begin_step(case)
        self.mailbox.send(Transmit, case, [conversation.owner], causes)
        await self._deliver()
        return conversation.step.ranking

    async def tell(self, payload: Payload) -> None:
        """What came of the ranking."""
        conversation = self.conversation
        latest = [message.id for message in conversation.sent[-1:]]
        causes = [conversation.step.ranking_id] if conversation.step.ranking else latest
        conversation.step.told = payload
        narrowing.note(conversation, self.mailbox.send(Sync, payload, [conversation.owner], causes))
        await self._deliver()

    async def say(self, payload: Payload, calls: list[CallRef]) -> None:
        """In the name of the owner's person, with the model calls that led to it."""
        conversation = self.conversation
        person = Mailbox(conversation, Address.person(conversation.owner.id), self.mailbox.exchange)
        person.calls = calls
        latest = [message.id for message in conversation.sent[-1:]]
        narrowing.note(conversation, person.send(Transmit, payload, [conversation.owner], latest))
        await self._deliver()

    async def cue(self, cue: Cue) -> None:
        self.mailbox.send(Transmit, cue, [self.conversation.owner])
        await self._deliver()

    async def _deliver(self) -> None:
        await deliver(self.conversation, self.mailbox.exchange)
        await self.conversation.move_to(ENVIRONMENT)
